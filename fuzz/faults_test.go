// Kinds of failure that similar systems have shipped, each under the name of the right behaviour.
// Those that need the whole program (a frozen consumer, SIGINT) are in e2e.

package fuzz

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"slimhub/hub"
	"slimhub/internal/hubrig"
	"slimhub/internal/ondisk"
	"slimhub/internal/simdisk"
	"slimhub/internal/vfs"
)

var numbers = hubrig.Range

func simulated(t *testing.T) *hubrig.Rig { return hubrig.OnDisk(t, simdisk.New(1)) }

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
		r := hubrig.OnDisk(t, simdisk.New(seed)).Open()
		r.Send(700, 1, 2)
		r.Disk.FailChange(2, simdisk.ErrKilled) // the write is made, and the sync is not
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
		// The sender tries again with the same bytes, which must not complete the debris.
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
	for _, fault := range []error{simdisk.ErrKilled, syscall.EIO} {
		for seed := range uint64(20) {
			r := hubrig.OnDisk(t, simdisk.New(seed)).Open()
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
		r.Send(hubrig.MaxChunkBytes, n)
		r.Settle(n - 3)
	}
	r.Disk.FailChange(5, simdisk.ErrKilled) // as the next segment's header is synced
	if _, err := r.Offer(hubrig.MaxChunkBytes, 61); err == nil {
		t.Fatal("the crash was not reached")
	}
	r.Kill()
	crashUntilOpen(t, r)
	r.Expect("pending", without(r.Held(), []int{61}), 58, 59, 60)
}

