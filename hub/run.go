// The goroutine that calls the writer's steps.

package hub

import (
	"context"
	"errors"
	"time"
)

const (
	monitorInterval = 500 * time.Millisecond
	deadAfter       = 20 * monitorInterval
)

// Run commits and monitors until ctx ends. It then stops accepting, answers what is staged, makes
// confirmations durable and returns nil. If the disk fails, it refuses what is staged and returns
// the cause; if the file system fills up, it stops in order and returns [ErrFileSystemFull].
func (h *Hub) Run(ctx context.Context) (err error) {
	h.staging.running.Store(true)
	ticker := time.NewTicker(monitorInterval)
	defer ticker.Stop()
	for err == nil && ctx.Err() == nil {
		select {
		case <-h.staging.filled:
			err = h.commitOnce()
		case <-ticker.C:
			err = h.Tick()
		case <-ctx.Done():
		}
	}
	h.stopAccepting(Busy)
	h.writing.Lock()
	defer h.writing.Unlock()
	_ = h.commitAll() // its error stops the hub, so the next step returns it too
	flushErr := h.step(h.store.Flush)
	if !errors.Is(err, flushErr) {
		err = errors.Join(err, flushErr)
	}
	return err
}

// Alive is for a watchdog. It is false if Run has not gone on for ten seconds, although it was not
// waiting for the disk, and it never returns if a lock on memory is stuck. A slow disk is no failure.
func (h *Hub) Alive() bool {
	h.Status()
	h.store.SyncedSeq()
	return h.offDisk.read(h.clock.Elapsed()) < deadAfter
}
