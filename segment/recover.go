// Recovery: acting on the inventory until all that is kept is really on the disk.
// Every step can be cut short and run again.

package segment

import (
	"errors"
	"sort"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

func (r *Ring) recover(o Options) (losses []Loss, err error) {
	inv, err := inventoryOrCreate(o)
	if err != nil {
		return nil, err
	}
	segments, problem := o.forRing(inv.geometry, len(inv.segments))
	if problem != nil {
		return nil, problem
	}
	r.tail, err = newWriter(inv.geometry)
	if err != nil {
		return nil, err
	}
	r.adoptInventory(inv)
	r.ringFile, err = r.disk.Open(cell.RingFile, vfs.Create)
	if err != nil {
		return nil, err
	}
	// This also syncs the folder, whose last sync may have failed or never have been made.
	if err := removeAll(r.disk, inv.leftovers); err != nil {
		return nil, err
	}
	if err := r.grow(o, segments); err != nil {
		return nil, err
	}
	r.usage.Segments, r.groupRecords = segments, groupRecordsFor(segments*r.recordsMax)
	if err := r.rewriteRingFile(inv); err != nil {
		return nil, err
	}
	for _, s := range inv.segments {
		loss, err := r.recoverSegment(inv, s)
		if err != nil {
			return nil, err
		} else if loss.Count > 0 {
			losses = append(losses, loss)
		}
	}
	return losses, r.resumeCounters(inv)
}

func (r *Ring) adoptInventory(inv *inventory) {
	r.shownID = inv.shownID
	r.geometry, r.id, r.state, r.statePair = inv.geometry, inv.id, inv.state, inv.statePair
	r.usage.SegmentBytes = r.segmentBytes
	r.ownReader, r.openDirectory = r.NewReader(), r.tail.directory
	for _, s := range inv.segments {
		r.segments = append(r.segments, s.segment)
		r.account(s.segment, s.settled.clearBelow(int(s.Records)), 0)
	}
	if inv.newest != nil {
		r.open = inv.newest.segment
	}
}

// rewriteRingFile writes back the cells that recovery chose, so that a second crash finds the same.
func (r *Ring) rewriteRingFile(inv *inventory) error {
	if err := r.ringFile.Allocate(r.ringFileBytes(len(r.segments))); err != nil {
		return err
	}
	if !inv.stateFound {
		r.log.Warn("the ring file is missing or damaged: rebuilding it from the segments, so confirmed chunks may be delivered again", "file", r.disk.Path(cell.RingFile))
	} else if inv.state.Clean {
		damaged := r.statePair.Damaged
		for _, s := range r.segments {
			damaged += s.checkpoint.Damaged
		}
		if damaged > 0 {
			r.log.Warn("damaged cells in the ring file: using their second copies", "file", r.disk.Path(cell.RingFile), "cells", damaged)
		}
	}
	if err := r.statePair.Rewrite(r.ringFile); err != nil {
		return err
	}
	if !inv.state.Clean { // a clean state is written only after the checkpoints are synced
		for _, s := range r.segments {
			if err := s.checkpoint.Rewrite(r.ringFile); err != nil {
				return err
			}
		}
	}
	return r.ringFile.Sync()
}

// recoverSegment touches a segment only if it was open, is damaged, or has a header that may not
// have reached the disk: a checkpoint is written only after the header of its generation is synced.
func (r *Ring) recoverSegment(inv *inventory, s *foundSegment) (Loss, error) {
	whole := s.fileBytes >= r.segmentBytes
	if !whole {
		r.log.Error("a segment is missing or cut short: allocating it again", "file", r.path(s.segment), "found_bytes", max(s.fileBytes, 0))
	} else if s.header.copies < 2 {
		r.log.Warn("a segment's header is damaged: writing it again", "file", r.path(s.segment), "sound_copies", s.header.copies)
	}
	scan := inv.needsScan(s) || (!whole && s.pending > 0)
	if !scan && whole && s.header.agree && s.headerCurrent() && (s.checkpointCurrent || s.Generation == 0) {
		return Loss{}, nil
	}
	file, err := r.openToWrite(s.segment)
	if err != nil {
		return Loss{}, err
	}
	if !scan {
		s.dirty = true
		return Loss{}, errors.Join(r.writeHeader(file, s.segment, s.summary, s.Generation > 0), file.Close())
	}
	found, err := r.rescan(file, s.segment, inv.needsScan(s))
	if err != nil || s.segment != r.open {
		return found.loss(), errors.Join(err, file.Close())
	}
	return found.loss(), r.tail.resume(file, r.seedOf(s.Generation), s.summary)
}

// rescan keeps every sound record, and makes the segment on disk say the same.
func (r *Ring) rescan(file vfs.File, s *segment, toEnd bool) (findings, error) {
	file.Uncache() // see vfs.PastCache. Nothing is mapped yet, so this will do.
	directory := r.openDirectory
	if s != r.open {
		directory = make([]byte, len(directory))
		if err := vfs.ReadPadded(file, directory, directoryOffset); err != nil {
			return findings{}, err
		}
	} else {
		file.Prefetch(0, 0)
	}
	syncedEnd := int64(s.End)
	found, err := r.scan(file, r.seedOf(s.Generation), s.summary, s.settled, toEnd, directory)
	if err != nil {
		return findings{}, err
	}
	if len(found.torn) > 0 || found.tornEnd > int64(found.End) {
		r.log.Warn("dropped a torn write from past the synced point", "file", r.path(s), "synced_offset", syncedEnd)
	}
	if err := r.rewriteTail(file, syncedEnd, int64(found.End), found.tornEnd); err != nil {
		return found, err
	}
	r.reportDamage(s, found)
	r.adoptFindings(s, found)
	return found, r.writeRepaired(file, s, directory)
}

// rewriteTail writes the kept records from past the synced point again, because a failed sync
// leaves pages readable that the disk never got. It then erases the torn records after them, which later
// appends under the same seed could otherwise complete.
func (r *Ring) rewriteTail(file vfs.File, syncedEnd, end, tornEnd int64) error {
	buffer := make([]byte, r.bufferBytes())
	for offset, limit := syncedEnd, max(end, tornEnd); offset < limit; offset += int64(len(buffer)) {
		part := buffer[:min(int64(len(buffer)), limit-offset)]
		if err := vfs.ReadPadded(file, part, offset); err != nil {
			return err
		}
		clear(part[min(max(end-offset, 0), int64(len(part))):])
		if _, err := file.WriteAt(part, offset); err != nil {
			return err
		}
	}
	return nil
}

// resumeCounters goes on above every seq, generation and time that any file shows, stores that,
// and leaves a segment open.
func (r *Ring) resumeCounters(inv *inventory) error {
	last := r.state.Last
	r.nextSeq = max(r.state.SeqCeiling, 1)
	for _, s := range r.segments {
		if s.Generation == 0 {
			continue
		}
		if s.Records > 0 {
			last.Seq = max(last.Seq, s.LastSeq)
		}
		last.ArrivalNs, last.RunningMs = max(last.ArrivalNs, s.LastArrivalNs), max(last.RunningMs, s.LastRunningMs)
		r.state.Starts = max(r.state.Starts, uint32(s.Generation>>32))
		if s.LastSeq >= r.nextSeq { // the state is stale, and so is its ceiling
			r.nextSeq = s.LastSeq + 1 + r.seqRange()
		}
		if s.pending > 0 && s != r.open {
			r.order = append(r.order, s)
		}
	}
	sort.Slice(r.order, func(i, j int) bool { return r.order[i].FirstSeq < r.order[j].FirstSeq })
	r.lastSeq, r.usage.LastSeq = last.Seq, last.Seq
	lastNs := last.ArrivalNs
	if inv.newest != nil {
		lastNs = inv.newest.LastArrivalNs
	}
	r.clocks.start(last.RunningMs, lastNs, last.ArrivalNs)
	r.state.Starts++
	r.state.Segments, r.state.Clean = uint32(len(r.segments)), false
	r.generation = uint64(r.state.Starts) << 32
	if err := r.reserveSeqs(); err != nil {
		return err
	}
	if inv.newest != nil {
		r.order = append(r.order, r.open)
		return nil
	}
	first := r.spare()
	file, err := r.openToWrite(first)
	if err != nil {
		return err
	}
	return r.openAnew(first, file)
}
