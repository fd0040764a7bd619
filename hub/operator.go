// What an operator does to a running hub: list what is pending, and drop chunks.

package hub

import (
	"errors"
	"fmt"
	"iter"

	"slimhub/segment"
)

const (
	dropIDsMax = 4096
	// A drop of up to namedDropsMax ids gives each a loss of its own. A larger one is one loss, so
	// that it cannot push all others off the list.
	namedDropsMax = 16
	// dropsPerStep keeps the pause in ACKs short while a backlog is dropped.
	dropsPerStep = 65536
)

var errOtherRing = errors.New("the hub has another ring now: look at what is pending again")

// Listed is a pending chunk without its payload.
type Listed struct {
	ID        ID
	Seq       uint64
	Size      int
	ArrivalNs int64
	// Repeats is how often it was pushed or leased again since Open. It is counted for up to 8,192
	// chunks at a time.
	Repeats int
}

// List is Pending that reads no payload, and counts as no delivery.
func (h *Hub) List(afterSeq uint64) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		c := h.newCursor()
		defer c.Close()
		for after, through := afterSeq, h.ring.SyncedSeq(); ; {
			e, ok, err := c.peek(after)
			if err == nil && (!ok || e.Seq > through) {
				return
			}
			var chunk Chunk
			if err == nil {
				chunk, ok, err = c.read(e, nil)
			}
			if err != nil {
				yield(Listed{}, err)
				return
			}
			if !ok {
				continue
			}
			if !yield(Listed{ID: e.ID, Seq: e.Seq, Size: e.Size, ArrivalNs: chunk.ArrivalNs, Repeats: h.delivery.Repeats(e.Seq)}, nil) {
				return
			}
			after = e.Seq
		}
	}
}

// Drop gives up the pending chunks with these ids, of which it takes at most 4,096, and returns the
// ids that were not pending. The drop is a loss, and is durable when Drop returns. A dropped id can be
// sent again.
func (h *Hub) Drop(ids []ID) (count int, unknown []ID, err error) {
	if len(ids) > dropIDsMax {
		return 0, nil, fmt.Errorf("a drop holds at most %d ids, not %d", dropIDsMax, len(ids))
	}
	h.writing.Lock()
	defer h.writing.Unlock()
	err = h.step(func() error {
		var all segment.Loss
		for _, id := range ids {
			loss, err := h.dropID(id)
			if err != nil {
				return err
			}
			if loss.Count == 0 {
				unknown = append(unknown, id)
			}
			count += int(loss.Count)
			if len(ids) <= namedDropsMax {
				h.lose(dropped, loss)
			} else {
				all.Extend(loss)
			}
		}
		h.lose(dropped, all)
		return h.monitor()
	})
	return count, unknown, err
}

// dropID settles every pending copy of id.
func (h *Hub) dropID(id ID) (loss segment.Loss, err error) {
	for {
		e, ok, err := h.find(id)
		if !ok {
			return loss, err
		}
		var stamp segment.Stamp
		err = h.mending(func() (err error) {
			stamp, err = h.reader.Stamp(e)
			return err
		})
		if errors.Is(err, segment.ErrGone) { // it was damaged, and is counted as that
			continue
		}
		if err != nil {
			return loss, err
		}
		h.settle(e)
		h.delivery.Lost(id, e.Seq)
		loss.Extend(segment.LossOf(stamp))
	}
}

// DropThrough is Drop for every pending chunk up to and including a seq. Seqs count within one ring,
// so it refuses any ringID but the hub's.
func (h *Hub) DropThrough(ringID ID, seq uint64) (count int, err error) {
	if ringID != h.ring.ID() {
		return 0, errOtherRing
	}
	seq = min(seq, h.ring.SyncedSeq()) // what comes during the drop stays
	for {
		n, err := h.dropSome(seq)
		count += n
		if n < dropsPerStep || err != nil {
			return count, err
		}
	}
}

func (h *Hub) dropSome(throughSeq uint64) (count int, err error) {
	h.writing.Lock()
	defer h.writing.Unlock()
	var all segment.Loss
	err = h.step(func() error {
		for all.Count < dropsPerStep {
			e, stamp, ok, err := h.oldest(all.LastSeq)
			if err != nil {
				return err
			}
			if !ok || e.Seq > throughSeq {
				break
			}
			h.settle(e)
			all.Extend(segment.LossOf(stamp))
		}
		h.delivery.LostThrough(all.LastSeq)
		h.lose(dropped, all)
		return h.monitor()
	})
	return int(all.Count), err
}
