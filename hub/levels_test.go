package hub_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs"
)

// wholeSegment makes each chunk a thirty-second of the ring.
const wholeSegment = simhub.MaxChunkBytes

func expectLevel(t *testing.T, r *simhub.Rig, level hub.Level, usagePct int) {
	t.Helper()
	if s := r.Status(); s.Level != level || s.UsagePct != usagePct || (s.SuggestedInterval == 0) != (level == hub.Normal) {
		t.Fatalf("%v at %d%% with an interval of %v, want %v at %d%%", s.Level, s.UsagePct, s.SuggestedInterval, level, usagePct)
	}
}

func TestEvictDropsTheOldestDownToTheLowMark(t *testing.T) {
	r := simulated(t).Open()
	r.Send(wholeSegment, numbers(1, 25)...)
	expectLevel(t, r, hub.Normal, 78)
	r.Send(wholeSegment, 26)
	expectLevel(t, r, hub.Warning, 59)
	r.Expect("pending", r.Held(), numbers(8, 26)...)
	if got := r.Losses(); len(got) != 1 || got[0].Count != 7 || got[0].FirstSeq != 1 || got[0].LastSeq != 7 || len(r.LevelChanged()) != 1 {
		t.Errorf("%+v", got)
	}
	r.Pass(5*time.Second - time.Millisecond)
	expectLevel(t, r, hub.Warning, 59)
	r.Pass(time.Millisecond)
	expectLevel(t, r, hub.Normal, 59)
	if r.Send(wholeSegment, 1)[0].Duplicate {
		t.Error("an evicted id was not stored anew")
	}
}

func TestBytesUntilTheHighMarkFallWithEachChunk(t *testing.T) {
	r := simulated(t).Open()
	r.Send(wholeSegment, numbers(1, 24)...)
	r.Send(1000, 25)
	if got, want := r.Status().BytesUntilHighMark, int64(wholeSegment-1000); got != want {
		t.Errorf("%d bytes in the last segment under the mark, want %d", got, want)
	}
}

func TestRejectWarnsAtTheHighMarkUntilBackAtTheLowOne(t *testing.T) {
	r := simulated(t)
	r.Options.OnFull = hub.Reject
	r.Open().Send(wholeSegment, numbers(1, 26)...)
	expectLevel(t, r, hub.Warning, 81)
	r.Send(wholeSegment, 27, 28, 29)
	expectLevel(t, r, hub.Critical, 90)
	r.Settle(numbers(1, 9)...)
	expectLevel(t, r, hub.Warning, 62)
	r.Settle(10)
	expectLevel(t, r, hub.Normal, 59)
}

func TestMarksOfAHundredStillLeaveASpareSegment(t *testing.T) {
	r := simulated(t)
	r.Options.OnFull, r.Options.HighMarkPct, r.Options.CriticalMarkPct, r.Options.ExitMarkPct = hub.Reject, 100, 100, 100
	_, err := r.Open().Offer(wholeSegment, numbers(1, 40)...)
	r.Must(err)
	r.Expect("pending", r.Held(), numbers(1, 30)...)
}

func TestStragglersInAMostlyEmptyRingAreMergedAndNeverLost(t *testing.T) {
	for _, policy := range []hub.Policy{hub.Evict, hub.Reject} {
		r := simulated(t)
		r.Options.OnFull = policy
		r.Open()
		var stragglers []int
		for n := 1; n < 10*32*8; n += 16 { // ten laps
			r.Send(900, numbers(n, n+15)...)
			r.Settle(numbers(n+1, n+15)...)
			stragglers = append(stragglers, n)
			if len(stragglers) > 80 {
				r.Settle(stragglers[40])
				stragglers = append(stragglers[:40], stragglers[41:]...)
			}
		}
		r.CutPower()
		r.Expect("pending", r.Open().Held(), stragglers...)
		if chunk, ok, _ := r.Get(simhub.ID(17)); !ok || chunk.Seq != 17 {
			t.Errorf("chunk 17 is now %v, seq %d", ok, chunk.Seq)
		}
	}
}

