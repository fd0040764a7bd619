// The limit on chunks in flight, for senders that have none of their own.

package rig

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Window counts the chunks in flight, and remembers the first that failed.
type Window struct {
	size    int64
	places  *semaphore.Weighted
	failure atomic.Pointer[error]
}

// NewWindow has room for size chunks.
func NewWindow(size int) *Window {
	return &Window{size: int64(size), places: semaphore.NewWeighted(int64(size))}
}

// Enter waits for room for count chunks.
func (w *Window) Enter(ctx context.Context, count int) error {
	if err := w.places.Acquire(ctx, int64(count)); err != nil {
		return err
	}
	if failure := w.failure.Load(); failure != nil {
		w.places.Release(int64(count))
		return *failure
	}
	return nil
}

// Leave notes that count chunks were ACKed, or else failed with err. It never blocks.
func (w *Window) Leave(count int, err error) {
	if err != nil {
		first := err // a copy, so that only a failure allocates
		w.failure.CompareAndSwap(nil, &first)
	}
	w.places.Release(int64(count))
}

// Flush waits until nothing is in flight.
func (w *Window) Flush(ctx context.Context) error {
	if err := w.Enter(ctx, int(w.size)); err != nil {
		return err
	}
	w.places.Release(w.size)
	return nil
}
