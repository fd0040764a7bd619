// Counting and logging what peers can cause, at a rate that they cannot raise.

package session

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// Each kind of event gets at most linesPerPeriod lines. Every line has the total, which shows what was left out.
const (
	linesPerPeriod = 10
	logPeriod      = 10 * time.Second
)

type events struct {
	log *slog.Logger

	opened, closed, refused, broken, denied, dropped, uplink, cutShort event
}

type event struct {
	total atomic.Uint64

	mu        sync.Mutex
	periodEnd time.Time
	lines     int
}

// count reports whether this one may be logged.
func (e *event) count() bool {
	e.total.Add(1)
	e.mu.Lock()
	defer e.mu.Unlock()
	if now := time.Now(); now.After(e.periodEnd) {
		e.periodEnd, e.lines = now.Add(logPeriod), 0
	}
	e.lines++
	return e.lines <= linesPerPeriod
}

func (es *events) note(e *event, level slog.Level, message string, attributes ...any) {
	if e.count() {
		es.write(e, level, message, attributes...)
	}
}

func (es *events) write(e *event, level slog.Level, message string, attributes ...any) {
	es.log.Log(context.Background(), level, message, append(attributes, "since_start", e.total.Load())...)
}

func (es *events) refuse(from, endpoint string, cause error) {
	es.note(&es.refused, slog.LevelWarn, "refused a connection", "peer", from, "endpoint", endpoint, "cause", cause)
}

func (es *events) drop(n *neighbour, cause string) {
	if es.dropped.count() {
		es.write(&es.dropped, slog.LevelWarn, "dropped a message", "peer", n.name, "cause", cause)
	}
}
