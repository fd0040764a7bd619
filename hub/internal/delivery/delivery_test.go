// The rules of pushes and takes. The window's are also tested on a real ring, in package hub.

package delivery

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestARepeatComesUnderABacklogHoweverSmallTheWindow(t *testing.T) {
	for _, c := range []struct{ windowChunks, windowBytes, size int }{{1, 1000, 10}, {2, 1000, 10}, {3, 1000, 10}, {100, 1000, 300}, {100, 1000, 5000}} {
		r := newRig(t, c.windowChunks, int64(c.windowBytes))
		r.SetSubscribed(true)
		r.add(1, c.size)
		r.add(1000, 10)
		r.confirm(r.pushed()[1:]...)
		r.pass(timeout)
		var after []uint64
		for !slices.Contains(after, 1) && len(after) < 200 {
			seqs := r.pushed()
			after = append(after, seqs...)
			r.confirm(seqs...)
		}
		if !slices.Contains(after, 1) {
			t.Errorf("%+v: chunk 1 did not come again among %d others", c, len(after))
		}
	}
}

func TestALeaseLastsWhileItsChunksAreBeingConfirmed(t *testing.T) {
	r := newRig(t, 8, 1000)
	r.add(5, 10)
	r.expect("the slow worker", r.taken(3), 1, 2, 3)
	r.expect("the dead worker", r.taken(3), 4, 5)
	r.pass(timeout - time.Second)
	r.confirm(1)
	r.expect("before the timeout", r.taken(9))
	r.pass(time.Second)
	r.expect("at the timeout", r.taken(9), 4, 5)
	r.confirm(4, 5)
	r.pass(timeout)
	r.expect("once the slow worker stops too", r.taken(9), 2, 3)
}

func TestAReleasedLeaseIsDueAtOnceAndOnlyOnce(t *testing.T) {
	r := newRig(t, 8, 1000)
	r.add(2, 10)
	var lease *Lease
	for range 4 { // the waiting takes of a worker that was killed
		_, lease = r.take(9)
		r.Release(lease, false)
	}
	r.expect("after the releases", r.taken(9), 1, 2)
	if repeats := r.Repeats(1); repeats != 0 {
		t.Errorf("its first real delivery counts as repeat %d", repeats)
	}
	r.Release(lease, false)
	r.expect("after a second release of the old lease", r.taken(9))
}

func TestAChunkThatKillsItsWorkerIsSoonAlone(t *testing.T) {
	const poison = 500
	r := newRig(t, 8, 1000)
	r.add(3000, 10)
	for range 20 {
		for seqs := r.taken(1024); seqs != nil; seqs = r.taken(1024) {
			if !slices.Contains(seqs, poison) {
				r.confirm(seqs...)
			}
		}
		r.pass(timeout)
	}
	if len(r.pending) != 1 || r.Repeats(poison) < 3 || len(r.repeats) != 1 {
		t.Errorf("%d chunks are left, %d are counted, and the bad one came again %d times", len(r.pending), len(r.repeats), r.Repeats(poison))
	}
}

func TestADeadWorkersChunksDoNotSitOutAnothersBackoff(t *testing.T) {
	r := newRig(t, 8, 1000)
	r.add(1, 10)
	for r.Repeats(1) < 3 {
		r.pass(timeout)
		r.taken(1)
	}
	r.add(2, 10)
	r.expect("the worker that dies", r.taken(9), 2, 3)
	r.pass(timeout)
	r.expect("the next worker", r.taken(9), 2, 3)
}

func TestRepeatsGetEveryFourthTakeUnderABacklog(t *testing.T) {
	r := newRig(t, 8, 1000)
	r.add(100, 10)
	r.taken(50)
	r.pass(timeout)
	var seqs []uint64
	for range 7 {
		seqs = append(seqs, r.taken(1)...)
	}
	r.expect("taken", seqs, 51, 52, 1, 53, 54, 55, 2)
}

func TestAFrozenSubscriberKeepsNoChunkFromTakers(t *testing.T) {
	r := newRig(t, 8, 1000)
	r.SetSubscribed(true)
	r.add(100, 10)
	for range 6 {
		r.pushed() // it is always first
		for seqs := r.taken(10); seqs != nil; seqs = r.taken(10) {
			r.confirm(seqs...)
		}
		r.pass(timeout / 2)
	}
	if len(r.pending) > 0 {
		t.Fatalf("the takers never got %v", r.pending)
	}
	r.add(3, 10)
	r.expect("while it is silent", r.pushed(), 101)
	r.confirm(101)
	r.expect("once it confirms", r.pushed(), 102, 103)
}

