// Mending a damaged segment: one scan finds all that it has lost, and the rest stays in service.

package segment

import (
	"errors"

	"slimhub/internal/vfs"
)

// Salvage settles the damaged records of the segment where a reader met one, rewrites its
// directory, and returns what was lost. That may be nothing, or more than the one.
func (r *Ring) Salvage(d *Damage) (Loss, error) {
	if !d.pending() {
		return Loss{}, nil
	}
	directory := make([]byte, r.recordsMax*entryBytes)
	if d.segment != r.open {
		if err := r.readDirectory(d.segment, directory); err != nil {
			return Loss{}, err
		}
		return r.salvage(d.segment, directory)
	}
	if err := r.Sync(); err != nil {
		return Loss{}, err
	}
	// The file may have been removed or replaced under the writer, whose appends would then be lost.
	file, err := r.openToWrite(r.open)
	if err != nil {
		return Loss{}, err
	}
	if err := r.tail.resume(file, r.tail.seed, r.tail.summary); err != nil {
		return Loss{}, err
	}
	copy(directory, r.openDirectory)
	return r.salvage(r.open, directory)
}

// salvage takes what is left of a synced segment's directory, and leaves the mended one there.
func (r *Ring) salvage(s *segment, directory []byte) (Loss, error) {
	file, err := r.openToWrite(s)
	if err != nil {
		return Loss{}, err
	}
	found := r.scan(file, r.seedOf(s.Generation), s.summary, s.settled, false, directory)
	if err := errors.Join(r.writeMended(file, s, directory), file.Close()); err != nil {
		return Loss{}, err
	}
	if found.wrongEntries > 0 {
		r.log.Warn("rebuilt a damaged directory from its records", "file", r.path(s), "entries", found.wrongEntries)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s == r.open {
		copy(r.openDirectory, directory)
	}
	r.adopt(s, found)
	return found.loss(), nil
}

func (r *Ring) writeMended(file vfs.File, s *segment, directory []byte) error {
	if s != r.open {
		if _, err := file.WriteAt(directory[:s.Records*entryBytes], directoryOffset); err != nil {
			return err
		}
	}
	return r.writeHeader(file, s, s.summary, s != r.open)
}

// adopt makes a segment what a scan found it to be. The caller holds mu.
func (r *Ring) adopt(s *segment, found findings) {
	for _, c := range found.lost {
		s.settled.set(c.ordinal)
	}
	for _, ordinal := range found.torn {
		s.settled.set(ordinal)
	}
	if loss := found.loss(); loss.Count > 0 {
		s.unlisted = true
		r.log.Error("damaged chunks will not be delivered", "file", r.path(s), "offset", found.lost[0].offset,
			"chunks", loss.Count, "first_seq", loss.FirstSeq, "last_seq", loss.LastSeq)
	}
	s.summary, s.dirty = found.summary, true
	r.account(s, s.settled.clearBelow(int(s.Records))-s.pending, found.pendingBytes-s.pendingBytes)
	r.retire(s)
	r.epoch++
}
