// Merging neighbouring sparse segments into a spare one, so that stragglers do not pin the ring.

package segment

import (
	"errors"
	"slices"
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
// The ids leave the groups that TakeVacated then marks; the returned function lists their new ones.
//
// If the error is a [Damage], nothing has changed.
func (r *Ring) Merge() (relist func(list func(ids []ID, group uint32)), err error) {
	run, into := slices.Clone(r.sparseRun()), r.spare()
	if into.dirty {
		return nil, errNoSpare
	}
	life := r.newLife(run[0].FirstSeq)
	file, err := r.openToWrite(into)
	if err != nil {
		return nil, err
	}
	w := newWriter(r.geometry)
	if err = w.resume(file, r.seedOf(life.Generation), life); err == nil {
		err = r.writeMerged(w, run, into)
	}
	if closeErr := w.close(); err != nil || closeErr != nil {
		return nil, errors.Join(err, closeErr)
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

// writeMerged writes the header last, after a sync. Until then the spare is its old, free self;
// from then on it replaces the run, whatever the run's marks say.
func (r *Ring) writeMerged(w *writer, run []*segment, into *segment) error {
	var payload []byte
	for _, s := range run {
		v, records := r.viewOf(s), int(s.Records)
		for ordinal := s.settled.nextClear(0, records); ordinal < records; ordinal = s.settled.nextClear(ordinal+1, records) {
			e, err := r.finder.entry(v, ordinal)
			if err != nil {
				return err
			}
			payload = slices.Grow(payload[:0], e.Size)[:e.Size]
			stamp, err := r.finder.Read(e, payload)
			if err != nil {
				return err
			}
			if err := w.add(recordHeader{id: e.ID, Stamp: stamp, length: e.Size, payloadSum: Checksum(payload)}, payload); err != nil {
				return err
			}
		}
	}
	w.LastSeq = run[len(run)-1].LastSeq
	if err := w.finish(); err != nil {
		return err
	}
	if err := w.file.Sync(); err != nil {
		return err
	}
	return r.writeHeader(w.file, into, w.summary, true)
}
