// Known kinds of failure: reads that fail, for a moment or for good.

package fuzz

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
	"slimhub/internal/vfs/sim"
)

// pull returns the numbers that Pending yields, and the error that ends it.
func pull(r *simhub.Rig) (got []int, _ error) {
	for chunk, err := range r.Pending(0) {
		if err != nil {
			return got, err
		}
		got = append(got, simhub.Number(chunk.ID))
	}
	return got, nil
}

// pushAll goes on after failed reads, as Push does.
func pushAll(r *simhub.Rig) (got []int) {
	for range 1000 {
		if sent, err := r.Deliver(func(c hub.Chunk) { got = append(got, simhub.Number(c.ID)) }); !sent && err == nil {
			break
		}
	}
	return got
}

type numberTaker []int

func (*numberTaker) Room(size int) []byte { return make([]byte, size) }
func (n *numberTaker) Add(c hub.Chunk)    { *n = append(*n, simhub.Number(c.ID)) }

func takeAll(r *simhub.Rig) (got []int) {
	for range 1000 {
		if release, err := r.Take(hub.TakeLimit{Chunks: 100, Bytes: 1 << 20}, (*numberTaker)(&got)); release == nil && err == nil {
			break
		}
	}
	return got
}

// badBlocks are places in segment 1, which holds chunks 5 to 8 of 1,900 bytes, and what each takes out.
var badBlocks = map[string]struct {
	offset     int
	unreadable []int
	text       string
}{
	"records":   {simhub.DataOffset, []int{5, 6, 7}, "chunk 00000000000000000000000000000005 (seq 5) cannot be read"},
	"directory": {cell.BlockBytes, []int{5, 6, 7, 8}, "a chunk (seq 5 or later) cannot be read"},
}

func withBadBlock(t *testing.T, offset int, change func(*hub.Options)) *simhub.Rig {
	r := simulated(t)
	change(&r.Options)
	r.Open().Send(1900, numbers(1, 14)...)
	r.Disk.BreakBlock(cell.SegmentFile(1), offset)
	return r
}

func TestAReadOutageOfAnyLengthSettlesNothing(t *testing.T) {
	for name, fail := range map[string]func(*sim.Disk, int, int){"reads": (*sim.Disk).FailReads, "opens": (*sim.Disk).FailOpens} {
		r := simulated(t).Open()
		r.Send(400, numbers(1, 200)...)
		r.SetConsumer(true)
		fail(r.Disk, 0, sim.Forever)
		for range 30 {
			r.Pass(time.Second)
			_, _, getErr := r.Get(simhub.ID(50))
			if got, pullErr := pull(r); !vfs.Unreadable(getErr) || !vfs.Unreadable(pullErr) || got != nil || pushAll(r) != nil {
				t.Fatalf("failed %s: a fetch gives %v, and a pull %v and %v", name, getErr, got, pullErr)
			}
		}
		r.Send(400, 201)
		fail(r.Disk, 0, 0)
		r.Expect("pending", r.Held(), numbers(1, 201)...)
		r.Pass(time.Hour)
		r.Expect("never pushed", without(numbers(1, 201), pushAll(r)))
		if s := r.Status(); s.Corrupt > 0 || s.ReadErrors == 0 || len(r.Losses()) > 0 || !strings.Contains(r.Logs.String(), "a read failed") {
			t.Errorf("failed %s: %+v\n%s", name, s, &r.Logs)
		}
	}
}

func TestOneFailedOpenFailsOneRequest(t *testing.T) {
	r := simulated(t).Open()
	r.Send(1900, numbers(1, 8)...)
	r.Disk.FailOpens(0, 1)
	if _, _, err := r.Get(simhub.ID(1)); !errors.Is(err, syscall.EMFILE) {
		t.Errorf("the first fetch: %v", err)
	}
	if _, ok, err := r.Get(simhub.ID(1)); !ok {
		t.Errorf("the second fetch: %v", err)
	}
	r.Disk.FailOpens(0, 1)
	if answers, err := r.Offer(1900, 9, 10); err != nil || answers[0].Refusal != hub.Busy || answers[1].Refusal != "" {
		t.Errorf("two chunks that need the next segment: %+v, %v", answers, err)
	}
}

