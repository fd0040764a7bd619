// Storing one chunk: is it a duplicate, is there room, and where does it go.

package hub

import (
	"errors"
	"slices"

	"slimhub/segment"
)

// store appends one chunk unless it is a duplicate or there is no room, and fills in its receipt.
func (h *Hub) store(r *Receipt, payload []byte, checksum uint64) (err error) {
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
	stamp, group, err := h.ring.Append(r.ID, payload, checksum)
	if err != nil {
		return err
	}
	h.pending.Add(r.ID, group)
	r.ArrivalNs = stamp.ArrivalNs
	if h.ring.UsedSegments() == used {
		return nil
	}
	if used == 0 {
		h.oldestStamp = stamp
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
	_, stamp, ok, err := h.findSound(id)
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

// findSound is find that also reads the chunk into h.scratch. A damaged one is counted as lost.
func (h *Hub) findSound(id ID) (e segment.Entry, stamp segment.Stamp, ok bool, err error) {
	if e, ok, err = h.find(id); !ok {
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
