// Known kinds of failure: the edges of a segment, the disk, the ring, the process and the clock.

package fuzz

import (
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
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs"
)

func TestARecordMayEndAtOrNearASegmentsEnd(t *testing.T) {
	const first = 1000
	for over := -9; over <= 9; over++ {
		r := simhub.InDir(t, t.TempDir()).Open()
		r.Send(first, 1)
		r.Send(simhub.MaxChunkBytes-first-64+over, 2)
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
			var answers simhub.Receipts
			r.Put(simhub.ID(2), []byte("x"), &answers)
			err := r.Run(t.Context())
			changes := r.Disk.Changes()
			r.Put(simhub.ID(3), []byte("x"), &answers)
			if !errors.Is(err, cause) || errors.Is(err, hub.ErrFileSystemFull) != errors.Is(cause, syscall.ENOSPC) {
				t.Errorf("Run returned %v for %v", err, cause)
			}
			if len(answers) != 2 || answers[0].Refusal != hub.IO || answers[1].Refusal != hub.IO {
				t.Errorf("answers: %+v", answers)
			}
			r.Stop()
			if r.Disk.Changes() != changes {
				t.Error("the hub wrote after the disk had failed")
			}
		}
	}
}

func TestAFullRingTakesConfirmationsAndRecovers(t *testing.T) {
	r := simulated(t)
	r.Options.OnFull = hub.Reject
	r.Open().Send(simhub.MaxChunkBytes, numbers(1, 29)...)
	answers, err := r.Offer(100, 30, 1)
	r.Must(err)
	if answers[0].Refusal != hub.Full || !answers[1].Duplicate || r.Status().Level != hub.Critical {
		t.Fatalf("at 90%%: %+v, %v", answers, r.Status().Level)
	}
	r.Settle(1)
	r.Send(simhub.MaxChunkBytes, 30)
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
	r := simhub.InDir(t, t.TempDir()).Open()
	r.Send(3000, numbers(1, 40)...)
	r.Stop()
	r.Options.CapacityBytes *= 2
	r.Open().Send(3000, numbers(41, 100)...)
	r.Stop()
	before := folderContents(t, r.Options.Dir)
	for option, change := range map[string]func(*hub.Options){
		"capacity":       func(o *hub.Options) { o.CapacityBytes /= 2 },
		"segment-size":   func(o *hub.Options) { o.SegmentBytes *= 2 },
		"smallest-chunk": func(o *hub.Options) { o.SmallestChunkBytes = 256 },
		"max-chunk":      func(o *hub.Options) { o.SegmentBytes, o.MaxChunkBytes = 0, o.MaxChunkBytes+1 },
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
	r := simhub.InDir(t, t.TempDir())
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
	r := simhub.InDir(t, t.TempDir())
	var limit syscall.Rlimit
	r.Must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	r.Must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: limit.Max}))
	defer func() { r.Must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	r.Options.CapacityBytes = 300 * simhub.SegmentBytes
	r.Open().Send(simhub.MaxChunkBytes, numbers(1, 115)...)
	r.Send(simhub.MaxChunkBytes, numbers(116, 230)...)
	r.Stop()
	r.Expect("pending", r.Open().Held(), numbers(1, 230)...)
}

func TestMemoryDoesNotFollowTheRingsSize(t *testing.T) {
	const chunkBytes, chunks = 512 << 10, 96
	const lastSealed = chunks - chunks%7 // a segment holds 7, and the open one is not mapped
	r := simhub.InDir(t, t.TempDir())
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
		read++
		switch read {
		case chunks:
			runtime.ReadMemStats(&after)
		case lastSealed:
			maps, err := os.ReadFile("/proc/self/maps")
			r.Must(err)
			// One mapping for this reader, and one for the writer's.
			if mappings := strings.Count(string(maps), r.Options.Dir); mappings < 1 || mappings > 2 {
				t.Errorf("the ring has %d mappings", mappings)
			}
		}
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; read != chunks || allocated > 4*chunkBytes {
		t.Errorf("reading %d chunks allocated %d bytes", read, allocated)
	}
}

func TestClockStepsExpireNothing(t *testing.T) {
	const year = int64(365 * 24 * time.Hour)
	r := simulated(t).Open()
	var lastNs int64
	for n, wall := range []int64{0, 57 * year, -year, 90 * year, 57 * year} {
		r.Clock.Wall = wall
		r.Pass(24 * time.Hour)
		arrival := r.Send(100, n)[0].ArrivalNs
		if want := max(wall+int64(24*time.Hour), lastNs); n == 4 && arrival >= lastNs || n < 4 && arrival/1e7 != want/1e7 {
			t.Errorf("chunk %d arrived at %d, and the one before it at %d", n, arrival, lastNs)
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
	r := simhub.InDir(t, t.TempDir()).Open()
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
