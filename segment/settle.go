// Settling records, and storing the checkpoints and the ring's state.

package segment

import (
	"errors"
	"time"
)

// clockSaveInterval bounds the running time that a crash forgets, which only delays expiry.
const clockSaveInterval = time.Minute

// Loss is a run of pending chunks that will not be delivered. Where a record is beyond reading,
// its neighbours give the bounds.
type Loss struct {
	Count                         uint64
	FirstSeq, LastSeq             uint64
	FirstArrivalNs, LastArrivalNs int64
}

// Extend adds a later run to the loss.
func (l *Loss) Extend(later Loss) {
	if l.Count == 0 {
		*l = later
	} else if later.Count > 0 {
		l.Count += later.Count
		l.FirstSeq, l.FirstArrivalNs = min(l.FirstSeq, later.FirstSeq), min(l.FirstArrivalNs, later.FirstArrivalNs)
		l.LastSeq, l.LastArrivalNs = max(l.LastSeq, later.LastSeq), max(l.LastArrivalNs, later.LastArrivalNs)
	}
}

// LossOf is the loss of one chunk.
func LossOf(s Stamp) Loss {
	return Loss{Count: 1, FirstSeq: s.Seq, LastSeq: s.Seq, FirstArrivalNs: s.ArrivalNs, LastArrivalNs: s.ArrivalNs}
}

// Settle ends a synced chunk's time as pending. That is durable after Flush.
func (r *Ring) Settle(e Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.segment.settled.set(e.ordinal)
	e.segment.dirty = true
	r.account(e.segment, -1, -int64(e.Size))
	r.retire(e.segment)
}

// DropOldest settles all that is pending in the oldest sealed segment, provided that its newest
// chunk came at or before the given running time. The loss is empty if there is no such segment.
func (r *Ring) DropOldest(throughRunningMs int64) Loss {
	s := r.order[0]
	if s == r.open || s.LastRunningMs > throughRunningMs {
		return Loss{}
	}
	loss := Loss{Count: uint64(s.pending), FirstSeq: s.FirstSeq, LastSeq: s.LastSeq, FirstArrivalNs: s.FirstArrivalNs, LastArrivalNs: s.LastArrivalNs}
	// The segment's own bounds stand where a record cannot be read.
	last := int(s.Records) - 1
	for s.settled.has(last) {
		last--
	}
	if stamp, err := r.ownReader.stampAt(s, s.settled.nextClear(0, last)); err == nil {
		loss.FirstSeq, loss.FirstArrivalNs = stamp.Seq, stamp.ArrivalNs
	}
	if stamp, err := r.ownReader.stampAt(s, last); err == nil {
		loss.LastSeq, loss.LastArrivalNs = stamp.Seq, stamp.ArrivalNs
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settleAll(s)
	return loss
}

// settleAll frees a sealed segment. The caller holds mu.
func (r *Ring) settleAll(s *segment) {
	s.settled.setBelow(int(s.Records))
	s.dirty, s.staleInIndex = true, true
	r.account(s, -s.pending, -s.pendingBytes)
	r.retire(s)
}

// TakeVacated tells the index which groups to forget: those of free segments whose chunks left by
// eviction, merging or damage, and not through Settle. It is nil if there are none.
// Call it before Roll and Merge.
func (r *Ring) TakeVacated() (groups []bool) {
	for _, s := range r.segments {
		if s.staleInIndex && s.pending == 0 && s != r.open {
			s.staleInIndex = false
			if groups == nil {
				groups = make([]bool, r.Groups())
			}
			for i := range r.groupsPerSegment() {
				groups[int(r.groupOf(s, 0))+i] = true
			}
		}
	}
	return groups
}

// Flush makes durable what is settled, the synced point and the running clock. An idle ring is
// written once in each clockSaveInterval.
func (r *Ring) Flush() error {
	stored, err := r.storeCheckpoints(func(s *segment) bool { return s.dirty })
	if err != nil || (!stored && r.clocks.runningMs()-r.state.Last.RunningMs < clockSaveInterval.Milliseconds()) {
		return err
	}
	if err := r.statePair.Store(r.ringFile, r.id, r.stateBody()); err != nil {
		return err
	}
	return r.ringFile.Sync()
}

func (r *Ring) storeCheckpoints(wanted func(*segment) bool) (stored bool, err error) {
	for _, s := range r.segments {
		if !wanted(s) {
			continue
		}
		saved := checkpoint{Number: uint32(s.number), summary: s.summary}
		body := append(encodeFields(saved.fields()), s.settled[:bitmapBytes(int(s.Records))]...)
		if err := s.checkpoint.Store(r.ringFile, r.id, body); err != nil {
			return false, err
		}
		s.dirty, stored = false, true
	}
	return stored, nil
}

// stateBody also sets the version with which the body is to be stored.
func (r *Ring) stateBody() (body []byte) {
	r.state.Last = Stamp{Seq: r.lastSeq, ArrivalNs: r.clocks.highestNs, RunningMs: r.clocks.runningMs()}
	body, r.statePair.Version = encodeState(r.state, r.id, r.shownID)
	return body
}

func (r *Ring) storeStateTwice() error { return r.statePair.StoreBoth(r.ringFile, r.id, r.stateBody()) }

// seqRange is how many seqs are reserved at a time, and so about the gap that a crash leaves.
func (g geometry) seqRange() uint64 { return 64 * uint64(g.recordsMax) }

// reserveSeqs raises the ceiling in both copies of the state, so that losing either reuses no seq.
func (r *Ring) reserveSeqs() error {
	r.state.SeqCeiling = r.nextSeq + r.seqRange()
	return r.storeStateTwice()
}

// Close leaves both copies of everything alike, so that a flipped bit in either costs nothing.
// Appended chunks must have been synced.
func (r *Ring) Close() error {
	return errors.Join(r.writeCleanState(), r.Abandon())
}

func (r *Ring) writeCleanState() error {
	if err := r.Flush(); err != nil {
		return err
	}
	if _, err := r.storeCheckpoints(func(s *segment) bool { return s.checkpoint.Uneven }); err != nil {
		return err
	}
	if err := r.ringFile.Sync(); err != nil {
		return err
	}
	r.state.SeqCeiling, r.state.Clean = r.nextSeq, true
	return r.storeStateTwice()
}
