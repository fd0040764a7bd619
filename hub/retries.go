// Redelivery in constant memory. Lapsed chunks are not listed: a second cursor makes a pass over
// the range of seqs that they span, and sends what is still pending there and not out.

package hub

import "time"

// backoffDoublingsMax caps the pause between passes at seven times --redeliver-after.
const backoffDoublingsMax = 3

// seqRange is the seqs above after, up to and including through.
type seqRange struct{ after, through uint64 }

func (r seqRange) empty() bool            { return r.through <= r.after }
func (r seqRange) covers(seq uint64) bool { return seq > r.after && seq <= r.through }

type retries struct {
	// pass is what the current pass has left, and owed what has lapsed since it began.
	pass, owed seqRange
	owedSince  time.Duration
	// owedAgain says that some of owed had been sent more than once, and doublings for how many
	// passes in a row that has been so.
	owedAgain bool
	doublings int
	heldUntil time.Duration
}

func (r *retries) covers(seq uint64) bool { return r.pass.covers(seq) || r.owed.covers(seq) }

func (r *retries) owe(seq uint64, again bool, now time.Duration) {
	if r.owed.empty() {
		r.owed, r.owedSince = seqRange{seq - 1, seq}, now
	}
	r.owed = seqRange{min(r.owed.after, seq-1), max(r.owed.through, seq)}
	r.owedAgain = r.owedAgain || again
}

// due returns what may be sent again now, and begins the next pass when its time has come.
func (r *retries) due(now, timeout time.Duration) seqRange {
	if now < r.heldUntil {
		return seqRange{}
	}
	if r.pass.empty() && !r.owed.empty() {
		doublings := 0
		if r.owedAgain {
			doublings = min(r.doublings+1, backoffDoublingsMax)
		}
		if now-r.owedSince >= timeout*(1<<doublings-1) {
			*r = retries{pass: r.owed, doublings: doublings}
		}
	}
	return r.pass
}
