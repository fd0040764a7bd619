// The user's log, written in the background so that a stalled one stops no work.

package client

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// logLinesMax is the most lines that wait. Further ones are counted and dropped.
	logLinesMax     = 256
	logFlushTimeout = time.Second
)

// inBackground returns a logger that passes its lines on to another, which may be nil.
// flush ends it. That waits briefly for the lines so far, since the program may be about to exit.
func inBackground(to *slog.Logger) (log *slog.Logger, flush func()) {
	if to == nil {
		return slog.New(slog.DiscardHandler), func() {}
	}
	h := backgroundHandler{to.Handler(), make(chan func(), logLinesMax), new(atomic.Int64)}
	ending, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for more := true; more; {
			select {
			case write := <-h.lines:
				write()
			case <-ending:
				more = len(h.lines) > 0
			}
			if len(h.lines) == 0 && h.dropped.Load() > 0 {
				to.Warn("the log was stalled, and lines were lost", "lines", h.dropped.Swap(0))
			}
		}
	}()
	return slog.New(h), sync.OnceFunc(func() {
		close(ending)
		select {
		case <-ended:
		case <-time.After(logFlushTimeout):
		}
	})
}

type backgroundHandler struct {
	slog.Handler
	lines   chan func()
	dropped *atomic.Int64
}

func (h backgroundHandler) Handle(_ context.Context, record slog.Record) error {
	record = record.Clone()
	select {
	case h.lines <- func() { _ = h.Handler.Handle(context.Background(), record) }: // as slog.Logger ignores the error
	default:
		h.dropped.Add(1)
	}
	return nil
}

func (h backgroundHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return backgroundHandler{h.Handler.WithAttrs(attrs), h.lines, h.dropped}
}

func (h backgroundHandler) WithGroup(name string) slog.Handler {
	return backgroundHandler{h.Handler.WithGroup(name), h.lines, h.dropped}
}