func TestARepeatOfAnUnreadableChunkIsStoredAgain(t *testing.T) {
	for name, bad := range badBlocks {
		r := withBadBlock(t, bad.offset, func(*hub.Options) {})
		if answers := r.Send(1900, 5, 5); answers[0].Duplicate || !answers[1].Duplicate {
			t.Errorf("%s: %+v", name, answers)
		}
		if _, ok, err := r.Get(simhub.ID(5)); !ok {
			t.Errorf("%s: the new copy cannot be fetched: %v", name, err)
		}
		r.Disk.MendBlocks()
		r.Settle(5)
		r.Expect("pending once both copies are confirmed", r.Held(), without(numbers(1, 14), []int{5})...)
	}
}

func TestAConfirmationThatCannotBeLookedUpFailsAloneAndIsCounted(t *testing.T) {
	r := withBadBlock(t, cell.BlockBytes, func(*hub.Options) {})
	var failure error
	r.Confirm([]hub.ID{simhub.ID(5), simhub.ID(9)}, func(_ hub.Confirmation, err error) { failure = err })
	r.Settle(1)
	if s := r.Status(); !vfs.Unreadable(failure) || s.Confirmed != 2 || s.RefusedConfirms != 1 || s.UnknownConfirm != 0 {
		t.Errorf("%v, %+v", failure, s)
	}
}

func TestPushesAndTakesGetPastABadBlockAndComeBackToIt(t *testing.T) {
	for _, bad := range badBlocks {
		for _, deliver := range []func(*simhub.Rig) []int{pushAll, takeAll} {
			r := withBadBlock(t, bad.offset, func(*hub.Options) {})
			r.SetConsumer(true)
			got := deliver(r)
			r.Expect("delivered", got, without(numbers(1, 14), bad.unreadable)...)
			r.Settle(got...)
			r.Disk.MendBlocks()
			r.Pass(time.Hour)
			r.Expect("delivered once it can be read", deliver(r), bad.unreadable...)
		}
	}
}

func TestAPullFailsAtABadBlockAndLaterGetsPastIt(t *testing.T) {
	for name, bad := range badBlocks {
		r := withBadBlock(t, bad.offset, func(*hub.Options) {})
		for _, wait := range []time.Duration{5*time.Second - 1, 1} {
			got, err := pull(r)
			r.Expect("pulled at first", got, 1, 2, 3, 4)
			if !vfs.Unreadable(err) || !strings.HasPrefix(err.Error(), bad.text) {
				t.Errorf("%s: %v", name, err)
			}
			r.Pass(wait)
		}
		rest := without(numbers(1, 14), bad.unreadable)
		r.Expect("pulled after five seconds", r.Held(), rest...)
		var passed []hub.Unreadable
		for range r.Pull(0, func(u hub.Unreadable) { passed = append(passed, u) }) {
		}
		if len(passed) == 0 || !strings.HasPrefix(passed[0].Error(), bad.text) {
			t.Errorf("%s: the pull says that it passed over %v", name, passed)
		}
		r.Settle(rest...)
		if _, err := pull(r); !vfs.Unreadable(err) {
			t.Errorf("%s: a pull says that nothing is left: %v", name, err)
		}
	}
}

func TestExpiryAndDropsGetPastABadBlock(t *testing.T) {
	for name, bad := range badBlocks {
		r := withBadBlock(t, bad.offset, func(o *hub.Options) { o.TTL = time.Hour })
		r.Settle(1, 2, 3, 4)
		r.Pass(time.Hour - time.Millisecond)
		early := r.Status().Expired
		r.Disk.BreakBlock(cell.SegmentFile(3), simhub.DataOffset) // the open segment
		r.Pass(time.Minute)
		if s := r.Status(); early > 0 || s.Expired != 10 || s.PendingChunks > 0 {
			t.Errorf("%s: %d expired early, and then %+v", name, early, s)
		}
	}
	r := withBadBlock(t, cell.BlockBytes, func(*hub.Options) {})
	if count, err := r.DropThrough(r.Status().RingID, 10); count != 6 || !vfs.Unreadable(err) {
		t.Errorf("a drop across a bad directory: %d, %v", count, err)
	}
}

