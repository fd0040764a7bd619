// Accepting chunks, and the group commit that stores, syncs and then answers them.

package hub

import (
	"errors"
	"slices"

	"slimhub/segment"
)

// Refusal is why a chunk was not stored, in the word that the sender is told.
type Refusal string

// Full and Busy pass; TooLarge and Empty do not. IO means that the hub is stopping on a disk error.
const (
	Full     Refusal = "full"
	Busy     Refusal = "busy"
	TooLarge Refusal = "too-large"
	Empty    Refusal = "empty"
	IO       Refusal = "io"
)

// Receipt is the answer to a Put. With no Refusal it is an ACK: the chunk is on stable storage, or
// was confirmed already.
type Receipt struct {
	ID        ID
	Refusal   Refusal
	Duplicate bool
	// ArrivalNs is when the stored copy came. It is zero if there is none.
	ArrivalNs int64
}

// Answerer is told the outcome of a Put. Answer must neither block nor call the hub's steps.
type Answerer interface {
	Answer(Receipt)
}

// Put stages a copy of payload, and allocates nothing. The Answerer is called exactly once: after
// the sync, or within Put for an early refusal. While staging is full, Put waits for up to a second.
func (h *Hub) Put(id ID, payload []byte, to Answerer) {
	var refusal Refusal
	switch {
	case len(payload) == 0:
		refusal = Empty
	case int64(len(payload)) > h.options.MaxChunkBytes:
		refusal = TooLarge
	default:
		refusal = h.staging.addChunk(id, payload, to)
	}
	if refusal != "" {
		h.board.refusedEarly.Add(1)
		to.Answer(Receipt{ID: id, Refusal: refusal})
	}
}

// Commit applies the staged confirmations, stores the staged chunks under one sync, and answers
// both. Run calls it. An error is final.
func (h *Hub) Commit() error {
	h.writing.Lock()
	defer h.writing.Unlock()
	return h.commit()
}

func (h *Hub) commit() error {
	b := h.staging.take()
	err := h.step(func() error {
		// Confirmations go first: they can only mean earlier chunks, and they make room.
		if err := h.applyConfirmations(b); err != nil {
			return err
		}
		return h.storeAndSync(b)
	})
	for i := range b.chunks {
		c := &b.chunks[i]
		if err != nil {
			c.receipt = Receipt{ID: c.receipt.ID, Refusal: IO}
		}
		c.to.Answer(c.receipt)
	}
	h.window.wakePusher()
	return h.answerConfirmations(b)
}

func (h *Hub) storeAndSync(b *batch) error {
	start, stored, bytes := h.clock.Elapsed(), 0, 0
	for i := range b.chunks {
		c := &b.chunks[i]
		if err := h.store(&c.receipt, b.payloads[c.offset:c.end]); err != nil {
			return err
		}
		switch {
		case c.receipt.Refusal != "":
			h.totals.rejected++
		case c.receipt.Duplicate:
			h.totals.duplicate++
		default:
			stored, bytes = stored+1, bytes+int(c.end-c.offset)
		}
	}
	if err := h.ring.Sync(); err != nil {
		return err
	}
	if h.totals.stored += uint64(stored); stored > 0 && h.options.OnSync != nil {
		h.options.OnSync(h.clock.Elapsed()-start, stored, bytes)
	}
	return nil
}

// store appends one chunk unless it is a duplicate or there is no room, and fills in its receipt.
func (h *Hub) store(r *Receipt, payload []byte) (err error) {
	if r.Duplicate, r.ArrivalNs, err = h.seen(r.ID); r.Duplicate || err != nil {
		return err
	}
	if h.levels.level == Critical {
		r.Refusal = Full
		return nil
	}
	used := h.ring.UsedSegments()
	if !h.ring.Fits(len(payload)) {
		if err := h.roll(); err != nil {
			return err
		}
	}
	stamp, group, err := h.ring.Append(r.ID, payload)
	if err != nil {
		return err
	}
	h.pending.Add(r.ID, group)
	r.ArrivalNs = stamp.ArrivalNs
	if h.ring.UsedSegments() == used {
		return nil
	}
	if used == 0 {
		h.oldestMs = stamp.RunningMs
	}
	return h.keepRoom()
}

func (h *Hub) roll() error {
	if h.ring.SpareNeedsFlush() {
		if err := h.flush(); err != nil {
			return err
		}
	}
	h.forgetVacated()
	return h.ring.Roll()
}

// forgetVacated drops the hints into segments that are about to be reused.
func (h *Hub) forgetVacated() {
	if groups := h.ring.TakeVacated(); groups != nil {
		h.pending.RemovePlaces(groups)
	}
}

// seen reports whether id is a duplicate: pending with a sound copy, or lately confirmed.
func (h *Hub) seen(id ID) (duplicate bool, arrivalNs int64, err error) {
	e, stamp, ok, err := h.findSound(id)
	if ok && !h.ring.Synced(e) {
		stamp = segment.Stamp{ArrivalNs: h.ring.ArrivalNs()} // it came in this very batch
	}
	if ok || err != nil || h.options.AckTTL == 0 {
		return ok, stamp.ArrivalNs, err
	}
	confirmedMs, ok := h.acked.ConfirmedAt(id)
	return ok && h.nowMs-confirmedMs < h.options.AckTTL.Milliseconds(), 0, nil
}

// find returns the pending chunk with this id. A hint counts only if the whole id matches.
func (h *Hub) find(id ID) (e segment.Entry, ok bool, err error) {
	h.places = h.pending.Places(id, h.places[:0])
	for _, group := range h.places {
		err = h.mending(func() (err error) {
			e, ok, err = h.ring.Find(group, id)
			return err
		})
		if ok || err != nil {
			break
		}
	}
	return e, ok, err
}

// findSound is find that also reads a synced chunk into h.scratch. A damaged one is counted as lost.
func (h *Hub) findSound(id ID) (e segment.Entry, stamp segment.Stamp, ok bool, err error) {
	if e, ok, err = h.find(id); !ok || !h.ring.Synced(e) {
		return e, stamp, ok, err
	}
	h.scratch = slices.Grow(h.scratch[:0], e.Size)[:e.Size]
	err = h.mending(func() (err error) {
		stamp, err = h.reader.Read(e, h.scratch)
		return err
	})
	if errors.Is(err, segment.ErrGone) {
		return e, stamp, false, nil
	}
	return e, stamp, err == nil, err
}