func TestTinyChunksFillTheRingByCount(t *testing.T) {
	r := simulated(t)
	r.Options.OnFull = hub.Reject
	_, err := r.Open().Offer(1, numbers(1, 1000)...)
	r.Must(err)
	r.Expect("pending", r.Held(), numbers(1, 28*16+1)...)
}

func TestADrainingHubTakesNothingNewAndEvictsNothing(t *testing.T) {
	r := simulated(t)
	r.Options.OnFull = hub.Reject
	r.Open().Send(wholeSegment, numbers(1, 28)...)
	r.Stop()
	r.Options.OnFull, r.Options.Drain = hub.Evict, true
	got, err := r.Open().Offer(100, 1, 99)
	r.Must(err)
	if !got[0].Duplicate || got[1].Refusal != hub.Full {
		t.Errorf("%+v", got)
	}
	expectLevel(t, r, hub.Critical, 87)
}

func TestTheFileSystemsMarksNeedBothShareAndBytes(t *testing.T) {
	const gib = 1 << 30
	r := simulated(t)
	r.Options.MinFreeBytes = gib
	r.Open().Send(100, 1)
	for _, c := range []struct {
		space vfs.Space
		level hub.Level
	}{
		{vfs.Space{UsedBytes: 999 * gib, FreeBytes: gib}, hub.Normal},
		{vfs.Space{UsedBytes: gib / 8, FreeBytes: gib / 32}, hub.Normal},
		{vfs.Space{UsedBytes: 9 * gib, FreeBytes: gib - 1}, hub.Critical},
		{vfs.Space{UsedBytes: 99 * gib, FreeBytes: gib / 16}, hub.Critical},
		{vfs.Space{UsedBytes: gib, FreeBytes: gib}, hub.Normal},
	} {
		r.Disk.Room = c.space
		r.Pass(time.Second)
		expectLevel(t, r, c.level, 3)
	}
	r.Disk.Room = vfs.Space{UsedBytes: 99 * gib, FreeBytes: gib/16 - 1}
	if err := r.Tick(); !errors.Is(err, hub.ErrFileSystemFull) || !strings.Contains(err.Error(), "--drain --min-free 0") {
		t.Fatal(err)
	}
	r.Stop()
	r.Options.MinFreeBytes, r.Options.Drain = 0, true
	r.Expect("pending", r.Open().Held(), 1)
}

func TestARingThatDoesNotFitIsRefusedBeforeAnyFileIsMade(t *testing.T) {
	r := simulated(t)
	r.Disk.Room.FreeBytes = r.Options.CapacityBytes
	_, err := hub.Open(r.Options)
	if names, _ := r.Disk.List(); !errors.Is(err, hub.ErrFileSystemFull) || len(names) > 0 {
		t.Errorf("%v, leaving %v", err, names)
	}
}

func TestATrickleOfExpiriesSharesAnEntryAndTheListIsBounded(t *testing.T) {
	r := simulated(t)
	r.Options.TTL = time.Second
	r.Open()
	for n := 1; n <= 310; n++ {
		r.Send(100, n)
		r.Pass(map[bool]time.Duration{true: time.Minute, false: time.Second}[n <= 300])
	}
	r.CutPower()
	got := r.Open().Losses()
	if last := got[len(got)-1]; len(got) != 256 || last.Count != 11 || last.FirstSeq != 300 || last.LastSeq != 310 {
		t.Errorf("%d losses, the last %+v", len(got), last)
	}
}

func TestValidateNamesEveryMistake(t *testing.T) {
	o := hub.DefaultOptions()
	o.TTL, o.OnFull, o.LowMarkPct, o.WindowChunks, o.CapacityBytes = -1, "drop", 80, 0, 1<<20
	var named []string
	for _, problem := range o.Validate() {
		named = append(named, problem.Option)
	}
	if got := strings.Join(named, " "); got != "capacity data-dir ttl on-full low-mark window" {
		t.Error(got)
	}
}