func TestEvictionWaitsOutAShortOutageAndGetsPastALongOne(t *testing.T) {
	for _, outage := range []time.Duration{4 * time.Second, time.Minute} {
		r := simulated(t).Open()
		for n := 1; n < 100; n += 4 { // one straggler in each of 25 segments
			r.Send(1900, numbers(n, n+3)...)
			r.Settle(numbers(n+1, n+3)...)
		}
		r.Disk.FailReads(0, sim.Forever)
		if answers, err := r.Offer(1900, 101, 102); err != nil || answers[0].Refusal != "" || answers[1].Refusal != hub.Full {
			t.Fatalf("at the high mark: %+v, %v", answers, err)
		}
		r.Pass(outage)
		evicted := r.Status().Evicted
		r.Disk.FailReads(0, 0)
		r.Pass(500 * time.Millisecond)
		r.Send(1900, 102)
		if s := r.Status(); (evicted > 0) != (outage == time.Minute) || s.Evicted != evicted || len(r.Held()) != 27-int(evicted) {
			t.Errorf("an outage of %v: %+v", outage, s)
		}
	}
}

func TestGivingUpAnyBlockCostsExactlyWhatItNames(t *testing.T) {
	s := newSample(t)
	names, _ := s.disk.List()
	blockedStarts, lost := 0, 0
	for _, name := range names {
		if number, ok := cell.SegmentNumber(name); ok && number > 7 && !*everyByte {
			continue
		}
		for offset := 0; offset < len(s.disk.Contents(name)); offset += cell.BlockBytes {
			r := simhub.OnDisk(t, s.disk.Clone())
			r.Disk.BreakBlock(name, offset)
			if h, err := hub.Open(r.Options); err == nil {
				r.Must(h.Close())
			} else if strings.Contains(err.Error(), "`slimhub give-up sim/`") {
				blockedStarts++
			} else {
				t.Fatalf("%s at %d: %v", name, offset, err)
			}
			r.Disk.BreakBlock(name, offset) // the start may have written it
			lost += giveUpAndCheck(t, r, s.pending, name, offset)
		}
	}
	if blockedStarts == 0 || lost == 0 {
		t.Errorf("%d blocks kept a hub from starting, and all cost %d chunks", blockedStarts, lost)
	}
}

func giveUpAndCheck(t *testing.T, r *simhub.Rig, pending []int, name string, offset int) (lost int) {
	o, changes := hub.CheckOptions{Machine: r.Options.Machine}, r.Disk.Changes()
	unreadable, foretold, err := hub.GiveUp(o, false)
	r.Must(err)
	if len(unreadable) != 1 || unreadable[0].File != name || unreadable[0].Offset != int64(offset) || r.Disk.Changes() != changes {
		t.Fatalf("%s at %d: found %+v, or wrote", name, offset, unreadable)
	}
	named := map[string]bool{}
	for _, f := range foretold.Faults {
		lost += int(f.Loss.Count)
		if f.ID != nil {
			named[fmt.Sprintf("%x", *f.ID)] = true
		}
	}
	_, _, err = hub.GiveUp(o, true)
	r.Must(err)
	recorded := map[string]bool{}
	for _, loss := range r.Verify().Losses {
		if loss.ID != "" {
			recorded[loss.ID] = true
		}
	}
	held := r.Open().Held()
	gone := without(pending, held)
	if len(gone) != lost || len(held) != len(pending)-lost || r.Status().Corrupt > 0 || !maps.Equal(named, recorded) ||
		slices.ContainsFunc(held, func(n int) bool { return named[fmt.Sprintf("%x", simhub.ID(n))] }) {
		t.Fatalf("%s at %d: %v are gone; %d were foretold, %v named and %v recorded", name, offset, gone, lost, named, recorded)
	}
	r.Stop()
	return lost
}

