// Appending to the open segment, syncing it, and moving on to the next.

package segment

import (
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

const (
	// cachedBytes of sealed segments, at least, stay in the page cache: four default delivery windows.
	cachedBytes = 32 << 20
	// smallSyncBytes is the most for which a sync's time is mostly waiting, and not transfer.
	smallSyncBytes = 32 << 10
)

var errNoSpare = errors.New("segment: no free segment has durable marks; Flush first, and keep one free")

// Fits reports whether the open segment has room for a payload. If not, Roll makes it.
func (r *Ring) Fits(payloadBytes int) bool { return r.tail.fits(payloadBytes) }

// Checksum is what Append wants to know of a payload. Any goroutine can work it out beforehand.
func Checksum(payload []byte) uint64 { return xxhash.Sum64(payload) }

// Append adds a chunk that Fits, and returns its stamp and group. It is durable, and readers see
// it, after Sync. It allocates nothing.
func (r *Ring) Append(id ID, payload []byte, checksum uint64) (Stamp, uint32, error) {
	if r.nextSeq >= r.state.SeqCeiling {
		if err := r.reserveSeqs(); err != nil {
			return Stamp{}, 0, err
		}
	}
	r.last.Seq, r.last.ArrivalNs = r.nextSeq, r.arrivalFloor
	r.nextSeq++
	group := r.groupOf(r.open, int(r.tail.Records))
	r.account(r.open, 1, int64(len(payload)))
	err := r.tail.add(recordHeader{id: id, Stamp: r.last, length: len(payload), payloadSum: checksum}, payload)
	return r.last, group, err
}

// Sync makes every appended chunk durable. It does nothing if they all are.
func (r *Ring) Sync() error {
	if err := r.EndSync(); err != nil || r.tail.Records == r.open.Records {
		return err
	}
	flush := r.tail.flush
	if r.tail.End-r.open.End <= smallSyncBytes {
		flush = r.tail.flushAhead
	}
	if err := flush(); err != nil {
		return err
	}
	if err := r.tail.file.Sync(); err != nil {
		return err
	}
	r.publish(r.tail.summary)
	return nil
}

// BeginSync starts to make durable what has been appended so far, and lets appending go on. The
// channel is closed when EndSync would not wait. Only one sync of the open segment runs at a time:
// Linux reports a failed write to just one of them.
func (r *Ring) BeginSync() (done <-chan struct{}, err error) {
	if err := r.EndSync(); err != nil {
		return nil, err
	}
	if err := r.tail.flush(); err != nil {
		return nil, err
	}
	r.syncing, r.syncingTo = r.machine.Start(r.tail.file.Sync), r.tail.summary
	return r.syncing.Done, nil
}

// EndSync waits for the sync that BeginSync started, if nothing else has yet.
func (r *Ring) EndSync() error {
	job := r.syncing
	if r.syncing = nil; job == nil {
		return nil
	}
	if err := job.Wait(); err != nil {
		return err
	}
	r.publish(r.syncingTo)
	return nil
}

// publish shows readers the open segment as far as it is synced.
func (r *Ring) publish(synced summary) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open.summary, r.open.dirty = synced, true
	r.usage.LastSeq = synced.LastSeq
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
	if err := r.EndSync(); err != nil {
		return err
	}
	if err := r.tail.finish(); err != nil {
		return err
	}
	// One sync serves records, directory and header: until a newer segment exists, recovery scans
	// this one whatever its header says.
	if err := r.writeHeader(r.tail.file, r.open, r.tail.summary, true); err != nil {
		return err
	}
	r.publish(r.tail.summary)
	r.limitCache()
	return r.openAnew(next)
}

// limitCache gives back the pages of segments that a live consumer has passed. A backlog is read
// once, much later, and would meanwhile push other programs out of the cache.
func (r *Ring) limitCache() {
	if r.cached = append(r.cached, r.open); int64(len(r.cached)-1)*r.segmentBytes < cachedBytes {
		return
	}
	_ = vfs.With(r.disk, cell.SegmentFile(r.cached[0].number), vfs.ReadOnly, func(file vfs.File) error {
		file.Uncache() // only a hint
		return nil
	})
	r.cached = slices.Delete(r.cached, 0, 1)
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
	r.tail.touchedTo = int64(s.End)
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
	file, err := r.disk.Open(cell.SegmentFile(s.number), vfs.Create)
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
