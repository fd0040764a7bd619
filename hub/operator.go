// What an operator does to a running hub: list what is pending and what was lost, and drop chunks.

package hub

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"slimhub/hub/internal/delivery"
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
		w := walk{afterSeq: afterSeq, throughSeq: h.store.SyncedSeq(), afterNs: always}
		err := h.walker.visitAll(w, func(c Chunk, size int) bool {
			return yield(Listed{ID: c.ID, Seq: c.Seq, Size: size, ArrivalNs: c.ArrivalNs, Repeats: h.delivery.Repeats(c.Seq)}, nil)
		})
		if err != nil {
			yield(Listed{}, err)
		}
	}
}

// Loss is a run of ACKed chunks that will not be delivered.
type Loss struct {
	// Reason is "evicted", "expired", "corrupt" or "dropped".
	Reason                        string
	Count, FirstSeq, LastSeq      uint64
	FirstArrivalNs, LastArrivalNs int64
	// ID is the blind id in hex, where the loss is of one chunk and its id is known.
	ID string
}

// Losses returns the last 256 losses, oldest first. They are kept across restarts.
func (h *Hub) Losses() []Loss { return lossesOf(h.store.Losses.List()) }

func lossesOf(stored []store.Loss) []Loss {
	losses := make([]Loss, len(stored))
	for i, l := range stored {
		losses[i] = Loss{
			Reason: l.Reason.String(), Count: l.Count, FirstSeq: l.FirstSeq, LastSeq: l.LastSeq,
			FirstArrivalNs: l.FirstArrivalNs, LastArrivalNs: l.LastArrivalNs, ID: l.HexID(),
		}
	}
	return losses
}

// Drop gives up the pending chunks with these ids, of which it takes at most 4,096, and returns the
// ids that were not pending. The drop is a loss, and is durable when Drop returns. A dropped id can be
// sent again. An id that cannot be looked up is the error; those before it are dropped all the same.
func (h *Hub) Drop(ids []ID) (count int, unknown []ID, err error) {
	return h.operator.drop(ids)
}

// DropThrough is Drop for every pending chunk up to and including a seq. Seqs count within one ring,
// so it refuses any ringID but the hub's.
func (h *Hub) DropThrough(ringID ID, seq uint64) (count int, err error) {
	return h.operator.dropThrough(ringID, seq)
}

// operator carries out drops. It keeps no state.
type operator struct {
	writer   *writer
	store    *store.Store
	levels   *levels
	delivery *delivery.Delivery
}

func (o operator) drop(ids []ID) (count int, unknown []ID, err error) {
	if len(ids) > dropIDsMax {
		return 0, nil, fmt.Errorf("a drop holds at most %d ids, not %d", dropIDsMax, len(ids))
	}
	err = o.dropDurably(func() (err error) {
		unknown, err = o.store.Discards.Drop(ids, func(seq uint64) {
			count++
			o.delivery.Lost(seq)
		})
		return err
	})
	return count, unknown, err
}

// dropDurably runs drop as a step, and flushes what it has done, also if a failed read cut it short.
func (o operator) dropDurably(drop func() error) error {
	return o.writer.request(func() error {
		err := drop()
		if err != nil && !vfs.Unreadable(err) {
			return err
		}
		return cmp.Or(o.levels.monitor(), err)
	})
}

func (o operator) dropThrough(ringID ID, seq uint64) (count int, err error) {
	if ringID != o.store.ShownID() {
		return 0, errOtherRing
	}
	seq = min(seq, o.store.SyncedSeq()) // what comes during the drop stays
	for {
		var some segment.Loss
		err := o.dropDurably(func() (err error) {
			some, err = o.store.Discards.DropThrough(seq, dropsPerStep)
			o.delivery.LostThrough(some.LastSeq)
			return err
		})
		count += int(some.Count)
		if some.Count < dropsPerStep {
			return count, err
		}
	}
}
