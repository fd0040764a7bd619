// What an operator does to a running hub: list what is pending, and drop chunks.

package hub

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"slimhub/hub/internal/store"
	"slimhub/internal/vfs"
	"slimhub/segment"
)

const (
	dropIDsMax = 4096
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

// List yields the chunks that [Hub.Pending] would, but reads no payload and counts no delivery.
func (h *Hub) List(afterSeq uint64) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		span := store.Span{AfterSeq: afterSeq, ThroughSeq: h.store.SyncedSeq(), AfterNs: store.Always}
		err := h.walk(span, func(c store.Chunk) bool {
			return yield(Listed{ID: c.ID, Seq: c.Seq, Size: c.Size, ArrivalNs: c.ArrivalNs, Repeats: h.delivery.Repeats(c.Seq)}, nil)
		})
		if err != nil {
			yield(Listed{}, err)
		}
	}
}

// Drop gives up the pending chunks with these ids, of which it takes at most 4,096, and returns the
// ids that were not pending. The drop is a loss, and is durable when Drop returns. A dropped id can be
// sent again. An id that cannot be looked up is the error; those before it are dropped all the same.
func (h *Hub) Drop(ids []ID) (count int, unknown []ID, err error) {
	if len(ids) > dropIDsMax {
		return 0, nil, fmt.Errorf("a drop holds at most %d ids, not %d", dropIDsMax, len(ids))
	}
	err = h.dropDurably(func() (err error) {
		unknown, err = h.store.Drop(ids, func(seq uint64) {
			count++
			h.delivery.Lost(seq)
		})
		return err
	})
	return count, unknown, err
}

// dropDurably runs drop as a step, and flushes what it has done, also if a failed read cut it short.
func (h *Hub) dropDurably(drop func() error) error {
	return h.request(func() error {
		err := drop()
		if err != nil && !vfs.Unreadable(err) {
			return err
		}
		return cmp.Or(h.monitor(), err)
	})
}

// DropThrough is Drop for every pending chunk up to and including a seq. Seqs count within one ring,
// so it refuses any ringID but the hub's.
func (h *Hub) DropThrough(ringID ID, seq uint64) (count int, err error) {
	if ringID != h.store.RingID() {
		return 0, errOtherRing
	}
	seq = min(seq, h.store.SyncedSeq()) // what comes during the drop stays
	for {
		var some segment.Loss
		err := h.dropDurably(func() (err error) {
			some, err = h.store.DropThrough(seq, dropsPerStep)
			h.delivery.LostThrough(some.LastSeq)
			return err
		})
		count += int(some.Count)
		if some.Count < dropsPerStep {
			return count, err
		}
	}
}
