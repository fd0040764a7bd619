// Repairing a damaged segment: one scan finds all that it has lost, and the rest stays in service.

package segment

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// Salvage settles the damaged records of the segment where a reader met one, rewrites its
// directory, and returns what was lost. That may be nothing, or more than the one. If the error is a
// [vfs.ReadError], nothing was settled.
func (r *Ring) Salvage(d *Damage) (Loss, error) {
	if !d.pending() {
		return Loss{}, nil
	}
	loss, err := r.salvageInUse(d.segment)
	if vfs.Unreadable(err) {
		r.pauseMerging(d.segment) // a merge would only meet the same damage
	}
	return loss, err
}

func (r *Ring) salvageInUse(s *segment) (Loss, error) {
	directory := make([]byte, r.recordsMax*entryBytes)
	if s != r.open {
		if err := s.readDirectory(r.disk, directory); err != nil {
			return Loss{}, err
		}
		return r.salvage(s, directory)
	}
	if err := r.Sync(); err != nil {
		return Loss{}, err
	}
	// The writer keeps a copy of the last block. It must not write a lost record back from there.
	file, err := r.reopenToWrite(r.open)
	if err != nil {
		return Loss{}, err
	}
	if err := r.tail.resume(file, r.tail.seed, r.tail.summary); err != nil {
		return Loss{}, err
	}
	copy(directory, r.openDirectory)
	return r.salvage(r.open, directory)
}

// salvage takes what is left of a synced segment's directory, and leaves the repaired one there.
func (r *Ring) salvage(s *segment, directory []byte) (Loss, error) {
	file, err := r.reopenToWrite(s)
	if err != nil {
		return Loss{}, err
	}
	found, err := r.scan(vfs.PastCache(file), r.seedOf(s.Generation), s.summary, s.settled, false, directory)
	if err != nil {
		return Loss{}, errors.Join(err, file.Close())
	}
	if err := errors.Join(r.writeRepaired(file, s, directory), file.Close()); err != nil {
		return Loss{}, err
	}
	if found.wrongEntries > 0 {
		r.log.Warn("rebuilt a damaged directory from its records", "file", r.path(s), "entries", found.wrongEntries)
	}
	r.reportDamage(s, found)
	r.mu.Lock()
	defer r.mu.Unlock()
	if s == r.open {
		copy(r.openDirectory, directory)
	}
	r.adoptFindings(s, found)
	return found.loss(), nil
}

func (r *Ring) writeRepaired(file vfs.File, s *segment, directory []byte) error {
	if s != r.open {
		if _, err := file.WriteAt(directory[:s.Records*entryBytes], directoryOffset); err != nil {
			return err
		}
	}
	return r.writeHeader(file, s, s.summary, s != r.open)
}

// idsPerLine keeps the ids of a whole lost segment to a few hundred lines of the log.
const idsPerLine = 64

// reportDamage names the damaged chunks in the log, and to the caller of Open.
func (r *Ring) reportDamage(s *segment, found findings) {
	for part := range slices.Chunk(found.lost, idsPerLine) {
		var ids []string
		for _, d := range part {
			if d.idKnown {
				ids = append(ids, hex.EncodeToString(d.id[:]))
			}
			if r.onDamage != nil {
				r.onDamage(d.fault(cell.SegmentFile(s.number)))
			}
		}
		loss := findings{lost: part}.loss()
		r.log.Error("damaged chunks will not be delivered", "file", r.path(s), "offset", part[0].offset,
			"chunks", loss.Count, "first_seq", loss.FirstSeq, "last_seq", loss.LastSeq, "ids", strings.Join(ids, ","))
	}
}

// adoptFindings makes a segment what a scan found it to be. The caller holds mu.
func (r *Ring) adoptFindings(s *segment, found findings) {
	for _, c := range found.lost {
		s.settled.set(c.ordinal)
	}
	for _, ordinal := range found.torn {
		s.settled.set(ordinal)
	}
	s.staleInIndex = s.staleInIndex || len(found.lost) > 0
	s.summary, s.dirty = found.summary, true
	r.account(s, s.settled.clearBelow(int(s.Records))-s.pending, found.pendingBytes-s.pendingBytes)
	r.retire(s)
	r.epoch++
}
