// The user's log, written in the background so that a stalled one stops no work.

package client

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	logLinesMax     = 256 // that wait; further ones are counted and dropped
	logFlushTimeout = time.Second
)

// A backgroundLog has a goroutine only while lines wait.
type backgroundLog struct {
	to *slog.Logger // may be nil

	mu      sync.Mutex
	lines   []logLine
	dropped int
	emptied chan struct{} // closed when the goroutine ends; nil while there is none
}

type logLine struct {
	handler slog.Handler
	record  slog.Record
}

func (b *backgroundLog) logger() *slog.Logger {
	if b.to == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(backgroundHandler{b.to.Handler(), b})
}

func (b *backgroundLog) add(line logLine) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.lines) == logLinesMax {
		b.dropped++
		return
	}
	b.lines = append(b.lines, line)
	if b.emptied == nil {
		b.emptied = make(chan struct{})
		go b.write()
	}
}

func (b *backgroundLog) write() {
	for {
		b.mu.Lock()
		lines, dropped := b.lines, b.dropped
		b.lines, b.dropped = nil, 0
		if len(lines) == 0 {
			close(b.emptied)
			b.emptied = nil
			b.mu.Unlock()
			return
		}
		b.mu.Unlock()
		for _, line := range lines {
			_ = line.handler.Handle(context.Background(), line.record) // as slog.Logger does
		}
		if dropped > 0 {
			b.to.Warn("the log was stalled, and lines were lost", "lines", dropped)
		}
	}
}

// flush waits briefly for the lines so far, since the program may be about to exit.
func (b *backgroundLog) flush() {
	b.mu.Lock()
	emptied := b.emptied
	b.mu.Unlock()
	if emptied == nil {
		return
	}
	select {
	case <-emptied:
	case <-time.After(logFlushTimeout):
	}
}

type backgroundHandler struct {
	slog.Handler
	log *backgroundLog
}

func (h backgroundHandler) Handle(_ context.Context, record slog.Record) error {
	h.log.add(logLine{h.Handler, record.Clone()})
	return nil
}

func (h backgroundHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return backgroundHandler{h.Handler.WithAttrs(attrs), h.log}
}

func (h backgroundHandler) WithGroup(name string) slog.Handler {
	return backgroundHandler{h.Handler.WithGroup(name), h.log}
}
