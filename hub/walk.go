// Visiting a range of pending chunks in order, for pulls, snapshots and listings.

package hub

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"slimhub/hub/internal/delivery"
	"slimhub/hub/internal/store"
	"slimhub/internal/vfs"
)

// Unreadable is a pending chunk that could not be read. It is also the error of a Pending, Snapshot or
// List that ends there.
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

// always is the afterNs that leaves out nothing.
const always = math.MinInt64

// A walk says which chunks are to be visited, and what is read of them.
type walk struct {
	afterSeq, throughSeq uint64
	// afterNs leaves out the chunks before the first that came after this time.
	afterNs  int64
	payloads bool
	// passedOver, if set, is told of each chunk that is left out because it cannot be read.
	passedOver func(Unreadable)

	buffer []byte
}

// A walker makes walks, and remembers between them what could not be read.
type walker struct {
	writer     *writer
	store      *store.Store
	clock      vfs.Clock
	unreadable unreadableRuns
}

// visitAll visits chunks, oldest first, until visit returns false. A payload is borrowed until then.
//
// Whoever goes by seq may not come back for a chunk that is passed over. So a failed read is the
// walk's error, and nothing after it is visited, until that chunk has been unreadable for a while.
// From then on it is passed over. A walk that visits nothing else still fails, so that its
// caller does not conclude that nothing is pending.
func (wr *walker) visitAll(w walk, visit func(_ Chunk, size int) bool) error {
	afterSeq, found := wr.store.SeqBefore(w.afterNs)
	if !found {
		return nil
	}
	c, now := newCursor(wr.writer), wr.clock.Elapsed()
	defer c.reader.Close()
	var failure, firstUnreadable error
	visited := false
	for afterSeq = max(afterSeq, w.afterSeq); afterSeq < w.throughSeq; {
		e, chunk, wanted, err := w.next(c, afterSeq)
		switch {
		case vfs.Unreadable(err) && !errors.Is(err, fs.ErrClosed):
			bad := Unreadable{Seq: afterSeq + 1, Err: err}
			if e.Size > 0 {
				bad.Seq, bad.ID = e.Seq, hex.EncodeToString(e.ID[:])
			}
			if firstUnreadable == nil {
				firstUnreadable = bad
			}
			// Read on even after a failure, so that the wait begins for all of an unreadable run at once.
			switch lasting := wr.unreadable.noteFailure(afterSeq, e.Seq, now); {
			case failure != nil:
			case !lasting:
				failure = bad
			case w.passedOver != nil:
				w.passedOver(bad)
			}
		case err != nil:
			return err
		case !wanted:
		case failure != nil:
			return failure
		default:
			wr.unreadable.noteSuccess(e.Seq)
			visited = true
			if !visit(chunk, e.Size) {
				return nil
			}
		}
		afterSeq = e.Seq
	}
	if failure == nil && !visited {
		return firstUnreadable
	}
	return failure
}

// next reads one chunk. Whatever else it returns, the entry's Seq says where to go on.
func (w *walk) next(c *cursor, afterSeq uint64) (e delivery.Entry, chunk Chunk, wanted bool, err error) {
	e, wanted, err = c.Next(afterSeq)
	if err != nil {
		return e, chunk, false, err
	}
	if !wanted || e.Seq > w.throughSeq {
		return delivery.Entry{Seq: w.throughSeq}, chunk, false, nil
	}
	if w.afterNs > 0 { // until the first chunk that is late enough, stamps will do
		arrivalNs, ok, err := c.Read(nil)
		if !ok || arrivalNs <= w.afterNs {
			return e, chunk, false, err
		}
		w.afterNs = always
	}
	if w.payloads {
		w.buffer = slices.Grow(w.buffer[:0], e.Size)[:e.Size]
	}
	chunk = Chunk{ID: e.ID, Seq: e.Seq, Payload: w.buffer}
	chunk.ArrivalNs, wanted, err = c.Read(chunk.Payload)
	return e, chunk, wanted, err
}
