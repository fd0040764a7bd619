// Appending to the open segment, syncing it, and moving on to the next.

package segment

import (
	"errors"

	"github.com/cespare/xxhash/v2"

	"slimhub/internal/ondisk"
	"slimhub/internal/vfs"
)

var errNoSpare = errors.New("segment: no free segment has durable marks; Flush first, and keep one free")

// Fits reports whether the open segment has room for a payload. If not, Roll makes it.
func (r *Ring) Fits(payloadBytes int) bool { return r.tail.fits(payloadBytes) }

// Append adds a chunk that Fits, and returns its stamp and group. It is durable, and readers see
// it, after Sync. It allocates nothing.
func (r *Ring) Append(id ID, payload []byte) (Stamp, uint32, error) {
	if r.nextSeq >= r.state.SeqCeiling {
		if err := r.reserveSeqs(); err != nil {
			return Stamp{}, 0, err
		}
	}
	r.last.Seq, r.last.ArrivalNs = r.nextSeq, r.arrivalFloor
	r.nextSeq++
	group := r.groupOf(r.open, int(r.tail.Records))
	r.account(r.open, 1, int64(len(payload)))
	err := r.tail.add(recordHeader{id: id, Stamp: r.last, length: len(payload), payloadSum: xxhash.Sum64(payload)}, payload)
	return r.last, group, err
}

// Sync makes every appended chunk durable. It does nothing if they all are.
func (r *Ring) Sync() error {
	if r.tail.Records == r.open.Records {
		return nil
	}
	if err := r.tail.flush(); err != nil {
		return err
	}
	if err := r.tail.file.Sync(); err != nil {
		return err
	}
	r.publishTail()
	return nil
}

func (r *Ring) publishTail() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open.summary, r.open.dirty = r.tail.summary, true
}

// spare returns the next free segment in ring order, or nil.
func (r *Ring) spare() *segment {
	start := 0
	if r.open != nil {
		start = r.open.number + 1
	}
	for i := range r.segments {
		if s := r.segments[(start+i)%len(r.segments)]; s.pending == 0 && s != r.open {
			return s
		}
	}
	return nil
}

// SpareNeedsFlush reports whether the segment that Roll would overwrite is not yet known to be
// free on disk.
func (r *Ring) SpareNeedsFlush() bool {
	s := r.spare()
	return s != nil && s.dirty
}

// Roll seals the open segment, which syncs it, and opens the next free one.
func (r *Ring) Roll() error {
	next := r.spare()
	if next == nil || next.dirty {
		return errNoSpare
	}
	if err := r.tail.finish(); err != nil {
		return err
	}
	// One sync serves records, directory and header: until a newer segment exists, recovery scans
	// this one whatever its header says.
	if err := r.writeHeader(r.tail.file, r.open, r.tail.summary, true); err != nil {
		return err
	}
	r.publishTail()
	return r.openAnew(next)
}

// openAnew starts a new life of a free segment. Its header is synced before any record is written,
// so that no crash leaves new records under the old generation.
func (r *Ring) openAnew(s *segment) error {
	fresh := r.newLife(r.nextSeq)
	file, err := r.openToWrite(s)
	if err != nil {
		return err
	}
	if err := r.tail.resume(file, r.seedOf(fresh.Generation), fresh); err != nil {
		return err
	}
	if err := r.writeHeader(file, s, fresh, false); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	sealed := r.open
	r.begin(s, fresh)
	r.open, r.order = s, append(r.order, s)
	if sealed != nil {
		r.retire(sealed)
	}
	return nil
}

// newLife describes an empty segment. It carries the last times on, for recovery to find.
func (r *Ring) newLife(firstSeq uint64) summary {
	r.generation++
	return summary{
		Generation: r.generation, FirstSeq: firstSeq, LastSeq: firstSeq - 1, End: uint32(r.dataOffset),
		FirstArrivalNs: r.last.ArrivalNs, LastArrivalNs: r.last.ArrivalNs, LastRunningMs: r.last.RunningMs,
	}
}

// begin shows readers a segment's new life. The caller holds mu.
func (r *Ring) begin(s *segment, life summary) {
	s.summary, s.dirty = life, true
	clear(s.settled)
	r.epoch++
}

// openToWrite makes the file whole again if it has gone missing or was cut short.
func (r *Ring) openToWrite(s *segment) (vfs.File, error) {
	file, err := r.disk.Open(ondisk.SegmentFile(s.number), vfs.Create)
	if err != nil {
		return nil, err
	}
	size, err := file.Size()
	if err == nil && size < r.segmentBytes {
		if err = file.Allocate(r.segmentBytes); err == nil {
			err = r.disk.SyncDir()
		}
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// writeHeader writes both copies of a segment's header, and syncs the file.
func (r *Ring) writeHeader(file vfs.File, s *segment, life summary, sealed bool) error {
	h := header{identity: r.state.identity, Number: uint32(s.number), Sealed: sealed, summary: life}
	return vfs.WriteSync(file, h.encode(r.id), 0)
}
