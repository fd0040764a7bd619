// Reading pending chunks in order, beside the writer.

package store

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"slimhub/internal/vfs"
	"slimhub/segment"
)

// A Cursor reads the pending chunks that are durable. It holds at most one file open.
type Cursor struct {
	store   *Store
	reader  *segment.Reader
	salvage salvager
	entry   segment.Entry
}

// NewCursor may be called from any goroutine. A cursor that meets damage has to give chunks up, which
// only the writer may: asWriter must run its argument in the writer's place.
func (s *Store) NewCursor(asWriter func(func() error) error) *Cursor {
	return &Cursor{store: s, reader: s.ring.NewReader(), salvage: func(damage *segment.Damage) (lost bool, err error) {
		err = asWriter(func() (err error) {
			lost, err = s.salvage(damage)
			return err
		})
		return lost, err
	}}
}

// Close releases the cursor's file.
func (c *Cursor) Close() { c.reader.Close() }

// Next moves to the oldest chunk with a seq above afterSeq. After a failed read, the entry has only a
// Seq: going on after that passes over what cannot be read.
func (c *Cursor) Next(afterSeq uint64) (_ segment.Entry, found bool, err error) {
	c.entry, found, err = next(c.reader, afterSeq, c.salvage)
	return c.entry, found, err
}

// Read fills payload with the chunk that Next found, or with nil reads only when it came. It is
// false if the chunk has been settled since, or was damaged.
func (c *Cursor) Read(payload []byte) (arrivalNs int64, ok bool, err error) {
	for seq := c.entry.Seq; ; {
		var stamp segment.Stamp
		err := readPastDamage(func() (err error) {
			if payload == nil {
				stamp, err = c.reader.Stamp(c.entry)
			} else {
				stamp, err = c.reader.Read(c.entry, payload)
			}
			return err
		}, c.salvage)
		if !errors.Is(err, segment.ErrGone) {
			return stamp.ArrivalNs, err == nil, err
		}
		// A merge may have moved it.
		if e, found, err := c.Next(seq - 1); !found || e.Seq != seq {
			return 0, false, err
		}
	}
}

// Always is the AfterNs that leaves out nothing.
const Always = math.MinInt64

// Span says which chunks a walk visits, and what it reads of them.
type Span struct {
	AfterSeq, ThroughSeq uint64
	// AfterNs leaves out the chunks that came at or before this time.
	AfterNs  int64
	Payloads bool
}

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
// From then on it is passed over. A walk that finds nothing else still fails: all is not delivered.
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
			// It reads on either way, so that the wait begins for the whole run at once.
			passedOver = err
			if !runs.lasting(afterSeq, chunk.Seq, now) {
				failure = err
			}
		case err != nil:
			return err
		case !wanted:
		case failure != nil:
			return failure
		default:
			runs.readable(chunk.Seq)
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
	// tooEarly holds until a chunk came after AfterNs. Arrival times never decrease, so only a first
	// stretch is passed over, by its stamps alone.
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
