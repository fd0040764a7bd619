// Confirmations: queued apart from chunks, applied by the committer a slice at a time, and durable at
// the next flush. However many wait, a chunk waits for one slice only.

package hub

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"slimhub/internal/vfs"
	"slimhub/internal/wakeup"
)

const (
	// confirmIDsMax is the most ids that one Confirm takes.
	confirmIDsMax = 65536
	// A slice ends at either bound. The clock is read once for each confirmClockIDs.
	confirmSliceIDs  = 8192
	confirmSliceTime = 10 * time.Millisecond
	confirmClockIDs  = 16
	// A request of more than sortedFromIDs is first put in the order of the ring, to read each directory
	// once. Smaller ones come in the order of delivery, which is much the same.
	sortedFromIDs = 4096
)

// Confirmation counts the ids that were pending, and those that were not.
type Confirmation struct {
	Confirmed, Unknown int
}

// confirmRequest is one call of Confirm.
type confirmRequest struct {
	// ids shrinks as they are applied.
	ids    []ID
	sorted bool
	// throughSeq is the newest durable seq when the request came. Nobody can have been given a later
	// chunk by then, so the request settles none.
	throughSeq uint64
	durable    func(Confirmation, error)
	result     Confirmation
	// unreadable is the last failure to look an id up.
	unreadable error
}

// Confirm settles the chunks with these ids, of which it copies at most 65,536. If durable is nil,
// that reaches the disk within a second of its turn. Otherwise durable, which must not block, is called
// once it has, or has failed.
//
// With half a million ids waiting, Confirm waits a tenth of a second for room, and then refuses.
// Ids that are refused, or cannot be looked up, are counted and logged; their chunks come again.
func (h *Hub) Confirm(ids []ID, durable func(Confirmation, error)) {
	err := h.queueConfirmation(ids, durable)
	if err != nil && durable != nil {
		durable(Confirmation{}, err)
	}
}

func (h *Hub) queueConfirmation(ids []ID, durable func(Confirmation, error)) error {
	if len(ids) > confirmIDsMax {
		err := fmt.Errorf("a confirmation holds at most %d ids, not %d", confirmIDsMax, len(ids))
		h.Malformed(err)
		return err
	}
	refusal := h.confirms.add(confirmRequest{ids: slices.Clone(ids), throughSeq: h.store.SyncedSeq(), durable: durable})
	if refusal != "" {
		err := errors.New(string(refusal))
		h.refuseConfirms(len(ids), err)
		return err
	}
	wakeup.Send(h.staging.filled)
	return nil
}

func (h *Hub) refuseConfirms(ids int, cause error) {
	h.counts.refusedConfirms.Add(ids, "ids", ids, "cause", cause)
}

// applyConfirmations applies one slice of the queue.
func (h *Hub) applyConfirmations() error {
	c := &h.confirming
	if !h.confirms.next(c) {
		return nil
	}
	now := h.clock.Elapsed()
	for applied := 1; ; applied++ {
		if len(c.ids) > 0 {
			if err := h.confirmFirst(c, now); err != nil {
				return err
			}
		}
		if len(c.ids) == 0 {
			h.finishConfirmation(c)
			if !h.confirms.next(c) {
				break
			}
		}
		if applied == confirmSliceIDs || (applied%confirmClockIDs == 0 && h.clock.Elapsed()-now >= confirmSliceTime) {
			wakeup.Send(h.staging.filled)
			break
		}
	}
	h.delivery.Wake() // now, so that the freed window is refilled during the coming sync
	return h.keepRoom()
}

// confirmFirst applies the first of the ids that c has left. Only a failed write is an error.
func (h *Hub) confirmFirst(c *confirmRequest, now time.Duration) error {
	if !c.sorted && len(c.ids) > sortedFromIDs {
		c.ids, c.sorted = h.store.InRingOrder(c.ids), true
	}
	id := c.ids[0]
	c.ids = c.ids[1:]
	copies, err := h.store.Confirm(id, c.throughSeq, func(seq uint64) { h.delivery.Confirmed(seq, now) })
	h.totals.confirmed += uint64(copies)
	switch {
	case copies > 0:
		c.result.Confirmed++
		h.lastConfirm = now
	case err == nil:
		c.result.Unknown++
		h.totals.unknownConfirm++
	}
	if vfs.Unreadable(err) {
		c.unreadable = err
		h.refuseConfirms(1, err)
		return nil
	}
	return err
}

// finishConfirmation takes a request out of the queue. If its sender wants an answer, it keeps the
// request in h.waiting until the next flush.
func (h *Hub) finishConfirmation(c *confirmRequest) {
	if c.durable != nil {
		h.waiting = append(h.waiting, *c)
	}
	h.confirms.done(c)
}

// answerConfirmations flushes only if somebody waits for it, and after the ACKs have left.
func (h *Hub) answerConfirmations() error {
	for h.failure != nil && h.confirms.next(&h.confirming) {
		h.refuseConfirms(len(h.confirming.ids), h.failure)
		h.finishConfirmation(&h.confirming)
	}
	if len(h.waiting) == 0 {
		return h.failure
	}
	err := h.step(h.store.Flush)
	for _, c := range h.waiting {
		c.durable(c.result, errors.Join(err, c.unreadable))
	}
	h.waiting = slices.Delete(h.waiting, 0, len(h.waiting))
	return err
}
