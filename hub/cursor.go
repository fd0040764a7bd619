// The one cursor over pending chunks, which push, pulls and snapshots share.

package hub

import (
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"slimhub/segment"
)

// Chunk is a pending chunk. It is durable, and its checksum has just been verified.
type Chunk struct {
	ID        ID
	Seq       uint64
	ArrivalNs int64
	// Payload is borrowed until the callback returns or the iteration moves on, except from Get.
	Payload []byte
}

// cursor reads beside the writer, and takes its lock only to have damage salvaged.
type cursor struct {
	hub *Hub
	*segment.Reader
}

func (h *Hub) newCursor() cursor { return cursor{hub: h, Reader: h.ring.NewReader()} }

func (c cursor) peek(afterSeq uint64) (e segment.Entry, ok bool, err error) {
	err = untilSound(func() (err error) {
		e, ok, err = c.Next(afterSeq)
		return err
	}, c.hub.salvageForReader)
	return e, ok, err
}

// read is false if the chunk has been settled or moved since peek, or is damaged: peek again.
// With a nil buffer it leaves the payload out.
func (c cursor) read(e segment.Entry, buffer *[]byte) (chunk Chunk, ok bool, err error) {
	var stamp segment.Stamp
	err = untilSound(func() (err error) {
		if buffer == nil {
			stamp, err = c.Stamp(e)
			return err
		}
		*buffer = slices.Grow((*buffer)[:0], e.Size)
		chunk.Payload = (*buffer)[:e.Size]
		stamp, err = c.Read(e, chunk.Payload)
		return err
	}, c.hub.salvageForReader)
	if errors.Is(err, segment.ErrGone) {
		return Chunk{}, false, nil
	}
	chunk.ID, chunk.Seq, chunk.ArrivalNs = e.ID, e.Seq, stamp.ArrivalNs
	return chunk, err == nil, err
}

// Pending yields the pending chunks after a seq, oldest first, up to the newest when it began. It
// holds no lock while the caller has a chunk. An error ends it.
func (h *Hub) Pending(afterSeq uint64) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		h.walk(afterSeq, h.ring.SyncedSeq(), math.MinInt64, yield)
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
		h.ring.CloseMillisecond()
		throughSeq := h.ring.SyncedSeq()
		h.writing.Unlock()
		if afterSeq, ok := h.ring.SeqBefore(afterNs); ok {
			h.walk(afterSeq, throughSeq, afterNs, yield)
		}
	}
}

func (h *Hub) walk(afterSeq, throughSeq uint64, afterNs int64, yield func(Chunk, error) bool) {
	c := h.newCursor()
	defer c.Close()
	var buffer []byte
	// Arrival times never decrease, so only a first stretch is passed over, by its headers alone.
	passing := afterNs > 0
	for {
		e, ok, err := c.peek(afterSeq)
		if err == nil && (!ok || e.Seq > throughSeq) {
			return
		}
		var chunk Chunk
		if err == nil && passing {
			chunk, ok, err = c.read(e, nil)
		} else if err == nil {
			chunk, ok, err = c.read(e, &buffer)
		}
		switch {
		case err != nil:
			yield(Chunk{}, err)
			return
		case !ok:
		case passing && chunk.ArrivalNs > afterNs:
			passing = false
		case passing:
			afterSeq = e.Seq
		case yield(chunk, nil):
			h.board.delivered.Add(1)
			afterSeq = e.Seq
		default:
			return
		}
	}
}

// Get returns the pending chunk with this id. It may wait for one commit.
func (h *Hub) Get(id ID) (chunk Chunk, ok bool, err error) {
	h.writing.Lock()
	defer h.writing.Unlock()
	err = h.step(func() error {
		e, stamp, found, err := h.findSound(id)
		if ok = found; found {
			chunk = Chunk{ID: id, Seq: e.Seq, ArrivalNs: stamp.ArrivalNs, Payload: slices.Clone(h.scratch)}
		}
		return err
	})
	return chunk, ok, err
}
