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
	// cachedBytes is how much of the newest sealed segments stays in the page cache: four default windows.
	cachedBytes = 32 << 20
	// smallSyncBytes is the most for which a sync's time is mostly waiting, and not transfer.
	smallSyncBytes = 32 << 10
)

var errNoSpare = errors.New("segment: no free segment has a durable checkpoint; Flush first, and keep one free")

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
	stamp := r.clocks.stamp(r.nextSeq)
	r.lastSeq = r.nextSeq
	r.nextSeq++
	group := r.groupOf(r.open, int(r.tail.Records))
	r.account(r.open, 1, int64(len(payload)))
	err := r.tail.add(recordHeader{id: id, Stamp: stamp, length: len(payload), payloadSum: checksum}, payload)
	return stamp, group, err
}

// Sync makes every appended chunk durable, and then checks that the next start would find them.
// If they are all durable already, it only checks.
func (r *Ring) Sync() error {
	if err := r.EndSync(); err != nil {
		return err
	}
	if r.tail.Records == r.open.Records {
		return r.checkFindable()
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
	return r.publish(r.tail.summary)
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
	r.syncing = nil
	if job == nil {
		return nil
	}
	if err := job.Wait(); err != nil {
		return err
	}
	return r.publish(r.syncingTo)
}

// publish shows readers the open segment as far as it is synced. Every sync of appended records
// ends here, so none counts unless the next start would find it.
func (r *Ring) publish(synced summary) error {
	if err := r.checkFindable(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open.summary, r.open.dirty = synced, true
	r.usage.LastSeq = synced.LastSeq
	return nil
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

// Roll seals the open segment, which syncs it, and opens the next free one. If the process is short
// of descriptors, the error is a [vfs.ReadError] and nothing has changed.
func (r *Ring) Roll() error {
	next := r.spare()
	if next == nil || next.dirty {
		return errNoSpare
	}
	file, err := r.reopenToWrite(next)
	if err != nil {
		return err
	}
	if err := r.seal(); err != nil {
		return errors.Join(err, file.Close())
	}
	r.limitCache()
	return r.openAnew(next, file)
}

func (r *Ring) seal() error {
	if err := r.EndSync(); err != nil {
		return err
	}
	if err := r.checkFindable(); err != nil { // while the header can still tell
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
	return r.publish(r.tail.summary)
}

// limitCache gives back the pages of segments that a live consumer has passed. A backlog is read
// once, much later, and would meanwhile push other programs out of the cache.
func (r *Ring) limitCache() {
	r.cached = append(r.cached, r.open)
	if int64(len(r.cached)-1)*r.segmentBytes < cachedBytes {
		return
	}
	_ = vfs.With(r.disk, cell.SegmentFile(r.cached[0].number), vfs.ReadOnly, func(file vfs.File) error {
		file.Uncache() // only a hint
		return nil
	})
	r.cached = slices.Delete(r.cached, 0, 1)
}

// openAnew starts a new generation of a free segment, and takes over its file. The header is synced
// before any record is written, so that no crash leaves new records under the old generation.
func (r *Ring) openAnew(s *segment, file vfs.File) error {
	fresh := r.newGeneration(r.nextSeq)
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

// newGeneration describes an empty segment. It carries the last times on, for recovery to find.
func (r *Ring) newGeneration(firstSeq uint64) summary {
	r.generation++
	return summary{
		Generation: r.generation, FirstSeq: firstSeq, LastSeq: firstSeq - 1, End: uint32(r.dataOffset),
		FirstArrivalNs: r.clocks.lastNs, LastArrivalNs: r.clocks.lastNs, LastRunningMs: r.clocks.runningMs(),
	}
}

// begin shows readers a segment's new generation. The caller holds mu.
func (r *Ring) begin(s *segment, fresh summary) {
	s.summary, s.dirty = fresh, true
	s.mergeRetryMs, s.mergePauseMs = 0, 0
	clear(s.settled)
	r.epoch++
}

// writeHeader writes both copies of a segment's header, and syncs the file.
func (r *Ring) writeHeader(file vfs.File, s *segment, contents summary, sealed bool) error {
	raw := header{identity: r.state.identity, Number: uint32(s.number), Sealed: sealed, summary: contents}.encode(r.id)
	if s == r.open || file == r.tail.file {
		r.openHeader = [headerBytes]byte(raw)
	}
	return vfs.WriteSync(file, raw, 0)
}