func TestGivingUpSurvivesACrashAtEveryChange(t *testing.T) {
	stopped := withBadBlock(t, simhub.DataOffset, func(*hub.Options) {})
	stopped.Stop()
	for nth, done := 1, false; !done; nth++ {
		r := simhub.OnDisk(t, stopped.Disk.Clone())
		r.Disk.Reseed(uint64(nth))
		r.Disk.FailChange(nth, sim.ErrKilled)
		o := hub.CheckOptions{Machine: r.Options.Machine}
		_, _, err := hub.GiveUp(o, true)
		done = err == nil
		r.Disk.CutPower()
		_, _, err = hub.GiveUp(o, true)
		r.Must(err)
		gone := without(numbers(1, 14), r.Open().Held())
		r.Expect("lost beyond the block", without(gone, []int{5, 6, 7}))
		r.Expect("lost and not recorded", without(gone, seqsLost(r.Losses(), "corrupt")))
	}
}

// A segment of 2 MiB has a directory of five blocks, and groups of 64 entries that straddle them.
func TestABadBlockOfALargeDirectoryHidesOnlyItsNeighbours(t *testing.T) {
	r := simhub.OnDisk(t, sim.New(1))
	r.Options.SegmentBytes, r.Options.CapacityBytes = 2<<20, 64<<20
	r.Open().Send(10, numbers(1, 600)...)
	r.Disk.BreakBlock(cell.SegmentFile(0), 2*cell.BlockBytes) // entries 113 to 227, from 0
	r.SetConsumer(true)
	r.Expect("pushed", pushAll(r), slices.Concat(numbers(1, 64), numbers(257, 600))...)
}

func TestDamageThatCannotBeSalvagedIsPassedOverAndNotSettled(t *testing.T) {
	r := simulated(t).Open()
	r.Send(1900, 1, 2, 3, 4)
	r.CutPower() // the seqs jump
	r.Open().Send(1900, numbers(5, 14)...)
	r.Must(vfs.With(r.Disk, cell.SegmentFile(1), vfs.ReadWrite, func(f vfs.File) error { return vfs.WriteSync(f, []byte{0xff}, cell.BlockBytes) }))
	r.Disk.BreakBlock(cell.SegmentFile(1), simhub.DataOffset+cell.BlockBytes)
	r.SetConsumer(true)
	r.Expect("pushed", pushAll(r), without(numbers(1, 14), []int{5, 7, 8})...)
	r.Disk.MendBlocks()
	r.Expect("pending", r.Held(), numbers(1, 14)...)
}

// The simulated page cache fails a mebibyte at a time, as that of XFS does.
func TestOneBadBlockInALargeFolioCostsOnlyItsChunk(t *testing.T) {
	const chunks, size, victim = 400, 7000, 101
	const offset = 24<<10 + (victim-1)*(64+size) + cell.BlockBytes // the block lies within the victim's payload
	r := simhub.OnDisk(t, sim.New(1))
	r.Options.SegmentBytes, r.Options.CapacityBytes = 2<<20, 64<<20
	r.Open()
	for part := range slices.Chunk(numbers(1, chunks), 100) {
		r.Send(size, part...)
	}
	r.Disk.BreakBlock(cell.SegmentFile(0), offset)
	rest := without(numbers(1, chunks), []int{victim})
	r.Expect("taken", takeAll(r), rest...)
	r.Kill()
	r.Open().SetConsumer(true)
	r.Expect("pushed after a restart", pushAll(r), rest...)
	r.Stop()

	o := hub.CheckOptions{Machine: r.Options.Machine, Payloads: true}
	if _, err := hub.Check(o); err == nil || !strings.Contains(err.Error(), fmt.Sprint("at offset ", offset-offset%cell.BlockBytes)) {
		t.Errorf("verify: %v", err)
	}
	unreadable, _, err := hub.GiveUp(o, true)
	if err != nil || len(unreadable) != 1 || unreadable[0].Problem != "4096 bytes cannot be read" {
		t.Errorf("gave up %+v: %v", unreadable, err)
	}
	r.Expect("pending", r.Open().Held(), rest...)
}

func TestAChunkWhoseConfirmationFailsComesAgain(t *testing.T) {
	for _, deliver := range []func(*simhub.Rig) []int{pushAll, takeAll} {
		r := simulated(t).Open()
		r.Send(1900, numbers(1, 6)...)
		r.SetConsumer(true)
		deliver(r)
		r.Disk.FailReads(0, 2) // through the page cache, and past it
		r.Settle(1)
		r.Settle(numbers(2, 6)...)
		r.Pass(r.Options.RedeliverAfter)
		r.Expect("delivered again", deliver(r), 1)
	}
}
