// Package logged counts events that a peer or a failing disk can cause without end, and logs
// them at a rate that neither can raise.
//
// It imports nothing of slimhub. A [Counter] is safe for concurrent use, and holds its one lock
// only while it decides on a line and writes it.
package logged

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A Counter counts one kind of event. It logs the first, and then at most one in each interval.
// Every line has the total, as since_start, which shows how many were left out.
type Counter struct {
	log     *slog.Logger
	level   slog.Level
	message string
	lines   rate.Sometimes
	total   atomic.Uint64
}

// NewCounter returns a Counter whose lines have this level and message.
func NewCounter(log *slog.Logger, level slog.Level, interval time.Duration, message string) *Counter {
	return &Counter{log: log, level: level, message: message, lines: rate.Sometimes{Interval: interval}}
}

// Add counts events. The attributes are as slog takes them.
func (c *Counter) Add(events int, attributes ...any) {
	total := c.total.Add(uint64(events))
	c.lines.Do(func() {
		c.log.Log(context.Background(), c.level, c.message, append(attributes, "since_start", total)...)
	})
}

// Total is the sum of all that was added.
func (c *Counter) Total() uint64 { return c.total.Load() }