func TestLeasesAndCountsAreBoundedAndTakesShrinkBeforeTheyStop(t *testing.T) {
	r := newRig(t, 8, 1000)
	r.add(leasedChunksMax+10, 1)
	takes := 0
	for r.taken(1<<20) != nil {
		takes++
	}
	if _, out := r.State(); out != leasedChunksMax || takes < 128 {
		t.Errorf("%d takes hold %d chunks", takes, out)
	}
	r.pass(timeout)
	r.LostThrough(10)
	if _, out := r.State(); out != 0 {
		t.Errorf("%d chunks are still out", out)
	}
	r.Replay()
	for r.taken(1024) != nil {
	}
	if len(r.repeats) != countedChunksMax {
		t.Errorf("the repeats of %d chunks are counted", len(r.repeats))
	}
}

func TestAChunkConfirmedWhileItIsBeingFoundDoesNotGoOut(t *testing.T) {
	r := newRig(t, 8, 1000)
	r.add(2, 10)
	r.afterNext = func() { r.confirm(1) }
	r.expect("taken", r.taken(9), 2)
}

func TestDeliveryPassesWhatCannotBeReadAndComesBackToIt(t *testing.T) {
	for _, byTake := range []bool{false, true} {
		r := newRig(t, 100, 1000)
		r.SetSubscribed(!byTake)
		drain := func() (all []uint64) {
			for {
				seqs := r.pushed()
				if byTake {
					seqs = r.taken(9)
				}
				if seqs == nil {
					return all
				}
				all = append(all, seqs...)
				r.confirm(seqs...)
			}
		}
		r.add(7, 10)
		r.badPayloads, r.badEntries = seqRange{1, 2}, seqRange{3, 6}
		r.expect("while reads fail", drain(), 1, 3, 7)
		r.pass(timeout)
		r.add(1, 10)
		r.expect("while they still fail", drain(), 8)
		r.badPayloads, r.badEntries = seqRange{}, seqRange{}
		r.pass(7 * timeout)
		r.expect("once they work", drain(), 2, 4, 5, 6)
	}
}

func TestNoChunkIsOutTwiceOrForgottenWhateverHappens(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, 1+random.IntN(8), 100)
		var leases []*Lease
		leasedAt := map[uint64]int64{}
		sent := func(seqs []uint64) {
			for _, seq := range seqs {
				if at, leased := leasedAt[seq]; leased && r.now.Load()-at < int64(timeout) {
					t.Fatalf("seed %d: chunk %d went out during its lease", seed, seq)
				}
				if random.IntN(2) == 0 {
					r.confirm(seq)
				}
			}
		}
		for range 200 {
			switch random.IntN(8) {
			case 0:
				r.add(random.IntN(5), 1+random.IntN(150))
			case 1:
				sent(r.pushed())
			case 2, 3:
				seqs, lease := r.take(1 + random.IntN(4))
				sent(seqs)
				if lease != nil && random.IntN(4) == 0 {
					leases = append(leases, lease)
					continue
				}
				for _, seq := range seqs {
					leasedAt[seq] = r.now.Load()
				}
			case 4:
				r.pass(time.Duration(random.Int64N(int64(timeout))))
			case 5:
				r.SetSubscribed(random.IntN(2) == 0)
			case 6:
				r.confirm(1 + random.Uint64N(r.lastSeq+1))
			case 7:
				if len(leases) > 0 {
					r.Release(leases[random.IntN(len(leases))], false)
				}
			}
		}
		for range 10 {
			r.pass(timeout)
			for seqs := r.taken(9); seqs != nil; seqs = r.taken(9) {
				r.confirm(seqs...)
			}
		}
		if len(r.pending)+len(r.out)+len(r.repeats)+r.leases.Len()+r.leasedChunks > 0 || r.window.all != (load{}) {
			t.Fatalf("seed %d: left are %v, with %d out", seed, r.pending, len(r.out))
		}
	}
}

func TestPushesAndTakesAtOnceSendEachChunkOnce(t *testing.T) {
	const count = 3000
	r := newRig(t, 16, 1000)
	r.SetSubscribed(true)
	r.add(count, 10)
	var (
		workers sync.WaitGroup
		got     [3][]uint64
	)
	for i, next := range []func() []uint64{r.pushed, func() []uint64 { return r.taken(7) }, func() []uint64 { return r.taken(1) }} {
		workers.Go(func() {
			for seqs := next(); seqs != nil; seqs = next() {
				got[i] = append(got[i], seqs...)
				r.confirm(seqs...)
			}
		})
	}
	workers.Wait()
	if sent := len(got[0]) + len(got[1]) + len(got[2]); sent != count || len(r.pending) > 0 {
		t.Errorf("%d deliveries for %d chunks, and %d left", sent, count, len(r.pending))
	}
}
