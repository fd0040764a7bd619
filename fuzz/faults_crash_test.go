// Kinds of failure that similar systems have shipped, each under the name of the right behaviour:
// crashes here, damage and limits beside it. Those that need the whole program are in e2e.

package fuzz

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs/cell"
	"slimhub/internal/vfs/sim"
)

var numbers = simhub.Range

func simulated(t *testing.T) *simhub.Rig { return simhub.OnDisk(t, sim.New(1)) }

func TestAChunkOutlivesAPowerCutJustAfterItsACK(t *testing.T) {
	r := simulated(t).Open()
	for n := 1; n <= 40; n++ {
		r.Send(1500, n)
		r.CutPower()
		r.Expect("pending", r.Open().Held(), numbers(1, n)...)
	}
	if used := r.Status().UsagePct; used != 100*8/32 {
		t.Errorf("40 chunks at 5 a segment use %d%%: restarts waste room", used)
	}
}

func TestATornWriteKeepsEveryACKedChunkAndInventsNone(t *testing.T) {
	partial := 0
	for seed := range uint64(200) {
		r := simhub.OnDisk(t, sim.New(seed)).Open()
		r.Send(700, 1, 2)
		r.Disk.FailChange(2, sim.ErrKilled) // the write is made, and the sync is not
		if _, err := r.Offer(700, numbers(3, 9)...); err == nil {
			t.Fatal("the commit did not reach its sync")
		}
		r.Kill()
		r.Disk.CutPower()
		held := r.Open().Held()
		if len(without([]int{1, 2}, held)) > 0 || len(without(held, numbers(1, 9))) > 0 || r.Status().Corrupt > 0 {
			t.Fatalf("seed %d: pending %v, %d corrupt", seed, held, r.Status().Corrupt)
		}
		if len(held) > 2 && held[len(held)-1] > len(held) {
			partial++
		}
		// The sender tries again with the same bytes, which must not complete the torn records.
		r.Send(700, numbers(3, 9)...)
		r.CutPower()
		if held := r.Open().Held(); len(held) != 9 || len(without(numbers(1, 9), held)) > 0 {
			t.Fatalf("seed %d: pending %v after the retransmission", seed, held)
		}
		r.Stop()
	}
	if partial == 0 {
		t.Error("no seed kept a record that follows a torn one")
	}
}

func TestADuplicateACKedAfterAKillOutlivesAPowerCut(t *testing.T) {
	for _, fault := range []error{sim.ErrKilled, syscall.EIO} {
		for seed := range uint64(20) {
			r := simhub.OnDisk(t, sim.New(seed)).Open()
			r.Disk.FailChange(2, fault)
			if _, err := r.Offer(3000, 1); err == nil {
				t.Fatal("the commit did not reach its sync")
			}
			r.Kill()
			if !r.Open().Send(3000, 1)[0].Duplicate {
				t.Fatal("the page cache did not keep the chunk")
			}
			r.CutPower()
			r.Expect("pending", r.Open().Held(), 1)
		}
	}
}

func TestRecoveryCanCrashAnyNumberOfTimes(t *testing.T) {
	r := simulated(t).Open()
	for n := 1; n <= 60; n++ { // two laps, so that every segment is reclaimed
		r.Send(simhub.MaxChunkBytes, n)
		r.Settle(n - 3)
	}
	r.Disk.FailChange(5, sim.ErrKilled) // as the next segment's header is synced
	if _, err := r.Offer(simhub.MaxChunkBytes, 61); err == nil {
		t.Fatal("the crash was not reached")
	}
	r.Kill()
	crashUntilOpen(t, r)
	r.Expect("pending", without(r.Held(), []int{61}), 58, 59, 60)
}

// crashUntilOpen cuts the power at the first change that Open makes, then at the second, and so on.
func crashUntilOpen(t *testing.T, r *simhub.Rig) {
	for nth := 1; r.Hub == nil; nth++ {
		r.Disk.CutPower()
		r.Disk.FailChange(nth, sim.ErrKilled)
		var err error
		r.Hub, err = hub.Open(r.Options)
		if err != nil && !errors.Is(err, sim.ErrKilled) {
			t.Fatalf("after a crash at change %d: %v", nth-1, err)
		} else if err == nil && nth < 10 {
			t.Fatalf("only %d crashes", nth)
		}
	}
	r.Disk.FailChange(0, nil)
}

func TestACrashDuringCreationStartsCleanlyNextTime(t *testing.T) {
	r := simulated(t)
	crashUntilOpen(t, r)
	r.Send(100, 1)
	r.Stop()
	if report := r.Verify(); len(report.Faults) > 0 || len(report.Segments) != 32 {
		t.Errorf("%+v", report)
	}
}

func TestNoChunkIsBothLostAndPendingAfterACrash(t *testing.T) {
	for name, lose := range map[string]func(*simhub.Rig) error{
		"evicted": func(r *simhub.Rig) error { _, err := r.Offer(3000, 51); return err },
		"expired": func(r *simhub.Rig) error { r.Clock.Advance(8 * day); return r.Tick() },
		"dropped": func(r *simhub.Rig) error { _, _, err := r.Drop([]hub.ID{simhub.ID(1), simhub.ID(9)}); return err },
	} {
		finished := 0
		for nth, done := 1, false; !done; nth++ {
			r := simulated(t).Open()
			r.Send(3000, numbers(1, 50)...)
			r.Disk.FailChange(nth, sim.ErrKilled)
			done = lose(r) == nil
			r.Kill()
			held, lost := without(r.Open().Held(), []int{51}), seqsLost(r.Losses(), name)
			r.Expect(name+" or pending", slices.Sorted(slices.Values(append(held, lost...))), numbers(1, 50)...)
			finished += strings.Count(r.Logs.String(), "finished a loss")
		}
		if finished == 0 {
			t.Errorf("%s: no crash came between the two writes", name)
		}
	}
}

func TestTheLossesOfALaterStateCostARestoredRingNothing(t *testing.T) {
	r := simulated(t).Open()
	r.Stop()
	restored := simhub.OnDisk(t, r.Disk.Clone())
	r.Open().Send(3000, numbers(1, 51)...)
	r.Kill()
	restored.Disk.Replace(cell.LossesFile, r.Disk.Contents(cell.LossesFile))
	restored.Open().Send(100, 1)
	restored.CutPower()
	restored.Expect("pending", restored.Open().Held(), 1)
}
