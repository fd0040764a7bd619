// Package progress counts what a relay has moved, and shows it in one line on a terminal.
// It imports nothing of slimhub. The counts are atomic, and the writer does its own locking.
package progress

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/go-units"
)

const (
	clearLine   = "\r\x1b[K"
	redrawEvery = 200 * time.Millisecond
)

// A Meter is also the writer for messages, which it keeps apart from its line.
type Meter struct {
	Files, Chunks, Bytes atomic.Int64

	out      io.Writer
	terminal bool
}

// New returns a meter that writes to out, and draws its line only if that is a terminal.
func New(out io.Writer, terminal bool) *Meter { return &Meter{out: out, terminal: terminal} }

// Write writes whole lines of text.
func (m *Meter) Write(text []byte) (int, error) {
	if !m.terminal {
		return m.out.Write(text)
	}
	_, err := m.out.Write(append([]byte(clearLine), text...))
	return len(text), err
}

// Show draws the line until stop is called, which leaves the last figures on the screen.
func (m *Meter) Show(verb string) (stop func()) {
	if !m.terminal {
		return func() {}
	}
	started, stopped := time.Now(), make(chan struct{})
	draw := func(end string) {
		bytes, files := float64(m.Bytes.Load()), ""
		if count := m.Files.Load(); count > 0 {
			files = fmt.Sprintf("%d files, ", count)
		}
		_, _ = fmt.Fprintf(m, "%s %s%s, %s/s%s", verb, files, units.BytesSize(bytes), units.BytesSize(bytes/time.Since(started).Seconds()), end)
	}
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			select {
			case <-time.After(redrawEvery):
				draw("")
			case <-stopped:
				draw("\n")
				return
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}
