// Reading pending chunks without changing what is due: pulls, snapshots and single chunks.

package hub

import (
	"iter"
	"math"
	"time"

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
func (h *Hub) Pending(afterSeq uint64) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		h.yieldChunks(store.Span{AfterSeq: afterSeq, ThroughSeq: h.store.SyncedSeq(), AfterNs: store.Always}, yield)
	}
}

// Snapshot is Pending by time: it yields the chunks that came after the Unix millisecond sinceMs.
// Every chunk that is too new for it comes in a later millisecond than any that it yields, so a
// reader that passes the last one back misses nothing.
func (h *Hub) Snapshot(sinceMs int64) iter.Seq2[Chunk, error] {
	const nsPerMs = int64(time.Millisecond)
	afterNs := (min(max(sinceMs, -1), math.MaxInt64/nsPerMs-1)+1)*nsPerMs - 1
	return func(yield func(Chunk, error) bool) {
		h.writing.Lock() // between steps, no chunk is stamped but not yet synced
		h.store.CloseMillisecond()
		throughSeq := h.store.SyncedSeq()
		h.writing.Unlock()
		h.yieldChunks(store.Span{ThroughSeq: throughSeq, AfterNs: afterNs}, yield)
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
