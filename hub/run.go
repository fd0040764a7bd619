// The writer's two steps, and the goroutine that calls them.

package hub

import (
	"cmp"
	"context"
	"errors"
	"time"
)

const monitorInterval = 500 * time.Millisecond

// Commit applies the staged confirmations, stores and syncs the staged chunks, and answers both.
// An error is final.
func (h *Hub) Commit() error {
	h.writer.Lock()
	defer h.writer.Unlock()
	return h.intake.commitAll()
}

// Tick expires old chunks, updates the level and makes confirmations durable. Run calls it every
// 500 ms. After [ErrFileSystemFull] the hub can still be closed in order; any other error is final.
func (h *Hub) Tick() error {
	h.writer.Lock()
	defer h.writer.Unlock()
	var full error
	err := h.writer.step(func() error {
		full = h.levels.checkFileSystem()
		return h.levels.monitor()
	})
	return cmp.Or(err, full)
}

// Run commits and monitors until ctx ends. It then stops accepting, answers what is staged, makes
// confirmations durable and returns nil. If the disk fails, it refuses what is staged and returns
// the cause; if the file system fills up, it stops in order and returns [ErrFileSystemFull].
func (h *Hub) Run(ctx context.Context) (err error) {
	w := h.writer
	w.staging.running.Store(true)
	ticker := time.NewTicker(monitorInterval)
	defer ticker.Stop()
	for err == nil && ctx.Err() == nil {
		select {
		case <-w.staging.filled:
			w.Lock()
			err = h.intake.commit() // one slice of confirmations, so that others get the lock between slices
			w.Unlock()
		case <-ticker.C:
			err = h.Tick()
		case <-ctx.Done():
		}
	}
	w.stopAccepting(Busy)
	w.Lock()
	defer w.Unlock()
	_ = h.intake.commitAll() // its error stops the hub, so the next step returns it too
	flushErr := w.step(h.store.Flush)
	if !errors.Is(err, flushErr) {
		err = errors.Join(err, flushErr)
	}
	return err
}
