// Merging neighbouring sparse segments into a spare one, so that a few chunks that are never
// confirmed do not keep the ring full.

package segment

import (
	"errors"
	"slices"

	"slimhub/internal/vfs"
)

// mergePauseMsMin and mergePauseMsMax bound how long merges leave out a segment that one could not
// read. The pause doubles each time.
const (
	mergePauseMsMin = 500
	mergePauseMsMax = 64_000
)

// roomNeeded bounds what a segment's pending records take elsewhere.
func (s *segment) roomNeeded() int64 {
	return s.pendingBytes + int64(s.pending)*(recordHeaderBytes+recordAlignment-1)
}

// sparseRun returns the longest run of neighbouring sealed segments whose pending records fit in one.
func (r *Ring) sparseRun() (best []*segment) {
	sealed := r.order[:len(r.order)-1]
	var from, records int
	var bytes int64
	for to, s := range sealed {
		if s.mergeRetryMs > r.clocks.runningMs() {
			from, records, bytes = to+1, 0, 0
			continue
		}
		records, bytes = records+s.pending, bytes+s.roomNeeded()
		for ; records > r.recordsMax || bytes > r.dataBytes(); from++ {
			records, bytes = records-sealed[from].pending, bytes-sealed[from].roomNeeded()
		}
		if run := sealed[from : to+1]; len(run) > len(best) {
			best = run
		}
	}
	return best
}

// CanMerge reports whether Merge would free a segment.
func (r *Ring) CanMerge() bool { return len(r.sparseRun()) > 1 && r.spare() != nil }

// Merge copies the pending chunks of the sparsest run into a spare segment, which takes its place.
// Seqs and times stay as they are. It needs CanMerge, and a Flush since anything was last settled.
// The ids leave the groups that TakeVacated then names; the returned function lists their new ones.
//
// If the error is a [Damage] or a [vfs.ReadError], every chunk is where it was. After the latter,
// merges leave out the segment that could not be read for a while.
func (r *Ring) Merge() (relist func(list func(ids []ID, group uint32)), err error) {
	run, into := slices.Clone(r.sparseRun()), r.spare()
	if into.dirty {
		return nil, errNoSpare
	}
	fresh := r.newGeneration(run[0].FirstSeq)
	file, err := r.reopenToWrite(into)
	if err != nil {
		r.pauseMerging(run[0])
		return nil, err
	}
	w, err := newWriter(r.geometry)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	err = w.resume(file, r.seedOf(fresh.Generation), fresh)
	if err == nil {
		err = r.writeMerged(w, run, into)
	}
	if err := errors.Join(err, w.close()); err != nil {
		return nil, err
	}

	r.log.Debug("merged sparse segments", "segments", len(run), "chunks", w.Records, "into", r.path(into))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.begin(into, w.summary)
	r.order = slices.Insert(r.order, slices.Index(r.order, run[0]), into)
	for _, s := range run {
		r.account(into, s.pending, s.pendingBytes)
		r.settleAll(s)
	}
	return func(list func([]ID, uint32)) { r.listGroups(into, w.directory, list) }, nil
}

// writeMerged writes the header last, after a sync. Until then a restart finds the spare free;
// from then on it replaces the run, whatever the run's checkpoints say.
func (r *Ring) writeMerged(w *writer, run []*segment, into *segment) error {
	for _, s := range run {
		if err := r.copyPending(w, s); err != nil {
			if vfs.Unreadable(err) {
				r.pauseMerging(s)
			}
			return err
		}
	}
	w.LastSeq = run[len(run)-1].LastSeq
	if err := w.finish(); err != nil {
		return err
	}
	if err := w.file.Sync(); err != nil {
		return err
	}
	if err := r.writeHeader(w.file, into, w.summary, true); err != nil {
		return err
	}
	return w.file.CheckPath()
}

func (r *Ring) copyPending(w *writer, s *segment) error {
	var payload []byte
	v, records := r.viewOf(s), int(s.Records)
	for ordinal := s.settled.nextClear(0, records); ordinal < records; ordinal = s.settled.nextClear(ordinal+1, records) {
		e, err := r.ownReader.entry(v, ordinal)
		if err != nil {
			return err
		}
		payload = slices.Grow(payload[:0], e.Size)[:e.Size]
		stamp, err := r.ownReader.Read(e, payload)
		if err != nil {
			return err
		}
		if err := w.add(recordHeader{id: e.ID, Stamp: stamp, length: e.Size, payloadSum: Checksum(payload)}, payload); err != nil {
			return err
		}
	}
	return nil
}

func (r *Ring) pauseMerging(s *segment) {
	s.mergePauseMs = min(max(2*s.mergePauseMs, mergePauseMsMin), mergePauseMsMax)
	s.mergeRetryMs = r.clocks.runningMs() + s.mergePauseMs
}
