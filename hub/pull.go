// Reading pending chunks without changing what is due: pulls, snapshots and single chunks.

package hub

import (
	"iter"
	"slices"
)

// Chunk is a pending chunk. It is durable, and its checksum has just been verified.
type Chunk struct {
	ID        ID
	Seq       uint64
	ArrivalNs int64
	// Payload is borrowed until the callback returns or the iteration moves on, except from Get.
	Payload []byte
}

// Pending yields the pending chunks after a seq, oldest first, up to the newest when it began. It
// holds no lock while the caller has a chunk. An error ends it, and harms nothing else.
//
// A chunk that cannot be read is such an error for five seconds. From then on it is passed over, and
// stays pending, unless there is no other chunk to yield.
func (h *Hub) Pending(afterSeq uint64) iter.Seq2[Chunk, error] { return h.Pull(afterSeq, nil) }

// Pull is Pending that tells passedOver of each chunk that it passes over, so that a reader who goes by
// seq can come back for it.
func (h *Hub) Pull(afterSeq uint64, passedOver func(Unreadable)) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		h.yieldChunks(walk{afterSeq: afterSeq, throughSeq: h.store.SyncedSeq(), afterNs: always, passedOver: passedOver}, yield)
	}
}

// Snapshot is Pending by time: it yields the first chunk that came after the Unix millisecond sinceMs,
// and all that follow. Every chunk that is too new for it comes in a later millisecond than the last
// that it yields, so a reader that passes that one back misses nothing.
//
// Arrival times go back if a wall clock that was far ahead is set right. A reader whose sinceMs is from
// that clock then gets every pending chunk. It misses some only if it does not ask between their
// arrival and the moment at which the clock reaches its sinceMs again.
func (h *Hub) Snapshot(sinceMs int64) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		h.writer.Lock() // between steps, no chunk is stamped but not yet synced
		w := walk{afterNs: h.store.BeginSnapshot(sinceMs), throughSeq: h.store.SyncedSeq()}
		h.writer.Unlock()
		h.yieldChunks(w, yield)
	}
}

func (h *Hub) yieldChunks(w walk, yield func(Chunk, error) bool) {
	w.payloads = true
	err := h.walker.visitAll(w, func(c Chunk, _ int) bool {
		taken := yield(c, nil)
		if taken {
			h.board.delivered.Add(1)
		}
		return taken
	})
	if err != nil {
		yield(Chunk{}, err)
	}
}

// Get returns the pending chunk with this id. It may wait for one commit.
func (h *Hub) Get(id ID) (chunk Chunk, ok bool, err error) {
	err = h.writer.request(func() error {
		payload, stamp, found, err := h.store.Pending.Get(id)
		if found {
			chunk, ok = Chunk{ID: id, Seq: stamp.Seq, ArrivalNs: stamp.ArrivalNs, Payload: slices.Clone(payload)}, true
		}
		return err
	})
	return chunk, ok, err
}
