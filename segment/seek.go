// Finding the next pending record in the directories, beside the writer.

package segment

import (
	"errors"
	"slices"
	"sort"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// A recordRef names one record of one generation of a segment.
type recordRef struct {
	segment    *segment
	generation uint64
	ordinal    int
}

// pending reports whether the record is still there, and not settled. Readers call it under Ring.mu.
func (p recordRef) pending() bool {
	return p.segment.Generation == p.generation && !p.segment.settled.has(p.ordinal)
}

// Entry is a pending chunk as its directory describes it.
type Entry struct {
	ID   ID
	Seq  uint64
	Size int
	recordRef
	offset int64
	// inOpenSegment says that the segment was still being written.
	inOpenSegment bool
}

// Reader reads pending chunks. It holds at most one file open.
type Reader struct {
	ring *Ring

	file vfs.File
	// fileFor names the segment and the generation for which file was opened. Its ordinal is zero.
	fileFor recordRef

	// entries is a copy of one group's part of a directory. entriesFrom is its first record, and
	// entriesEpoch is the ring's epoch when it was copied.
	entries      []byte
	entriesFrom  recordRef
	entriesEpoch uint64

	// previous is what Next last returned, which saves a search when the caller goes on from it.
	previous Entry
	header   [recordHeaderBytes]byte
}

// view is a segment at one moment.
type view struct {
	segment *segment
	summary
	epoch uint64
	open  bool
}

func (v view) at(ordinal int) recordRef {
	return recordRef{segment: v.segment, generation: v.Generation, ordinal: ordinal}
}

// NewReader may be called from any goroutine.
func (r *Ring) NewReader() *Reader { return &Reader{ring: r} }

// Close releases the reader's file. The reader stays usable.
func (rd *Reader) Close() {
	if rd.file != nil {
		_ = rd.file.Close() // it was only read
		rd.file = nil
	}
}

// Next returns the oldest synced, pending chunk with a seq above afterSeq.
//
// If a part of a directory is damaged or cannot be read, the error comes with an Entry that has only a
// Seq. Going on after that seq passes over the chunks of that part, and no others.
func (rd *Reader) Next(afterSeq uint64) (Entry, bool, error) {
	for passed := afterSeq; ; {
		v, ok := rd.ring.firstPast(passed)
		if !ok {
			return Entry{}, false, nil
		}
		e, ok, err := rd.nextIn(v, afterSeq)
		switch {
		case errors.Is(err, ErrGone):
			passed = afterSeq
		case ok || err != nil:
			return e, ok, err
		default:
			passed = v.LastSeq
		}
	}
}

// firstPast returns the oldest segment in use that reaches past a seq.
func (r *Ring) firstPast(seq uint64) (view, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := sort.Search(len(r.order), func(i int) bool { return r.order[i].LastSeq > seq })
	if i == len(r.order) {
		return view{}, false
	}
	return view{segment: r.order[i], summary: r.order[i].summary, epoch: r.epoch, open: r.order[i] == r.open}, true
}

// SyncedSeq returns a seq that no synced chunk is above. It may be called from any goroutine.
func (r *Ring) SyncedSeq() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open.LastSeq
}

// SeqBefore returns the seq before the first segment whose newest chunk arrived after arrivalNs.
// It may be called from any goroutine.
func (r *Ring) SeqBefore(arrivalNs int64) (uint64, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.order { // no binary search, since arrival times may have gone back
		if s.LastArrivalNs > arrivalNs {
			return s.FirstSeq - 1, true
		}
	}
	return 0, false
}

