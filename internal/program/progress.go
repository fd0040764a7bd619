// This file draws one line of progress on standard error, and keeps other output from running into it.

package program

import (
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	clearLine      = "\r\x1b[K"
	redrawInterval = 100 * time.Millisecond
)

// A ProgressLine draws nothing until Show. Its methods may be called from any goroutine.
type ProgressLine struct {
	mu sync.Mutex
	// text returns the line to draw. It is nil while no line is shown.
	text func() string
}

// Show redraws the line until Finish, if standard error is a terminal.
// figures returns the start of the line, and the bytes so far, whose size and rate end it.
func (p *ProgressLine) Show(figures func() (start string, bytes int64)) {
	if !IsTerminal(os.Stderr) {
		return
	}
	started := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = func() string {
		start, bytes := figures()
		return fmt.Sprintf("%s%s, %s/s", start, Size(bytes), Size(int64(float64(bytes)/time.Since(started).Seconds())))
	}
	go func() {
		for p.redraw() {
			time.Sleep(redrawInterval)
		}
	}()
}

func (p *ProgressLine) redraw() (shown bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text != nil {
		PrintErr(clearLine + p.text())
	}
	return p.text != nil
}

// Finish leaves the last figures on the screen.
func (p *ProgressLine) Finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text != nil {
		PrintErr(clearLine + p.text() + "\n")
	}
	p.text = nil
}

// Write writes whole lines to [Stderr]. It never fails.
func (p *ProgressLine) Write(lines []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	prefix := ""
	if p.text != nil {
		prefix = clearLine
	}
	PrintErr(prefix + string(lines))
	return len(lines), nil
}

// PrintOut writes whole lines to standard output.
func (p *ProgressLine) PrintOut(lines string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text != nil && IsTerminal(os.Stdout) {
		lines = clearLine + lines
	}
	_, err := os.Stdout.WriteString(lines)
	return err
}
