// Confirmations: staged like chunks, applied by the committer, durable at the next flush.

package hub

import (
	"errors"
	"fmt"
	"slices"

	"slimhub/segment"
)

// Confirmation counts the ids that were pending, and those that were not.
type Confirmation struct {
	Confirmed, Unknown int
}

// Confirm settles the chunks with these ids, of which it copies at most 65,536. If durable is nil,
// that reaches the disk within a second. Otherwise durable, which must not block, is called once it
// has, or has failed. While staging is full, Confirm waits for up to a second.
func (h *Hub) Confirm(ids []ID, durable func(Confirmation, error)) {
	var err error
	if len(ids) > confirmIDsMax {
		err = fmt.Errorf("a confirmation holds at most %d ids, not %d", confirmIDsMax, len(ids))
		h.Malformed(err)
	} else if refusal := h.staging.addConfirm(ids, durable); refusal != "" {
		err = errors.New(string(refusal))
	}
	if err != nil && durable != nil {
		durable(Confirmation{}, err)
	}
}

// applyConfirmations notes each result in the batch.
func (h *Hub) applyConfirmations(b *batch) error {
	if len(b.confirms) == 0 {
		return nil
	}
	ids, now := b.ids, h.clock.Elapsed()
	for i := range b.confirms {
		c := &b.confirms[i]
		for _, id := range ids[:c.ids] {
			seq, err := h.confirm(id)
			if err != nil {
				return err
			} else if seq != 0 {
				c.result.Confirmed++
				h.lastConfirm = now
			}
			h.delivery.Confirmed(id, seq, now)
		}
		c.result.Unknown, ids = c.ids-c.result.Confirmed, ids[c.ids:]
		h.totals.unknownConfirm += uint64(c.result.Unknown)
	}
	h.delivery.Wake() // it can use the time of the coming sync
	return h.keepRoom()
}

// confirm settles every pending copy of id, and returns the seq of one, or zero. There can be two:
// with --ack-ttl 0, a crash may undo the confirmation of an id that was then stored anew.
func (h *Hub) confirm(id ID) (seq uint64, err error) {
	for {
		e, ok, err := h.find(id)
		ok = ok && h.ring.Synced(e) // nobody can have been given it yet
		if err != nil || (!ok && seq == 0) {
			return 0, err
		} else if !ok {
			return seq, h.acked.Add(id, h.nowMs)
		}
		h.settle(e)
		h.totals.confirmed++
		seq = e.Seq
	}
}

func (h *Hub) settle(e segment.Entry) {
	h.pending.Remove(e.ID, h.ring.Group(e))
	h.ring.Settle(e)
}

// answerConfirmations flushes only if somebody waits for it, and after the ACKs have left.
func (h *Hub) answerConfirmations() error {
	if len(h.waiting) == 0 {
		return h.failure
	}
	err := h.step(h.flush)
	for _, c := range h.waiting {
		c.durable(c.result, err)
	}
	h.waiting = slices.Delete(h.waiting, 0, len(h.waiting))
	return err
}
