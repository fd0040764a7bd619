// Slow links: no timer runs while a chunk is on its way, and one that never gets across holds up no other.

package delivery

import (
	"testing"
	"time"
)

func (r *rig) beginPushing() uint64 {
	chunk, _, _ := r.Push(r.cursors(), func(int) []byte { return nil }) // a failure shows as seq 0
	return chunk.Seq
}

func (r *rig) beginTaking() (seqs seqList, lease *Lease) {
	lease, _ = r.Take(r.cursors(), Limit{Chunks: 1, Bytes: 1}, &seqs) // a failure shows as no seqs
	return seqs, lease
}

func TestATimerStartsWhenItsChunkHasLeft(t *testing.T) {
	r := newRig(t, 1, 1)
	r.add(2, 1<<20)
	r.SetSubscribed(true)
	pushed := r.beginPushing()
	_, lease := r.beginTaking()
	r.pass(10 * timeout)
	r.expect("while they leave", r.taken(9))
	r.Pushed(pushed)
	r.Left(lease)
	r.pass(timeout - 1)
	r.expect("just in time", r.taken(9))
	r.pass(1)
	r.expect("too late", r.taken(9), 1, 2)
}

func TestAConsumerThatIsStillReceivingHoldsTheTimersForABoundedTime(t *testing.T) {
	r := newRig(t, 1, 1)
	r.add(2, 1<<20)
	r.SetSubscribed(true)
	r.expect("pushed", r.pushed(), 1)
	r.expect("taken", r.taken(1), 2)
	for range holdMax / (timeout / 2) {
		r.Hold()
		r.pass(timeout / 2)
		r.expect("held", r.taken(9))
	}
	r.Hold()
	r.pass(timeout / 2)
	r.expect("held for too long", r.taken(9), 1, 2)
}

func TestAChunkThatIsCutShortTwiceLetsSmallerOnesPass(t *testing.T) {
	for _, byPush := range []bool{true, false} {
		r, cuts := newRig(t, 100, 8<<20), 0
		r.options.OnCut = func(int, time.Duration, time.Duration) { cuts++ }
		r.add(3, 1<<20)
		r.add(2, 100)
		for range 2 {
			r.SetSubscribed(byPush)
			r.beginPushing()
			var lease *Lease
			if !byPush {
				_, lease = r.beginTaking()
			}
			r.pass(20 * time.Second)
			if r.SetSubscribed(false); !byPush {
				r.Release(lease, false)
			}
		}
		r.SetSubscribed(byPush)
		r.expect("under the ceiling", append(r.pushed(), r.taken(9)...), 4, 5)
		r.confirm(4, 5)
		r.pass(timeout)
		r.expect("after the pause", append(r.pushed(), r.taken(9)...), 1, 2, 3)
		if cuts != 2 {
			t.Errorf("%d cuts were told", cuts)
		}
	}
}

func TestChunksThatAreHandedBackAreDueAtOnceAndNoRepeats(t *testing.T) {
	r := newRig(t, 1, 1)
	r.add(3, 1)
	r.SetSubscribed(true)
	r.expect("pushed", r.pushed(), 1)
	if !r.AnyDue(r.cursors()) {
		t.Error("nothing is due")
	}
	r.expect("looking leases nothing", r.taken(9), 2, 3)
	if r.AnyDue(r.cursors()) {
		t.Error("something is due, with all chunks out")
	}
	r.HandBack([]uint64{1, 3, 9})
	r.expect("only the leased one", r.taken(9), 3)
	if r.Repeats(3) != 0 {
		t.Errorf("%d repeats", r.Repeats(3))
	}
}

func TestTheWindowGrowsOnlyOnALongLinkAndIfItMay(t *testing.T) {
	for _, c := range []struct {
		grows     bool
		roundTrip time.Duration
		want      int
	}{{true, 600 * time.Millisecond, 16384}, {false, 600 * time.Millisecond, 1024}, {true, 0, 1024}} {
		r := newRig(t, 1024, 8<<20)
		r.options.WindowGrows = c.grows
		r.SetSubscribed(true)
		r.add(60_000, 100)
		var out []uint64
		for range 6 {
			r.pass(c.roundTrip)
			for _, seq := range out { // the cursors never go back, so these may stay in the list
				r.Confirmed(seq, r.options.Now())
			}
			out = r.pushed()
		}
		if len(out) != c.want {
			t.Errorf("%+v: %d chunks are out", c, len(out))
		}
	}
}
