// The ring in memory, and the figures that it can give without the disk.

package segment

import (
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// Ring is an open data folder.
type Ring struct {
	geometry
	machine *vfs.Machine
	disk    vfs.Disk
	log     *slog.Logger
	lock    io.Closer
	// id is in every cell, and never changes. shownID is the same until NewID is called.
	id, shownID ID
	onDamage    func(Fault)
	// groupRecords is how many neighbouring records form a group, the coarse place that the index keeps.
	groupRecords int

	ringFile vfs.File
	// state is the ring's state as it was last stored, and statePair is its place in the ring file.
	state     state
	statePair cell.Pair
	// lastSeq is the newest chunk's seq, and nextSeq the next one's. They differ by more than 1 after a crash.
	lastSeq, nextSeq uint64
	// generation is the last one that was given to a segment.
	generation uint64
	clocks     clocks

	// tail appends to the open segment.
	tail *writer
	// ownReader serves the writer's own reads.
	ownReader *Reader
	// openHeader is the open segment's header as it was written, and foundHeader room to read it back.
	openHeader, foundHeader [headerBytes]byte
	// syncing is the sync that BeginSync started, if any, and syncingTo what it covers.
	syncing   *vfs.Job
	syncingTo summary
	// cached lists the segments that were sealed last, whose pages are left in the cache.
	cached []*segment
	usage  Usage

	// mu guards what readers see: the fields below, and each segment's summary and settled.
	// Only the writer changes them, so it reads them without the lock.
	mu       sync.Mutex
	segments []*segment
	// order holds, oldest first, the segments that have a pending record, and the open one.
	order []*segment
	open  *segment
	// openDirectory is the open segment's directory, which is not on disk yet.
	openDirectory []byte
	// epoch rises when records move or a directory changes, which voids what readers remember.
	epoch uint64
}

type segment struct {
	number int
	summary
	// settled has a bit set for each record that is no longer pending.
	settled bitmap

	// pending and pendingBytes count the other records. They and all further fields are the writer's alone.
	pending      int
	pendingBytes int64
	checkpoint   cell.Pair
	// dirty means that the checkpoint on disk is behind. A dirty segment is not reused.
	dirty bool
	// staleInIndex means that records were settled in bulk, so that the caller's index still has their
	// ids. TakeVacated reports the segment once it is free.
	staleInIndex bool
	// mergeRetryMs is the running time before which no merge reads the segment, because one could not.
	// mergePauseMs is how long that last pause was.
	mergeRetryMs, mergePauseMs int64
}

// Usage is how full a ring is. A segment is used while it holds a pending chunk.
type Usage struct {
	Segments, UsedSegments      int
	SegmentBytes                int64
	PendingChunks, PendingBytes int64
	// SlackBytes is the room left in the open segment, if that counts as used.
	SlackBytes int64
	// LastSeq is the seq of the newest chunk ever synced.
	LastSeq uint64
}

// Usage counts appended chunks as pending whether or not they are synced yet.
func (r *Ring) Usage() Usage {
	usage := r.usage
	if r.open.pending > 0 {
		usage.SlackBytes = r.segmentBytes - int64(r.tail.End)
	}
	return usage
}

// UsedSegments is Usage().UsedSegments, cheap enough to ask after each append.
func (r *Ring) UsedSegments() int { return r.usage.UsedSegments }

// ID is the random id that the ring was made with, which all of its files carry.
func (r *Ring) ID() ID { return r.id }

// ShownID is the id by which others know the ring. It is ID until NewID is called.
func (r *Ring) ShownID() ID { return r.shownID }

// NewID gives the ring a new ShownID, durably. Only the state holds it, so a crash leaves the old
// id or the new one, and no other file has to change.
func (r *Ring) NewID() error {
	if _, err := io.ReadFull(r.machine.Entropy, r.shownID[:]); err != nil {
		return err
	}
	return r.storeStateTwice()
}

// Secret is a random number that stays with the ring and is never sent, for seeding hashes.
func (r *Ring) Secret() uint64 { return uint64(seedOf(r.state.Salt, 0)) }

// RecordsPerSegment is the most chunks that one segment holds.
func (r *Ring) RecordsPerSegment() int { return r.recordsMax }

// FillsByCount reports whether the used segments are at least half full by count, with chunks
// that would need less than half of their room.
func (r *Ring) FillsByCount() bool {
	u := r.usage
	return 2*u.PendingChunks > int64(u.UsedSegments*r.recordsMax) &&
		2*(u.PendingBytes/u.PendingChunks+recordHeaderBytes+entryBytes) < min(r.smallestChunkBytes, r.segmentBytes/int64(r.recordsMax))
}

// Groups is how many groups the ring has. They are numbered from 0.
func (r *Ring) Groups() int { return len(r.segments) * r.groupsPerSegment() }

func (r *Ring) groupsPerSegment() int { return (r.recordsMax + r.groupRecords - 1) / r.groupRecords }

func (r *Ring) groupOf(s *segment, ordinal int) uint32 {
	return uint32(s.number*r.groupsPerSegment() + ordinal/r.groupRecords)
}

// groupRecordsFor sizes the groups. Smaller ones make a lookup read less of a directory, but there are
// more of them, and their numbers leave the index fewer bits for telling ids apart.
func groupRecordsFor(records int) int {
	group := 64
	for records/group > 1<<16 && group < 1024 {
		group *= 2
	}
	return group
}

func (r *Ring) seedOf(generation uint64) seed { return seedOf(r.state.Salt, generation) }

func (r *Ring) path(s *segment) string { return r.disk.Path(cell.SegmentFile(s.number)) }

// account changes a segment's pending figures, and the ring's with them.
func (r *Ring) account(s *segment, chunks int, bytes int64) {
	r.usage.UsedSegments += min(s.pending+chunks, 1) - min(s.pending, 1)
	r.usage.PendingChunks += int64(chunks)
	r.usage.PendingBytes += bytes
	s.pending += chunks
	s.pendingBytes += bytes
}

// retire takes a segment out of the order if it has become free. The caller holds mu.
func (r *Ring) retire(s *segment) {
	if s.pending == 0 && s != r.open {
		if i := slices.Index(r.order, s); i >= 0 {
			r.order = slices.Delete(r.order, i, i+1)
		}
	}
}

// Abandon closes the files and writes nothing, as a crash would.
func (r *Ring) Abandon() error {
	var errs []error
	if r.syncing != nil {
		<-r.syncing.Done
	}
	if r.tail != nil {
		errs = append(errs, r.tail.close())
	}
	if r.ownReader != nil {
		r.ownReader.Close()
	}
	if r.ringFile != nil {
		errs = append(errs, r.ringFile.Close())
	}
	return errors.Join(append(errs, r.lock.Close())...)
}
