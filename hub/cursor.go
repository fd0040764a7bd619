// Reading pending chunks without changing what is due: pulls, snapshots and single chunks.

package hub

import (
	"iter"

	"slimhub/hub/internal/store"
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

// Unreadable is a pending chunk that could not be read. The error that ends a Pending for one is of this type.
type Unreadable = store.Unreadable

// Pull is Pending that tells passedOver of each chunk that it passes over, so that a reader who goes by
// seq can come back for it.
func (h *Hub) Pull(afterSeq uint64, passedOver func(Unreadable)) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		h.yieldChunks(store.Span{AfterSeq: afterSeq, ThroughSeq: h.store.SyncedSeq(), AfterNs: store.Always, PassedOver: passedOver}, yield)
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
		h.writing.Lock() // between steps, no chunk is stamped but not yet synced
		h.store.ReadClocks()
		span := h.store.BeginSnapshot(sinceMs)
		h.writing.Unlock()
		h.yieldChunks(span, yield)
	}
}

func (h *Hub) yieldChunks(span store.Span, yield func(Chunk, error) bool) {
	span.Payloads = true
	err := h.walk(span, func(c store.Chunk) bool {
		taken := yield(Chunk{ID: c.ID, Seq: c.Seq, ArrivalNs: c.ArrivalNs, Payload: c.Payload}, nil)
		if taken {
			h.counts.delivered.Add(1)
		}
		return taken
	})
	if err != nil {
		yield(Chunk{}, err)
	}
}

func (h *Hub) walk(span store.Span, visit func(store.Chunk) bool) error {
	cursor := h.store.NewCursor(h.request)
	defer cursor.Close()
	return cursor.Walk(span, visit)
}

// Get returns the pending chunk with this id. It may wait for one commit.
func (h *Hub) Get(id ID) (chunk Chunk, ok bool, err error) {
	err = h.request(func() error {
		payload, stamp, found, err := h.store.Get(id)
		if found {
			chunk, ok = Chunk{ID: id, Seq: stamp.Seq, ArrivalNs: stamp.ArrivalNs, Payload: payload}, true
		}
		return err
	})
	return chunk, ok, err
}