// crashUntilOpen cuts the power at the first change that Open makes, then at the second, and so on.
func crashUntilOpen(t *testing.T, r *hubrig.Rig) {
	for nth := 1; r.Hub == nil; nth++ {
		r.Disk.CutPower()
		r.Disk.FailChange(nth, simdisk.ErrKilled)
		var err error
		if r.Hub, err = hub.Open(r.Options); err != nil && !errors.Is(err, simdisk.ErrKilled) {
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

func TestALostSegmentIsNamedAndTheRestIsServed(t *testing.T) {
	harms := map[string]func(path string) error{
		"zeroed":    func(path string) error { return os.WriteFile(path, make([]byte, hubrig.SegmentBytes), 0o600) },
		"cut short": func(path string) error { return os.Truncate(path, 5000) },
		"missing":   os.Remove,
	}
	for harm, do := range harms {
		for number, lost := range map[int][]int{1: numbers(5, 8), 2: numbers(9, 10)} {
			for _, running := range []bool{false, true} {
				r, name := hubrig.InDir(t, t.TempDir()).Open(), ondisk.SegmentFile(number)
				r.Send(1900, numbers(1, 10)...)
				if !running {
					r.Stop()
				}
				r.Must(do(filepath.Join(r.Options.Dir, name)))
				if !running {
					if report := r.Verify(); !report.Damaged() || report.Faults[0].File != name {
						t.Errorf("%s %s: verify says %+v", name, harm, report.Faults)
					}
					r.Open()
				}
				rest := without(numbers(1, 10), lost)
				r.Expect(name+" "+harm, r.Held(), rest...)
				if got := r.Losses(); len(got) != 1 || got[0].Reason != "corrupt" || int(got[0].Count) != len(lost) ||
					int(got[0].FirstSeq) != lost[0] || int(got[0].LastSeq) != lost[len(lost)-1] || !strings.Contains(r.Logs.String(), name) {
					t.Errorf("%s %s: losses %+v, and this log:\n%s", name, harm, got, &r.Logs)
				}
				r.Send(1900, lost...)
				r.Stop()
				r.Expect("after sending again", r.Open().Held(), append(rest, lost...)...)
			}
		}
	}
}

func flipPayloadOf(r *hubrig.Rig, n, size int) {
	path := filepath.Join(r.Options.Dir, ondisk.SegmentFile(0))
	contents, err := os.ReadFile(path)
	r.Must(err)
	contents[bytes.Index(contents, hubrig.Payload(n, size))+size/2] ^= 4
	r.Must(os.WriteFile(path, contents, 0o600))
}

func TestADamagedRecordIsPassedOverOnce(t *testing.T) {
	r := hubrig.InDir(t, t.TempDir()).Open()
	r.Send(1900, numbers(1, 6)...)
	flipPayloadOf(r, 2, 1900)
	r.SetConsumer(true)
	for range 2 {
		r.Replay()
		r.Expect("pushed", r.Pushed(), 1, 3, 4, 5, 6)
	}
	if got := r.Status().Corrupt; got != 1 || strings.Count(r.Logs.String(), "damaged chunks") != 1 {
		t.Errorf("%d counted, and this log:\n%s", got, &r.Logs)
	}
}

func TestARepeatOfADamagedChunkIsStored(t *testing.T) {
	r := hubrig.InDir(t, t.TempDir()).Open()
	r.Send(1900, numbers(1, 6)...)
	flipPayloadOf(r, 2, 1900)
	if answers := r.Send(1900, 1, 2); !answers[0].Duplicate || answers[1].Duplicate || r.Status().Corrupt != 1 {
		t.Errorf("%+v", answers)
	}
	r.Expect("pending", r.Held(), 1, 3, 4, 5, 6, 2)
}

func TestSegmentsAreTrustedOverOlderSideFiles(t *testing.T) {
	s := newSample(t)
	for _, stale := range []func(string) []byte{s.earlier.Contents, func(string) []byte { return nil }} {
		r := hubrig.OnDisk(t, s.disk.Clone())
		r.Options.OnFull = hub.Reject
		for _, name := range []string{ondisk.RingFile, ondisk.AckedFile, ondisk.LossesFile} {
			r.Disk.Replace(name, stale(name))
		}
		held := r.Open().Held()
		r.Expect("lost", without(s.pending, held))
		lastSeq := r.Status().LastSeq
		r.Settle(held...)
		r.Send(100, s.last+1)
		if chunk, _, _ := r.Get(hubrig.ID(s.last + 1)); chunk.Seq <= lastSeq || lastSeq != uint64(s.last) {
			t.Errorf("seq %d follows %d, and %d were stored", chunk.Seq, lastSeq, s.last)
		}
	}
}

func TestSeqIsNotReusedOnceEverythingIsConfirmed(t *testing.T) {
	r := simulated(t).Open()
	loseSegments := func() {
		r.CutPower()
		for number := range 32 {
			r.Disk.Replace(ondisk.SegmentFile(number), nil)
		}
	}
	var last uint64
	for n, stop := range []func(){r.Stop, r.CutPower, r.Kill, loseSegments, r.Stop} {
		r.Send(100, n)
		chunk, _, _ := r.Get(hubrig.ID(n))
		if chunk.Seq <= last {
			t.Fatalf("seq %d follows %d", chunk.Seq, last)
		}
		last = chunk.Seq
		r.Settle(n)
		stop()
		if got := r.Open().Status().LastSeq; got != last {
			t.Fatalf("last_seq is %d, not %d", got, last)
		}
	}
}

func TestARecordMayEndAtOrNearASegmentsEnd(t *testing.T) {
	const first = 1000
	for over := -9; over <= 9; over++ {
		r := hubrig.InDir(t, t.TempDir()).Open()
		r.Send(first, 1)
		r.Send(hubrig.MaxChunkBytes-first-64+over, 2)
		if got, want := r.Status().UsagePct, 100*(1+min(max(over, 0), 1))/32; got != want {
			t.Errorf("%d bytes over: usage %d%%, want %d%%", over, got, want)
		}
		r.Send(1, 3)
		r.Stop()
		r.Expect("pending", r.Open().Held(), 1, 2, 3)
	}
}

func TestAFailedWriteOrSyncIsNeverACKedOrRetried(t *testing.T) {
	for _, cause := range []error{syscall.EIO, syscall.ENOSPC} {
		for nth := 1; nth <= 2; nth++ {
			r := simulated(t).Open()
			r.Send(100, 1)
			r.Disk.FailChange(nth, cause)
			var answers hubrig.Receipts
			r.Put(hubrig.ID(2), []byte("x"), &answers)
			err := r.Run(t.Context())
			changes := r.Disk.Changes()
			r.Put(hubrig.ID(3), []byte("x"), &answers)
			if !errors.Is(err, cause) || errors.Is(err, hub.ErrFileSystemFull) != errors.Is(cause, syscall.ENOSPC) {
				t.Errorf("Run returned %v for %v", err, cause)
			}
			if len(answers) != 2 || answers[0].Refusal != hub.IO || answers[1].Refusal != hub.IO {
				t.Errorf("answers: %+v", answers)
			}
			if r.Stop(); r.Disk.Changes() != changes {
				t.Error("the hub wrote after the disk had failed")
			}
		}
	}
}

func TestAFullRingTakesConfirmationsAndRecovers(t *testing.T) {
	r := simulated(t)
	r.Options.OnFull = hub.Reject
	r.Open().Send(hubrig.MaxChunkBytes, numbers(1, 29)...)
	answers, err := r.Offer(100, 30, 1)
	if r.Must(err); answers[0].Refusal != hub.Full || !answers[1].Duplicate || r.Status().Level != hub.Critical {
		t.Fatalf("at 90%%: %+v, %v", answers, r.Status().Level)
	}
	r.Settle(1)
	r.Send(hubrig.MaxChunkBytes, 30)
	r.Expect("pending", r.Held(), numbers(2, 30)...)
}

func folderContents(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	contents := map[string]string{}
	for _, entry := range entries {
		raw, readErr := os.ReadFile(filepath.Join(dir, entry.Name()))
		contents[entry.Name()], err = string(raw), errors.Join(err, readErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func TestAnotherSizeGrowsTheRingOrIsRefusedWithTheWayOut(t *testing.T) {
	r := hubrig.InDir(t, t.TempDir()).Open()
	r.Send(3000, numbers(1, 40)...)
	r.Stop()
	r.Options.CapacityBytes *= 2
	r.Open().Send(3000, numbers(41, 100)...)
	r.Stop()
	before := folderContents(t, r.Options.Dir)
	for option, change := range map[string]func(*hub.Options){
		"capacity":     func(o *hub.Options) { o.CapacityBytes /= 2 },
		"segment-size": func(o *hub.Options) { o.SegmentBytes *= 2 },
		"max-chunk":    func(o *hub.Options) { o.SegmentBytes, o.MaxChunkBytes = 0, o.MaxChunkBytes+1 },
	} {
		o := r.Options
		change(&o)
		_, err := hub.Open(o)
		if refusal, ok := errors.AsType[*hub.OptionError](err); !ok || refusal.Option != option || !strings.Contains(refusal.Problem, "--drain") {
			t.Errorf("another %s: %v", option, err)
		}
	}
	if !reflect.DeepEqual(before, folderContents(t, r.Options.Dir)) {
		t.Error("a refusal changed the folder")
	}
	r.Options.CapacityBytes, r.Options.SegmentBytes = 0, 0
	r.Expect("pending", r.Open().Held(), numbers(1, 100)...)
}

func TestEveryStoredChunkIsAccountedFor(t *testing.T) {
	r := hubrig.InDir(t, t.TempDir())
	r.Options.TTL = time.Hour
	r.Open().Send(1900, numbers(1, 6)...)
	flipPayloadOf(r, 2, 1900)
	r.Settle(r.Held()[0])
	r.Pass(time.Hour)
	r.Send(1900, numbers(7, 300)...)
	s := r.Status()
	if s.Confirmed != 1 || s.Corrupt != 1 || s.Expired != 4 || s.Evicted == 0 || s.Stored != 300 || uint64(len(r.Held()))+s.Evicted != 294 {
		t.Fatalf("%+v", s)
	}
	r.Stop()
	listed := map[string]uint64{}
	for _, loss := range r.Open().Losses() {
		listed[loss.Reason] += loss.Count
	}
	if want := (map[string]uint64{"corrupt": 1, "expired": 4, "evicted": s.Evicted}); !reflect.DeepEqual(listed, want) {
		t.Errorf("after a restart the losses add up to %v, not %v", listed, want)
	}
}

func TestHundredsOfSegmentsNeedFewOpenFiles(t *testing.T) {
	r := hubrig.InDir(t, t.TempDir())
	var limit syscall.Rlimit
	r.Must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	r.Must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: limit.Max}))
	defer func() { r.Must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	r.Options.CapacityBytes = 300 * hubrig.SegmentBytes
	r.Open().Send(hubrig.MaxChunkBytes, numbers(1, 115)...)
	r.Send(hubrig.MaxChunkBytes, numbers(116, 230)...)
	r.Stop()
	r.Expect("pending", r.Open().Held(), numbers(1, 230)...)
}

func TestMemoryDoesNotFollowTheRingsSize(t *testing.T) {
	const chunkBytes, chunks = 512 << 10, 96
	r := hubrig.InDir(t, t.TempDir())
	r.Options.CapacityBytes, r.Options.SegmentBytes, r.Options.MaxChunkBytes = 128<<20, 0, chunkBytes
	r.Open()
	for n := range chunks {
		r.Send(chunkBytes, n)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	read := 0
	for _, err := range r.Pending(0) {
		r.Must(err)
		if read++; read == chunks {
			runtime.ReadMemStats(&after)
			maps, err := os.ReadFile("/proc/self/maps")
			r.Must(err)
			// One window for this reader, and one for the writer's.
			if windows := strings.Count(string(maps), r.Options.Dir); windows < 1 || windows > 2 {
				t.Errorf("%d windows of the ring are mapped", windows)
			}
		}
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; read != chunks || allocated > 4*chunkBytes {
		t.Errorf("reading %d chunks allocated %d bytes", read, allocated)
	}
}

func TestClockStepsKeepOrderAndExpireNothing(t *testing.T) {
	const year = int64(365 * 24 * time.Hour)
	r := simulated(t).Open()
	var lastNs int64
	for n, wall := range []int64{0, 56 * year, -year, 90 * year, 56 * year} {
		r.Clock.Wall = wall
		r.Pass(24 * time.Hour)
		arrival := r.Send(100, n)[0].ArrivalNs
		if arrival < lastNs {
			t.Errorf("chunk %d arrived before the one before it", n)
		}
		lastNs = arrival
		r.CutPower()
		r.Clock.Running += 1000 * time.Hour // an outage
		r.Open()
	}
	r.Pass(3*24*time.Hour - time.Millisecond)
	r.Expect("pending just short of seven running days", r.Held(), 0, 1, 2, 3, 4)
	r.Pass(time.Millisecond)
	r.Expect("pending after them", r.Held(), 1, 2, 3, 4)
}

func TestAConfirmedChunkSentAgainIsACKedAndNotDelivered(t *testing.T) {
	r := simulated(t).Open()
	r.Send(100, 1)
	r.Settle(1)
	r.CutPower()
	r.Open().Pass(24*time.Hour - time.Millisecond)
	if !r.Send(100, 1)[0].Duplicate || r.Held() != nil {
		t.Fatal("it was stored again")
	}
	r.Pass(time.Millisecond)
	r.Send(100, 1)
	r.Expect("pending after --ack-ttl", r.Held(), 1)
}

func TestASecondHubOnAFolderIsRefusedAndTouchesNothing(t *testing.T) {
	r := hubrig.InDir(t, t.TempDir()).Open()
	r.Send(100, 1)
	before := folderContents(t, r.Options.Dir)
	_, openErr := hub.Open(r.Options)
	_, checkErr := hub.Check(hub.CheckOptions{Dir: r.Options.Dir})
	if !errors.Is(openErr, vfs.ErrLocked) || !errors.Is(checkErr, vfs.ErrLocked) {
		t.Errorf("a second hub: %v; the checker: %v", openErr, checkErr)
	}
	if !reflect.DeepEqual(before, folderContents(t, r.Options.Dir)) {
		t.Error("the folder changed")
	}
}
