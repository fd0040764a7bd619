// Giving up pending chunks by eviction, expiry or an operator's drop. None of these waits for a block
// that cannot be read, and each is durable after the next flush.

package store

import (
	"math"

	"slimhub/internal/vfs"
	"slimhub/segment"
)

const (
	// expiryFailuresMax is how many failed reads end one Expire. Each can take seconds, and holds up ACKs.
	expiryFailuresMax = 4
	// expiryRetryMs is how long Expire leaves alone what it could not read.
	expiryRetryMs = 10_000
)

// Discards gives chunks up, and records their loss.
type Discards struct {
	ring    *segment.Ring
	pending *Pending
	losses  *Losses

	// oldest is the stamp of the oldest pending chunk, as of the last Expire.
	oldest segment.Stamp
	// passedSeq is how far Expire has passed over what it could not read. It reads there again at retryMs.
	passedSeq uint64
	retryMs   int64
}

// Oldest is the stamp of the oldest pending chunk, as of the last Expire.
func (d *Discards) Oldest() segment.Stamp { return d.oldest }

// Evict gives up the oldest segments until only so many are in use, and returns the last seq to go.
// Flush before the next append: a crash must not bring back a chunk whose id has since been stored anew.
func (d *Discards) Evict(usedSegments int) (throughSeq uint64) {
	var all segment.Loss
	for d.ring.UsedSegments() > usedSegments {
		all.Extend(d.ring.DropOldest(math.MaxInt64))
	}
	d.losses.add(Loss{Reason: Evicted, Loss: all})
	return all.LastSeq
}

// Expire gives up the chunks that came at or before a running time, and returns the last seq to go,
// or zero. A chunk whose age cannot be read counts as being as young as the newest in its segment.
func (d *Discards) Expire(nowMs, throughMs int64) (throughSeq uint64, err error) {
	var all segment.Loss
	defer func() { d.losses.add(Loss{Reason: Expired, Loss: all}) }()
	if d.passedSeq == 0 || nowMs >= d.retryMs {
		d.passedSeq, d.retryMs = 0, nowMs+expiryRetryMs
	}
	for failures := 0; ; {
		wholeSegment := d.ring.DropOldest(throughMs)
		if wholeSegment.Count > 0 {
			all.Extend(wholeSegment)
			continue
		}
		if failures == expiryFailuresMax {
			return all.LastSeq, nil
		}
		e, stamp, found, err := d.pending.stampAfter(max(all.LastSeq, d.passedSeq))
		switch {
		case vfs.Unreadable(err):
			failures++
			all.Extend(d.expireUnreadable(e, found, throughMs))
		case err != nil || !found:
			return all.LastSeq, err
		case stamp.RunningMs > throughMs:
			d.oldest = stamp
			return all.LastSeq, nil
		default:
			d.pending.settle(e)
			all.Extend(segment.LossOf(stamp))
		}
	}
}

// expireUnreadable settles a chunk if its whole segment is too old, and otherwise passes over it.
// If found is false, the directory could not be read, and e has only the seq to go on from.
func (d *Discards) expireUnreadable(e segment.Entry, found bool, throughMs int64) segment.Loss {
	if found {
		if loss, newestMs := d.ring.Bounds(e); newestMs <= throughMs {
			d.pending.settle(e)
			return loss
		}
	}
	d.passedSeq = max(d.passedSeq, e.Seq)
	return segment.Loss{}
}

// Drop gives up the pending chunks with these ids, and calls dropped for each. It returns the ids that
// were not pending. An id that cannot be looked up ends it early.
func (d *Discards) Drop(ids []ID, dropped func(seq uint64)) (unknown []ID, err error) {
	var all segment.Loss
	defer func() { d.losses.add(Loss{Reason: Dropped, Loss: all}) }()
	for _, id := range ids {
		copies, err := d.pending.settleCopies(id, d.ring.SyncedSeq(), func(e segment.Entry) {
			dropped(e.Seq)
			if len(ids) <= namedDropsMax {
				d.losses.add(Loss{Reason: Dropped, Loss: d.pending.lossOf(e), ID: &id})
			} else {
				all.Extend(d.pending.lossOf(e))
			}
		})
		if err != nil {
			return unknown, err
		}
		if copies == 0 {
			unknown = append(unknown, id)
		}
	}
	return unknown, nil
}

// DropThrough gives up the oldest pending chunks, at most limit and none above throughSeq. It reads
// only directories, and the first and last stamp. A part of a directory that cannot be read is passed
// over, and is the error.
func (d *Discards) DropThrough(throughSeq uint64, limit int) (all segment.Loss, err error) {
	var last segment.Entry
	err = d.pending.each(1, throughSeq, func(e segment.Entry) bool {
		if all.Count == 0 {
			all = d.pending.lossOf(e)
		} else {
			all.Count++
		}
		last = e
		d.pending.settle(e)
		return all.Count < uint64(limit)
	})
	if all.Count > 0 {
		all.LastSeq, all.LastArrivalNs = last.Seq, d.pending.lossOf(last).LastArrivalNs
		d.losses.add(Loss{Reason: Dropped, Loss: all})
	}
	return all, err
}

// finish settles the chunks that the list names as lost, and that a crash left pending. It goes
// by the entries that leave nothing pending in their range: evictions, expiries and those of one id.
func (d *Discards) finish() error {
	d.losses.forgetBeyond(d.ring.Usage().LastSeq)
	if !d.losses.pair.Uneven { // a clean stop makes both copies alike
		return nil
	}
	settled := 0
	for _, loss := range d.losses.List() {
		if loss.Reason != Evicted && loss.Reason != Expired && loss.ID == nil {
			continue
		}
		err := d.pending.each(loss.FirstSeq, loss.LastSeq, func(e segment.Entry) bool {
			d.pending.settle(e)
			settled++
			return true
		})
		if err != nil {
			return err
		}
	}
	if settled > 0 {
		d.losses.log.Info("finished a loss that a crash had cut short", "chunks", settled)
	}
	return nil
}
