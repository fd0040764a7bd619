// Confirmations: queued apart from chunks, applied by the committer a slice at a time, and durable at
// the next flush. However many wait, a chunk waits for one slice only.

package hub

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"slimhub/hub/internal/delivery"
	"slimhub/hub/internal/store"
	"slimhub/internal/vfs"
	"slimhub/internal/wakeup"
)

const (
	// confirmIDsMax is the most ids that one Confirm takes.
	confirmIDsMax = 65536
	// confirmSliceIDs and confirmSliceTime bound a slice: what is applied between two commits.
	confirmSliceIDs  = 8192
	confirmSliceTime = 10 * time.Millisecond
	// confirmClockIDs is how many ids are applied between two readings of the clock.
	confirmClockIDs = 16
	// sortedFromIDs is the size above which a request is first put in the order of the ring, to read each
	// directory once. Smaller ones come in the order of delivery, which is much the same.
	sortedFromIDs = 4096
)

// Confirmation counts the ids that were pending, and those that were not.
type Confirmation struct {
	Confirmed, Unknown int
}

// confirmRequest is one call of Confirm.
type confirmRequest struct {
	// ids are those that have not been applied yet, and sorted says that they are in the order of the ring.
	ids    []ID
	sorted bool
	// throughSeq is the newest durable seq when the request came. Nobody can have been given a later
	// chunk by then, so the request settles none.
	throughSeq uint64
	// durable, if set, is told the result once that is on disk.
	durable func(Confirmation, error)
	result  Confirmation
	// unreadable is the last failure to look an id up.
	unreadable error
}

// confirmations applies the queued requests. The writer's lock guards the fields after work.
type confirmations struct {
	writer   *writer
	store    *store.Store
	clock    vfs.Clock
	board    *board
	levels   *levels
	delivery *delivery.Delivery
	queue    *confirmQueue
	// work wakes the committer.
	work chan<- struct{}

	// current is the request that is being applied, if hasCurrent says so.
	current    confirmRequest
	hasCurrent bool
	// finished counts the requests that have been applied.
	finished uint64
	// waiting holds those of them whose senders want to hear when they are durable.
	waiting []confirmRequest
}

// Confirm settles the chunks with these ids, of which it copies at most 65,536. If durable is nil,
// that reaches the disk within a second of its turn. Otherwise durable, which must not block, is called
// once it has, or has failed.
//
// With half a million ids waiting, Confirm waits a tenth of a second for room, and then refuses.
// Ids that are refused, or cannot be looked up, are counted and logged; their chunks come again.
func (h *Hub) Confirm(ids []ID, durable func(Confirmation, error)) {
	err := h.confirmations.add(ids, durable)
	if err != nil && durable != nil {
		durable(Confirmation{}, err)
	}
}

func (c *confirmations) add(ids []ID, durable func(Confirmation, error)) error {
	if len(ids) > confirmIDsMax {
		err := fmt.Errorf("a confirmation holds at most %d ids, not %d", confirmIDsMax, len(ids))
		c.board.malformed.Add(1, "cause", err)
		return err
	}
	refusal := c.queue.add(confirmRequest{ids: slices.Clone(ids), throughSeq: c.store.SyncedSeq(), durable: durable})
	if refusal != "" {
		err := errors.New(string(refusal))
		c.refuse(len(ids), err)
		return err
	}
	wakeup.Send(c.work)
	return nil
}

func (c *confirmations) refuse(ids int, cause error) {
	c.board.refusedConfirms.Add(ids, "ids", ids, "cause", cause)
}

// next reports whether there is a current request, and takes one from the queue if need be.
func (c *confirmations) next() bool {
	if !c.hasCurrent {
		c.current, c.hasCurrent = c.queue.take()
	}
	return c.hasCurrent
}

func (c *confirmations) finishCurrent() {
	if c.current.durable != nil {
		c.waiting = append(c.waiting, c.current)
	}
	c.current, c.hasCurrent = confirmRequest{}, false
	c.finished++
}

func (c *confirmations) applySlice() error {
	if !c.next() {
		return nil
	}
	now := c.clock.Elapsed()
	for applied := 1; ; applied++ {
		if len(c.current.ids) > 0 {
			if err := c.applyOne(now); err != nil {
				return err
			}
		}
		if len(c.current.ids) == 0 {
			c.finishCurrent()
			if !c.next() {
				break
			}
		}
		if applied == confirmSliceIDs || (applied%confirmClockIDs == 0 && c.clock.Elapsed()-now >= confirmSliceTime) {
			wakeup.Send(c.work)
			break
		}
	}
	c.delivery.Wake() // now, so that the freed window is refilled during the coming sync
	return c.levels.keepRoom()
}

// applyOne applies the first id that the current request has left. Only a failed write is an error.
func (c *confirmations) applyOne(now time.Duration) error {
	r, totals := &c.current, &c.board.totals
	if !r.sorted && len(r.ids) > sortedFromIDs {
		r.ids, r.sorted = c.store.Pending.InRingOrder(r.ids), true
	}
	id := r.ids[0]
	r.ids = r.ids[1:]
	copies, err := c.store.Confirm(id, r.throughSeq, func(seq uint64) { c.delivery.Confirmed(seq, now) })
	totals.confirmed += uint64(copies)
	switch {
	case copies > 0:
		r.result.Confirmed++
		totals.lastConfirm = now
	case err == nil:
		r.result.Unknown++
		totals.unknownConfirm++
	}
	if vfs.Unreadable(err) {
		r.unreadable = err
		c.refuse(1, err)
		return nil
	}
	return err
}

// answer flushes only if somebody waits for it. It runs after the ACKs have left.
func (c *confirmations) answer() error {
	failure := c.writer.failure
	for failure != nil && c.next() {
		c.refuse(len(c.current.ids), failure)
		c.finishCurrent()
	}
	if len(c.waiting) == 0 {
		return failure
	}
	err := c.writer.step(c.store.Flush)
	for _, r := range c.waiting {
		r.durable(r.result, errors.Join(err, r.unreadable))
	}
	c.waiting = slices.Delete(c.waiting, 0, len(c.waiting))
	return err
}
