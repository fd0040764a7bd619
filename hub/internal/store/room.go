// Making room: merging, and giving up the oldest chunks by eviction, expiry or an operator's drop.
// None of these waits for a block that cannot be read.

package store

import (
	"errors"
	"math"
	"slices"

	"slimhub/internal/vfs"
	"slimhub/segment"
)

const (
	// A failed read can take seconds, and holds up ACKs meanwhile. So one Expire stops after a few, and
	// what it has passed over is not read again for a while.
	expiryFailuresMax = 4
	expiryRetryMs     = 10_000
)

// CanMerge reports whether Merge would free a segment.
func (s *Store) CanMerge() bool { return s.ring.CanMerge() }

// Merge frees at least one segment, if that is still possible once any damage that it meets is given up.
func (s *Store) Merge() error {
	return s.readPastDamage(func() error {
		if !s.ring.CanMerge() {
			return nil
		}
		if err := s.Flush(); err != nil {
			return err
		}
		s.forgetFreed()
		relist, err := s.ring.Merge()
		if err != nil {
			return err
		}
		s.forgetFreed()
		relist(s.pending.AddAll)
		return nil
	})
}

// Evict gives up the oldest segments until only so many are in use, and returns the last seq to go.
// It flushes at once: a crash must not bring back a chunk whose id has since been stored anew.
func (s *Store) Evict(usedSegments int) (throughSeq uint64, err error) {
	var all segment.Loss
	for s.ring.UsedSegments() > usedSegments {
		all.Extend(s.ring.DropOldest(math.MaxInt64))
	}
	s.lose(Loss{Reason: Evicted, Loss: all})
	return all.LastSeq, s.Flush()
}

// Expire gives up the chunks that came at or before a running time, and returns the last seq to go,
// or zero. A chunk whose age cannot be read counts as being as young as the newest in its segment.
func (s *Store) Expire(throughMs int64) (throughSeq uint64, err error) {
	var all segment.Loss
	defer func() { s.lose(Loss{Reason: Expired, Loss: all}) }()
	if s.nowMs >= s.expiryRetryMs {
		s.expiryPassedSeq = 0
	}
	for failures := 0; ; {
		wholeSegment := s.ring.DropOldest(throughMs)
		if wholeSegment.Count > 0 {
			all.Extend(wholeSegment)
			continue
		}
		if failures == expiryFailuresMax {
			return all.LastSeq, nil
		}
		e, stamp, found, err := s.stampAfter(max(all.LastSeq, s.expiryPassedSeq))
		switch {
		case vfs.Unreadable(err):
			failures++
			all.Extend(s.expireUnreadable(e, found, throughMs))
		case err != nil || !found:
			return all.LastSeq, err
		case stamp.RunningMs > throughMs:
			s.oldest = stamp
			return all.LastSeq, nil
		default:
			s.settle(e)
			all.Extend(segment.LossOf(stamp))
		}
	}
}

// expireUnreadable settles a chunk if its whole segment is too old, and otherwise passes over it.
// If found is false, the directory could not be read, and e has only the seq to go on from.
func (s *Store) expireUnreadable(e segment.Entry, found bool, throughMs int64) segment.Loss {
	if found {
		if loss, newestMs := s.ring.Bounds(e); newestMs <= throughMs {
			s.settle(e)
			return loss
		}
	}
	if s.expiryPassedSeq == 0 {
		s.expiryRetryMs = s.nowMs + expiryRetryMs
	}
	s.expiryPassedSeq = max(s.expiryPassedSeq, e.Seq)
	return segment.Loss{}
}

// stampAfter finds the next pending chunk. If only its stamp cannot be read, found is true.
func (s *Store) stampAfter(afterSeq uint64) (e segment.Entry, stamp segment.Stamp, found bool, err error) {
	for {
		e, found, err = next(s.reader, afterSeq, s.salvage)
		if !found {
			return e, stamp, false, err
		}
		err = s.readPastDamage(func() (err error) {
			stamp, err = s.reader.Stamp(e)
			return err
		})
		if !errors.Is(err, segment.ErrGone) {
			return e, stamp, true, err
		}
	}
}

// DropThrough gives up the oldest pending chunks, at most limit and none above throughSeq. It reads
// only directories, and the first and last stamp. A part of a directory that cannot be read is passed
// over, and is the error. The drop is durable after Flush.
func (s *Store) DropThrough(throughSeq uint64, limit int) (all segment.Loss, unreadable error) {
	var last segment.Entry
	defer func() {
		if all.Count > 0 {
			all.LastSeq, all.LastArrivalNs = last.Seq, s.lossOf(last).LastArrivalNs
			s.lose(Loss{Reason: Dropped, Loss: all})
		}
	}()
	for afterSeq := uint64(0); all.Count < uint64(limit) && afterSeq < throughSeq; {
		e, found, err := next(s.reader, afterSeq, s.salvage)
		switch {
		case vfs.Unreadable(err):
			unreadable = err
		case err != nil:
			return all, err
		case !found || e.Seq > throughSeq:
			return all, unreadable
		case all.Count == 0:
			all, last = s.lossOf(e), e
			s.settle(e)
		default:
			all.Count, last = all.Count+1, e
			s.settle(e)
		}
		afterSeq = e.Seq
	}
	return all, unreadable
}

// finishLosses settles the chunks that the list names as lost, and that a crash left pending. It goes
// by the entries that leave nothing pending in their range: evictions, expiries and those of one id.
func (s *Store) finishLosses() error {
	s.losses.forgetBeyond(s.ring.Usage().LastSeq)
	if !s.losses.pair.Uneven { // a clean stop makes both copies alike
		return nil
	}
	settled := 0
	for _, loss := range slices.Clone(s.losses.entries) {
		if loss.Reason != Evicted && loss.Reason != Expired && loss.ID == nil {
			continue
		}
		for afterSeq := loss.FirstSeq - 1; afterSeq < loss.LastSeq; {
			e, found, err := next(s.reader, afterSeq, s.salvage)
			if err != nil {
				return err
			} else if !found || e.Seq > loss.LastSeq {
				break
			}
			s.settle(e)
			settled, afterSeq = settled+1, e.Seq
		}
	}
	if settled > 0 {
		s.options.Log.Info("finished a loss that a crash had cut short", "chunks", settled)
	}
	return nil
}
