// This file is the writer between a program and whatever reads its log.

package program

import (
	"bytes"
	"io"
	"log/slog"
	"sync"
	"time"
)

const (
	// queueBytesMax is how much may wait for a reader that has stalled. Further lines are lost.
	queueBytesMax = 256 << 10
	// waitMax is how long writes may wait, all together, for their lines to leave. They wait so that
	// a working log is never behind what the program has done.
	waitMax = 100 * time.Millisecond
	// waitShare is how fast that time comes back: writes may wait for one part in waitShare of all time.
	waitShare = 100
)

// A Log passes lines on to a writer that may stall or fail, without doing either itself.
// It counts the lines that it loses, and logs their number once the writer works again.
type Log struct {
	out io.Writer

	// mu guards all below, and is never held while writing to out.
	mu    sync.Mutex
	queue []byte
	// drained is closed once the queue has been written. It is nil while nothing is writing the queue.
	drained chan struct{}
	// waitLeft is how much of waitMax was unused at the time waitedAt.
	waitLeft time.Duration
	waitedAt time.Time
	// lost counts every line that was lost, and unreported those that reporter has not yet told of.
	lost, unreported uint64
	reporter         *slog.Logger
}

// NewLog returns a Log that writes to out.
func NewLog(out io.Writer) *Log {
	l := &Log{out: out, waitLeft: waitMax, waitedAt: time.Now()}
	l.reporter = slog.New(slog.NewTextHandler(l, nil))
	return l
}

// ReportTo names the logger that tells of lost lines, so that the report has the log's format.
func (l *Log) ReportTo(reporter *slog.Logger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reporter = reporter
}

// Lost returns how many lines have been lost so far.
func (l *Log) Lost() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}

// Write queues text, or drops it whole if the queue is full. It never fails.
func (l *Log) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) >= queueBytesMax {
		l.countLost(text)
		return len(text), nil
	}
	l.queue = append(l.queue, text...)
	if l.drained == nil {
		l.drained = make(chan struct{})
		go l.drain()
		l.waitBriefly()
	}
	return len(text), nil
}

// Flush waits until all that is queued has been written, or for limit.
func (l *Log) Flush(limit time.Duration) {
	l.mu.Lock()
	drained := l.drained
	l.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(limit):
	}
}

// waitBriefly is called with mu held, and lets go of it meanwhile.
func (l *Log) waitBriefly() {
	start := time.Now()
	l.waitLeft = min(l.waitLeft+start.Sub(l.waitedAt)/waitShare, waitMax)
	l.waitedAt = start
	limit := l.waitLeft
	if limit <= 0 {
		return
	}
	l.mu.Unlock()
	l.Flush(limit)
	l.mu.Lock()
	l.waitLeft -= min(time.Since(start), limit)
}

// drain writes the queue until it is empty. At most one runs at a time.
func (l *Log) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queue) > 0 {
		text := l.queue
		l.queue = nil
		l.mu.Unlock()
		written, err := l.out.Write(text)
		l.mu.Lock()
		if err != nil {
			l.countLost(text[written:])
		} else if l.unreported > 0 && len(l.queue) < queueBytesMax {
			l.report()
		}
	}
	close(l.drained)
	l.drained = nil
}

// report is called with mu held, and lets go of it meanwhile, since the reporter calls Write.
func (l *Log) report() {
	lines, reporter := l.unreported, l.reporter
	l.unreported = 0
	l.mu.Unlock()
	reporter.Error("log lines were lost, because the log's reader was stalled or gone", "lines", lines)
	l.mu.Lock()
}

func (l *Log) countLost(text []byte) {
	lines := uint64(max(bytes.Count(text, []byte("\n")), 1))
	l.lost += lines
	l.unreported += lines
}
