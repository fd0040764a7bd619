// This file says what the line of progress of a verb shows.

package main

import (
	"fmt"
	"strings"
	"sync/atomic"

	"slimhub/internal/program"
)

const barColumns = 20

// progress counts things and their bytes. Its methods may be called from any goroutine.
type progress struct {
	program.ProgressLine
	done, bytes atomic.Int64
}

// startProgress shows "12 files ACKed" if what is "files ACKed", and a bar too unless total is 0.
func startProgress(what string, total int) *progress {
	p := &progress{}
	p.Show(func() (string, int64) {
		done := int(p.done.Load())
		count := fmt.Sprint(done)
		if total > 0 {
			filled := barColumns * min(done, total) / total
			count = fmt.Sprintf("[%-*s] %d/%d", barColumns, strings.Repeat("=", filled), done, total)
		}
		return count + " " + what + ", ", p.bytes.Load()
	})
	return p
}

func (p *progress) add(things int, bytes int64) {
	p.done.Add(int64(things))
	p.bytes.Add(bytes)
}
