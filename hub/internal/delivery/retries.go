// Redelivery in bounded memory. Chunks that timed out are not listed: a second cursor makes a pass
// over the range of seqs that they span, and sends what is still pending there and not out.

package delivery

import (
	"maps"
	"time"
)

const (
	// backoffDoublingsMax caps the pause between passes at seven timeouts.
	backoffDoublingsMax = 3
	// countedChunksMax bounds the chunks whose repeats are counted at one time.
	countedChunksMax = 8192
)

// seqRange is the seqs above after, up to and including through.
type seqRange struct{ after, through uint64 }

func (r seqRange) empty() bool            { return r.through <= r.after }
func (r seqRange) covers(seq uint64) bool { return seq > r.after && seq <= r.through }

// spanning returns the smallest range that covers both.
func (r seqRange) spanning(other seqRange) seqRange {
	switch {
	case r.empty():
		return other
	case other.empty():
		return r
	}
	return seqRange{min(r.after, other.after), max(r.through, other.through)}
}

type retries struct {
	// pass is the seqs that the current pass has yet to look at.
	pass seqRange
	// immediate spans the chunks that have timed out once, which are due as soon as the pass ends, and
	// paused those that have timed out again or were postponed. They are kept apart so that a dead worker's chunks
	// do not sit out the pause of a chunk that always fails.
	immediate, paused seqRange
	// pausedSince is when the first of the paused chunks was put there.
	pausedSince time.Duration
	// doublings is how many passes in a row have followed a pause.
	doublings int
	// heldUntil keeps repeats from being pushed down a link that has proved to be only slow.
	heldUntil time.Duration
}

func (r *retries) covers(seq uint64) bool {
	return r.pass.covers(seq) || r.immediate.covers(seq) || r.paused.covers(seq)
}

// schedule adds seqs to a later pass: the next one, or with pause the one after the back-off.
func (r *retries) schedule(seqs seqRange, pause bool, now time.Duration) {
	if !pause {
		r.immediate = r.immediate.spanning(seqs)
		return
	}
	if r.paused.empty() {
		r.pausedSince = now
	}
	r.paused = r.paused.spanning(seqs)
}

// due returns what may be sent again now, and begins the next pass when its time has come.
func (r *retries) due(now, timeout time.Duration) seqRange {
	doublings := min(r.doublings+1, backoffDoublingsMax)
	switch {
	case !r.pass.empty():
	case !r.paused.empty() && now-r.pausedSince >= timeout*(1<<doublings-1):
		*r = retries{pass: r.paused.spanning(r.immediate), doublings: doublings, heldUntil: r.heldUntil}
	case !r.immediate.empty():
		r.pass, r.immediate = r.immediate, seqRange{}
		if r.paused.empty() {
			r.doublings = 0
		}
	}
	return r.pass
}

// repeatCounts says, by seq, how often pending chunks have gone out again. While it is full, further
// chunks are not counted: those that it holds have been failing for longer.
type repeatCounts map[uint64]int

// add changes a count. It is -1 for a chunk whose first delivery never left.
func (c repeatCounts) add(seq uint64, change int) {
	switch count := c[seq]; {
	case count+change == 0:
		delete(c, seq)
	case count != 0 || len(c) < countedChunksMax:
		c[seq] = count + change
	}
}

func (c repeatCounts) of(seq uint64) int { return max(c[seq], 0) }

func (c repeatCounts) forgetThrough(last uint64) {
	maps.DeleteFunc(c, func(seq uint64, _ int) bool { return seq <= last })
}
