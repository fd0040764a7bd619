// A delivery over a list in memory, on a clock that the test moves. Chunk n has seq n.

package delivery

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const timeout = 30 * time.Second

var errDisk = errors.New("input/output error")

type rig struct {
	*Delivery
	t   *testing.T
	now atomic.Int64

	mu      sync.Mutex
	pending []Entry
	lastSeq uint64
	// badPayloads cannot be read, nor the directory entries in badEntries.
	badPayloads, badEntries seqRange
	// afterNext runs once, when a cursor has found a chunk.
	afterNext func()
}

func newRig(t *testing.T, windowChunks int, windowBytes int64) *rig {
	r := &rig{t: t}
	r.Delivery = New(Options{WindowChunks: windowChunks, WindowBytes: windowBytes, Timeout: timeout, Now: func() time.Duration { return time.Duration(r.now.Load()) }})
	return r
}

func idOf(seq uint64) (id ID) {
	binary.BigEndian.PutUint64(id[:], seq)
	return id
}

func (r *rig) pass(d time.Duration) { r.now.Add(int64(d)) }

func (r *rig) add(count, size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for range count {
		r.lastSeq++
		r.pending = append(r.pending, Entry{ID: idOf(r.lastSeq), Seq: r.lastSeq, Size: size})
	}
}

func (r *rig) search(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(r.pending, seq, func(e Entry, seq uint64) int { return int(e.Seq) - int(seq) })
}

func (r *rig) confirm(seqs ...uint64) {
	for _, seq := range seqs {
		r.mu.Lock()
		i, found := r.search(seq)
		if found {
			r.pending = slices.Delete(r.pending, i, i+1)
		}
		r.mu.Unlock()
		if found {
			r.Confirmed(seq, r.options.Now())
		}
	}
}

type listCursor struct {
	*rig
	seq uint64
}

func (c *listCursor) Next(afterSeq uint64) (e Entry, ok bool, err error) {
	c.mu.Lock()
	i, _ := c.search(afterSeq + 1)
	if i < len(c.pending) {
		e, ok = c.pending[i], true
	}
	after := c.afterNext
	c.seq, c.afterNext = e.Seq, nil
	c.mu.Unlock()
	if after != nil {
		after()
	}
	if c.badEntries.covers(e.Seq) {
		return Entry{Seq: c.badEntries.through}, false, errDisk
	}
	return e, ok, nil
}

func (c *listCursor) Read([]byte) (arrivalNs int64, ok bool, err error) {
	if c.badPayloads.covers(c.seq) {
		return 0, false, errDisk
	}
	return 0, true, nil
}

func (r *rig) cursors() Cursors { return Cursors{&listCursor{rig: r}, &listCursor{rig: r}} }

type seqList []uint64

func (*seqList) Room(int) []byte { return nil }
func (l *seqList) Add(c Chunk)   { *l = append(*l, c.Seq) }

// take goes on past read errors, as the hub's callers do.
func (r *rig) take(chunks int) (seqs seqList, lease *Lease) {
	for {
		lease, err := r.Take(r.cursors(), Limit{Chunks: chunks, Bytes: 1 << 30}, &seqs)
		if lease != nil {
			r.Left(lease)
		}
		if lease != nil || err == nil {
			return seqs, lease
		}
	}
}

func (r *rig) taken(chunks int) []uint64 {
	seqs, _ := r.take(chunks)
	return seqs
}

func (r *rig) pushed() (seqs []uint64) {
	for {
		chunk, ok, err := r.Push(r.cursors(), func(int) []byte { return nil })
		if ok {
			r.Pushed(chunk.Seq)
			seqs = append(seqs, chunk.Seq)
		} else if err == nil {
			return seqs
		}
	}
}

func (r *rig) expect(what string, got []uint64, want ...uint64) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
