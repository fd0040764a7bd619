// The writer's side of the index: resolving a group to a record, and listing the ids of each group.

package segment

import (
	"errors"
	"io/fs"
	"slices"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// viewOf is the writer's view, which includes records that are not synced yet.
func (r *Ring) viewOf(s *segment) view {
	if s == r.open {
		return view{segment: s, summary: r.tail.summary, epoch: r.epoch, open: true}
	}
	return view{segment: s, summary: s.summary, epoch: r.epoch}
}

// Find compares whole ids, and returns the group's pending chunk that has this one.
// The writer can read a chunk that is not Synced, but must not settle it.
func (r *Ring) Find(group uint32, id ID) (Entry, bool, error) {
	v := r.viewOf(r.segments[int(group)/r.groupsPerSegment()])
	from := int(group) % r.groupsPerSegment() * r.groupRecords
	to := min(from+r.groupRecords, int(v.Records))
	first := v.segment.settled.nextClear(from, to)
	if first >= to {
		return Entry{}, false, nil
	}
	entries, err := r.ownReader.groupEntries(v, to-1)
	if errors.Is(err, ErrGone) {
		err = r.damagedOrGone(v.at(first))
	}
	if err != nil {
		return Entry{}, false, err
	}
	for ordinal := first; ordinal < to; ordinal++ {
		if ID(entryAt(entries, ordinal-from)) == id && !v.segment.settled.has(ordinal) {
			e, err := r.ownReader.entry(v, ordinal)
			if err == nil && !r.Synced(e) {
				err = r.tail.flush()
			}
			return e, err == nil, err
		}
	}
	return Entry{}, false, nil
}

// Synced reports whether a chunk that Find returned is durable.
func (r *Ring) Synced(e Entry) bool { return e.ordinal < int(e.segment.Records) }

// Group is the group that holds a chunk.
func (r *Ring) Group(e Entry) uint32 { return r.groupOf(e.segment, e.ordinal) }

// Bounds describes a chunk whose record cannot be read, by what is known of its segment: its loss, and
// a running time that it did not come after.
func (r *Ring) Bounds(e Entry) (loss Loss, newestRunningMs int64) {
	v := r.viewOf(e.segment)
	return Loss{Count: 1, FirstSeq: e.Seq, LastSeq: e.Seq, FirstArrivalNs: v.FirstArrivalNs, LastArrivalNs: v.LastArrivalNs}, v.LastRunningMs
}

func (rd *Reader) stampAt(s *segment, ordinal int) (Stamp, error) {
	e, err := rd.entry(rd.ring.viewOf(s), ordinal)
	if err != nil {
		return Stamp{}, err
	}
	return rd.Stamp(e)
}

// Load lists the pending ids of every group, from the directories alone, and returns what damaged
// segments have lost. Call it once, right after Open.
func (r *Ring) Load(list func(ids []ID, group uint32)) (losses []Loss, err error) {
	directory := make([]byte, r.recordsMax*entryBytes)
	for _, s := range slices.Clone(r.order) {
		if s == r.open {
			r.listGroups(s, r.openDirectory, list)
			continue
		}
		if err := s.readDirectory(r.disk, directory); err != nil {
			return nil, err
		}
		if bytes, sound := r.pendingBytesIn(s, r.seedOf(s.Generation), directory); sound {
			r.account(s, 0, bytes-s.pendingBytes)
		} else {
			loss, err := r.salvage(s, directory)
			if err != nil {
				return nil, err
			}
			losses = append(losses, loss)
		}
		r.listGroups(s, directory, list)
	}
	return losses, nil
}

// readDirectory gives zeros for a missing file.
func (s *segment) readDirectory(disk vfs.Disk, directory []byte) error {
	file, err := vfs.OpenToRead(disk, cell.SegmentFile(s.number))
	if errors.Is(err, fs.ErrNotExist) {
		clear(directory)
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(vfs.ReadPadded(file, directory[:s.Records*entryBytes], directoryOffset), file.Close())
}

// pendingBytesIn is false if the entry of any pending record is not sound.
func (g geometry) pendingBytesIn(s *segment, seed seed, directory []byte) (bytes int64, sound bool) {
	for ordinal := range int(s.Records) {
		if !s.settled.has(ordinal) {
			e, ok := g.parseEntry(entryAt(directory, ordinal), seed, ordinal)
			if !ok {
				return 0, false
			}
			bytes += int64(e.length)
		}
	}
	return bytes, true
}

func (r *Ring) listGroups(s *segment, directory []byte, list func([]ID, uint32)) {
	ids := make([]ID, 0, r.groupRecords)
	for from := 0; from < int(s.Records); from += r.groupRecords {
		ids = ids[:0]
		for ordinal := from; ordinal < min(from+r.groupRecords, int(s.Records)); ordinal++ {
			if !s.settled.has(ordinal) {
				ids = append(ids, ID(entryAt(directory, ordinal)))
			}
		}
		list(ids, r.groupOf(s, from))
	}
}
