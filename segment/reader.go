// Finding and reading pending records, beside the writer. Reporting damage is this file's job;
// mending it is Salvage's.

package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sort"

	"slimhub/internal/ondisk"
	"slimhub/internal/vfs"
)

// ErrGone means that a chunk was settled or moved since it was found. Look again.
var ErrGone = errors.New("the chunk is no longer there")

// Damage is the error for a pending record that cannot be read. Pass it to [Ring.Salvage].
type Damage struct {
	place
	path string
}

func (d *Damage) Error() string { return fmt.Sprintf("%s: record %d is damaged", d.path, d.ordinal) }

// place is one record of one life of a segment.
type place struct {
	segment    *segment
	generation uint64
	ordinal    int
}

// pending needs Ring.mu, unless the writer asks.
func (p place) pending() bool {
	return p.segment.Generation == p.generation && !p.segment.settled.has(p.ordinal)
}

// Entry is a pending chunk as its directory describes it.
type Entry struct {
	ID   ID
	Seq  uint64
	Size int
	place
	offset int64
}

// Reader reads pending chunks. It holds at most one file open.
type Reader struct {
	ring *Ring

	file    vfs.File
	fileFor place // with no ordinal

	// entries is a copy of a part of one directory, from entriesFrom on, taken in entriesEpoch.
	entries      []byte
	entriesFrom  place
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
}

func (v view) at(ordinal int) place {
	return place{segment: v.segment, generation: v.Generation, ordinal: ordinal}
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
func (rd *Reader) Next(afterSeq uint64) (Entry, bool, error) {
	for passed := afterSeq; ; {
		v, ok := rd.ring.firstPast(func(s *segment) bool { return s.LastSeq > passed })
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

// firstPast returns the first segment in the order that is past some point.
func (r *Ring) firstPast(past func(*segment) bool) (view, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := sort.Search(len(r.order), func(i int) bool { return past(r.order[i]) })
	if i == len(r.order) {
		return view{}, false
	}
	return view{segment: r.order[i], summary: r.order[i].summary, epoch: r.epoch}, true
}

// SyncedSeq returns a seq that no synced chunk is above. It may be called from any goroutine.
func (r *Ring) SyncedSeq() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open.LastSeq
}

// SeqBefore returns a seq at or below which no chunk arrived after arrivalNs.
// It looks at whole segments only. It may be called from any goroutine.
func (r *Ring) SeqBefore(arrivalNs int64) (uint64, bool) {
	v, ok := r.firstPast(func(s *segment) bool { return s.LastArrivalNs > arrivalNs })
	return v.FirstSeq - 1, ok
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
		if err != nil {
			return Entry{}, false, err
		} else if e.Seq > afterSeq {
			rd.previous = e
			return e, true, nil
		}
	}
}

// startIn returns an ordinal before which no record has a seq above afterSeq.
func (rd *Reader) startIn(v view, afterSeq uint64) int {
	if p := rd.previous; p.place == v.at(p.ordinal) {
		if p.Seq == afterSeq {
			return p.ordinal + 1
		} else if p.Seq == afterSeq+1 {
			return p.ordinal
		}
	}
	if afterSeq < v.FirstSeq {
		return 0
	}
	return sort.Search(int(v.Records), func(ordinal int) bool {
		e, err := rd.entry(v, ordinal)
		return err != nil || e.Seq > afterSeq // a hole can only make the start too early
	})
}

func (rd *Reader) entry(v view, ordinal int) (Entry, error) {
	entries, err := rd.group(v, ordinal)
	if err != nil {
		return Entry{}, err
	}
	r, at := rd.ring, v.at(ordinal)
	e, ok := r.parseEntry(entryAt(entries, ordinal%r.groupRecords), r.seedOf(v.Generation), ordinal)
	if !ok {
		return Entry{}, r.unreadable(at)
	}
	return Entry{ID: e.id, Seq: e.seq, Size: e.length, place: at, offset: e.offset}, nil
}

// group returns the directory entries of the group that holds ordinal, at least as far as that one.
func (rd *Reader) group(v view, ordinal int) ([]byte, error) {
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
		if err = rd.openFile(v.at(ordinal)); err == nil {
			vfs.ReadOrZero(rd.file, rd.entries, entryOffset(from.ordinal))
		}
	}
	if err != nil {
		rd.entries = rd.entries[:0]
	}
	return rd.entries, err
}

func (rd *Reader) openFile(at place) (err error) {
	life := place{segment: at.segment, generation: at.generation}
	if rd.file != nil && rd.fileFor == life {
		return nil
	}
	rd.Close()
	rd.file, err = rd.ring.disk.Open(ondisk.SegmentFile(at.segment.number), vfs.ReadOnly)
	if rd.fileFor = life; errors.Is(err, fs.ErrNotExist) {
		return rd.ring.unreadable(at)
	}
	return err
}

// unreadable tells damage from a record that was overwritten in good order.
func (r *Ring) unreadable(at place) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !at.pending() {
		return ErrGone
	}
	return &Damage{place: at, path: r.path(at.segment)}
}

func (rd *Reader) readMapped(e Entry, p []byte, offset int64) error {
	if err := rd.openFile(e.place); err != nil {
		return err
	}
	err := rd.file.ReadMapped(p, offset)
	if errors.Is(err, vfs.ErrFault) {
		return rd.ring.unreadable(e.place)
	}
	return err
}

func (rd *Reader) readHeader(e Entry) (recordHeader, error) {
	if err := rd.readMapped(e, rd.header[:], e.offset); err != nil {
		return recordHeader{}, err
	}
	h, ok := rd.ring.parseRecordHeader(rd.header[:], rd.ring.seedOf(e.generation), e.offset)
	if !ok || h.id != e.ID || h.Seq != e.Seq || h.length != e.Size {
		return h, rd.ring.unreadable(e.place)
	}
	return h, nil
}

// Stamp reads a chunk's stamp and not its payload.
func (rd *Reader) Stamp(e Entry) (Stamp, error) {
	h, err := rd.readHeader(e)
	return h.Stamp, err
}

// Read copies a chunk's payload into payload, which is e.Size long. It checks the copy, so nothing
// can change the bytes between the check and their use.
func (rd *Reader) Read(e Entry, payload []byte) (Stamp, error) {
	h, err := rd.readHeader(e)
	if err == nil {
		err = rd.readMapped(e, payload, e.offset+recordHeaderBytes)
	}
	if err == nil && Checksum(payload) != h.payloadSum {
		err = rd.ring.unreadable(e.place)
	}
	return h.Stamp, err
}
