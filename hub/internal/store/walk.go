// Visiting a range of pending chunks in order, for pulls, snapshots and listings.

package store

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"slimhub/internal/vfs"
	"slimhub/segment"
)

// Always is the AfterNs that leaves out nothing.
const Always = math.MinInt64

// Span says which chunks a walk visits, and what it reads of them.
type Span struct {
	AfterSeq, ThroughSeq uint64
	// AfterNs leaves out the chunks that came at or before this time.
	AfterNs  int64
	Payloads bool
	// PassedOver, if set, is told of each chunk that the walk leaves out because it cannot be read.
	PassedOver func(Unreadable)
}

// Unreadable is a pending chunk that could not be read.
type Unreadable struct {
	// Seq is the chunk's seq. If its directory could not be read, it is the lowest that the chunk may have.
	Seq uint64
	// ID is the blind id in hex. It is empty if the directory could not be read.
	ID  string
	Err error
}

func (u Unreadable) Error() string {
	if u.ID == "" {
		return fmt.Sprintf("a chunk (seq %d or later) cannot be read: %v", u.Seq, u.Err)
	}
	return fmt.Sprintf("chunk %s (seq %d) cannot be read: %v", u.ID, u.Seq, u.Err)
}

func (u Unreadable) Unwrap() error { return u.Err }

// Chunk is a pending chunk. Its payload is borrowed until the visit returns.
type Chunk struct {
	segment.Entry
	ArrivalNs int64
	Payload   []byte
}

// Walk visits chunks, oldest first, until visit returns false.
//
// Whoever walks by seq will not come back for a chunk that is passed over. So a failed read is the
// walk's error, and nothing after it is visited, until that chunk has been unreadable for a while.
// From then on it is passed over. A walk that visits nothing else still fails, so that its
// caller does not conclude that nothing is pending.
func (c *Cursor) Walk(span Span, visit func(Chunk) bool) error {
	afterSeq, found := c.store.ring.SeqBefore(span.AfterNs)
	if !found {
		return nil
	}
	w := walk{Cursor: c, Span: span, tooEarly: span.AfterNs > 0}
	runs, now := &c.store.unreadable, c.store.options.Machine.Clock.Elapsed()
	var failure, passedOver error
	visited := false
	for afterSeq = max(afterSeq, span.AfterSeq); afterSeq < span.ThroughSeq; {
		chunk, wanted, err := w.after(afterSeq)
		switch {
		case vfs.Unreadable(err) && !errors.Is(err, fs.ErrClosed):
			// Read on even after a failure, so that the wait begins for all of an unreadable run at once.
			bad := Unreadable{Seq: afterSeq + 1, Err: err}
			if chunk.Size > 0 {
				bad.Seq, bad.ID = chunk.Seq, hex.EncodeToString(chunk.ID[:])
			}
			lasting := runs.noteFailure(afterSeq, chunk.Seq, now)
			switch {
			case failure != nil:
			case !lasting:
				failure = bad
			case span.PassedOver != nil:
				span.PassedOver(bad)
			}
			if passedOver == nil {
				passedOver = bad
			}
		case err != nil:
			return err
		case !wanted:
		case failure != nil:
			return failure
		default:
			runs.noteSuccess(chunk.Seq)
			visited = true
			if !visit(chunk) {
				return nil
			}
		}
		afterSeq = chunk.Seq
	}
	if failure == nil && !visited {
		return passedOver
	}
	return failure
}

type walk struct {
	*Cursor
	Span
	// tooEarly holds until a chunk came after AfterNs. Until then only stamps are read.
	tooEarly bool
	buffer   []byte
}

// after reads the next chunk. Whatever else it returns, the chunk's Seq says where to go on.
func (w *walk) after(seq uint64) (chunk Chunk, wanted bool, err error) {
	chunk.Entry, wanted, err = w.Next(seq)
	if err != nil {
		return chunk, false, err
	}
	if !wanted || chunk.Seq > w.ThroughSeq {
		chunk.Seq = w.ThroughSeq
		return chunk, false, nil
	}
	if w.tooEarly {
		arrivalNs, ok, err := w.Read(nil)
		if !ok || arrivalNs <= w.AfterNs {
			return chunk, false, err
		}
		w.tooEarly = false
	}
	if w.Payloads {
		w.buffer = slices.Grow(w.buffer[:0], chunk.Size)[:chunk.Size]
		chunk.Payload = w.buffer
	}
	chunk.ArrivalNs, wanted, err = w.Read(chunk.Payload)
	return chunk, wanted, err
}
