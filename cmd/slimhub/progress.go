// This file draws one line of progress on standard error, and only on a terminal.

package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/term"

	"slimhub/internal/program"
)

const (
	clearLine   = "\r\x1b[K"
	clearScreen = "\x1b[H\x1b[2J"

	redrawInterval = 100 * time.Millisecond
	barColumns     = 20
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// printErr never waits long for a reader, and never fails.
func printErr(text string) { _, _ = program.Stderr.Write([]byte(text)) }

// progress counts things and their bytes. Its methods may be called from any goroutine.
type progress struct {
	what    string // as in "12 files ACKed"
	total   int    // 0 if not known
	started time.Time

	mu      sync.Mutex
	visible bool
	done    int
	bytes   int64
}

func startProgress(what string, total int) *progress {
	p := &progress{what: what, total: total, started: time.Now(), visible: isTerminal(os.Stderr)}
	if p.visible {
		go func() {
			for p.redraw() {
				time.Sleep(redrawInterval)
			}
		}()
	}
	return p
}

func (p *progress) add(things int, bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += things
	p.bytes += bytes
}

// print writes whole lines to standard output without mixing them with the line of progress.
func (p *progress) print(lines string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.visible && isTerminal(os.Stdout) {
		lines = clearLine + lines
	}
	return printOut(lines)
}

// warn is print for standard error.
func (p *progress) warn(lines string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.visible {
		lines = clearLine + lines
	}
	printErr(lines)
}

// finish leaves the last figures on the screen.
func (p *progress) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.visible {
		printErr(clearLine + p.line() + "\n")
	}
	p.visible = false
}

func (p *progress) redraw() (visible bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.visible {
		printErr(clearLine + p.line())
	}
	return p.visible
}

func (p *progress) line() string {
	count := fmt.Sprint(p.done)
	if p.total > 0 {
		filled := barColumns * min(p.done, p.total) / p.total
		count = fmt.Sprintf("[%-*s] %d/%d", barColumns, strings.Repeat("=", filled), p.done, p.total)
	}
	bytes := float64(p.bytes)
	return fmt.Sprintf("%s %s, %s, %s/s", count, p.what, units.BytesSize(bytes), units.BytesSize(bytes/time.Since(p.started).Seconds()))
}