func (rd *Reader) nextIn(v view, afterSeq uint64) (Entry, bool, error) {
	for ordinal := rd.startIn(v, afterSeq); ; ordinal++ {
		r := rd.ring
		r.mu.Lock()
		current := r.epoch == v.epoch
		ordinal = v.segment.settled.nextClear(ordinal, int(v.Records))
		r.mu.Unlock()
		if !current {
			return Entry{}, false, ErrGone
		} else if ordinal == int(v.Records) {
			return Entry{}, false, nil
		}
		e, err := rd.entry(v, ordinal)
		switch {
		case err == nil && e.Seq > afterSeq:
			rd.previous = e
			return e, true, nil
		case errors.Is(err, ErrGone):
			return Entry{}, false, err
		case err != nil:
			next, throughSeq, gone := rd.nextSound(v, ordinal, err)
			if gone {
				return Entry{}, false, ErrGone
			} else if throughSeq > afterSeq {
				return Entry{Seq: throughSeq}, false, err
			}
			ordinal = next - 1
		}
	}
}

// nextSound looks past an entry that gave err. It returns the next record with a sound entry and the seq
// just below that, or else the segment's end. gone means that the view is out of date.
func (rd *Reader) nextSound(v view, ordinal int, err error) (next int, throughSeq uint64, gone bool) {
	r := rd.ring
	for next = ordinal; ; {
		next++
		if vfs.Unreadable(err) { // a group's entries are read together
			next = cell.RoundUp(next, r.groupRecords)
		}
		if next >= int(v.Records) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return int(v.Records), v.LastSeq, r.epoch != v.epoch
		}
		var e Entry
		e, err = rd.entry(v, next)
		if err == nil {
			return next, e.Seq - 1, false
		}
	}
}

// startIn returns an ordinal before which no record has a seq above afterSeq.
func (rd *Reader) startIn(v view, afterSeq uint64) int {
	if p := rd.previous; p.recordRef == v.at(p.ordinal) {
		switch p.Seq {
		case afterSeq:
			return p.ordinal + 1
		case afterSeq + 1:
			return p.ordinal
		}
	}
	if afterSeq < v.FirstSeq {
		return 0
	}
	return sort.Search(int(v.Records), func(ordinal int) bool {
		e, err := rd.entry(v, ordinal)
		return err != nil || e.Seq > afterSeq // a damaged entry can only make the start too early
	})
}

func (rd *Reader) entry(v view, ordinal int) (Entry, error) {
	entries, err := rd.groupEntries(v, ordinal)
	if err != nil {
		return Entry{}, err
	}
	r, at := rd.ring, v.at(ordinal)
	e, ok := r.parseEntry(entryAt(entries, ordinal%r.groupRecords), r.seedOf(v.Generation), ordinal)
	if !ok {
		return Entry{}, r.damagedOrGone(at)
	}
	return Entry{ID: e.id, Seq: e.seq, Size: e.length, recordRef: at, offset: e.offset, inOpenSegment: v.open}, nil
}

// groupEntries returns the directory entries of the group that holds ordinal, at least as far as that one.
func (rd *Reader) groupEntries(v view, ordinal int) ([]byte, error) {
	r := rd.ring
	from := v.at(ordinal - ordinal%r.groupRecords)
	if from == rd.entriesFrom && v.epoch == rd.entriesEpoch && (ordinal-from.ordinal)*entryBytes < len(rd.entries) {
		return rd.entries, nil
	}
	size := min(r.groupRecords, int(v.Records)-from.ordinal) * entryBytes
	rd.entries, rd.entriesFrom, rd.entriesEpoch = slices.Grow(rd.entries[:0], size)[:size], from, v.epoch

	r.mu.Lock()
	current, inMemory := v.epoch == r.epoch, v.segment == r.open
	if current && inMemory {
		copy(rd.entries, r.openDirectory[from.ordinal*entryBytes:])
	}
	r.mu.Unlock()
	var err error
	if !current {
		err = ErrGone
	} else if !inMemory {
		err = rd.openFile(v.at(ordinal))
		if err == nil {
			err = vfs.ReadPadded(rd.file, rd.entries, entryOffset(from.ordinal))
		}
	}
	if err != nil {
		rd.entries = rd.entries[:0]
	}
	return rd.entries, err
}
