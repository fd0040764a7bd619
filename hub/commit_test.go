package hub_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs/sim"
)

var numbers = simhub.Range

func simulated(t *testing.T) *simhub.Rig { return simhub.OnDisk(t, sim.New(1)) }

type answers chan hub.Receipt

func (a answers) Answer(r hub.Receipt) { a <- r }

// holdSync starts a commit and returns once it is within its sync, which lasts until release.
func holdSync(t *testing.T, r *simhub.Rig) (release func()) {
	entered, released, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	hold := sync.OnceFunc(func() { close(entered); <-released })
	r.Disk.BeforeSync = func(string) { hold() }
	go func() { done <- r.Commit() }()
	select {
	case <-entered:
	case err := <-done:
		t.Fatalf("the commit ended with no sync: %v", err)
	}
	release = sync.OnceFunc(func() { close(released); r.Must(<-done) })
	t.Cleanup(release)
	return release
}

func TestNoACKOrDeliveryLeavesBeforeTheSyncReturns(t *testing.T) {
	r, got := simulated(t).Open(), make(answers, 3)
	r.SetConsumer(true)
	r.Put(simhub.ID(1), simhub.Payload(1, 100), got)
	r.Put(simhub.ID(1), []byte("a duplicate in the same batch"), got)
	release := holdSync(t, r)
	r.Put(simhub.ID(1), []byte("a duplicate during the sync"), got)
	if len(got) > 0 || r.Pushed() != nil || r.Held() != nil || r.Status().Stored > 0 {
		t.Fatalf("%d answers, or the chunk itself, left during the sync", len(got))
	}
	release()
	r.Must(r.Commit())
	first := <-got
	for _, later := range []hub.Receipt{<-got, <-got} {
		if want := (hub.Receipt{ID: simhub.ID(1), Duplicate: true, ArrivalNs: first.ArrivalNs}); later != want || first.Duplicate {
			t.Errorf("got %+v and then %+v", first, later)
		}
	}
	r.Expect("pushed, with the first payload", r.Pushed(), 1)
}

func TestWhatIsWrittenDuringASyncWaitsForTheNext(t *testing.T) {
	r, got := simulated(t), make(answers, 3)
	r.Options.Machine.Concurrent = true
	r.Open()
	entered, release, done := make(chan struct{}), make(chan struct{}), make(chan error)
	r.Disk.BeforeSync = func(string) { entered <- struct{}{}; <-release }
	r.Put(simhub.ID(1), simhub.Payload(1, 3000), got)
	go func() { done <- r.Commit() }()
	<-entered
	changes := r.Disk.Changes()
	r.Put(simhub.ID(2), simhub.Payload(2, 1500), got)
	r.Put(simhub.ID(2), simhub.Payload(2, 1500), got)
	for r.Disk.Changes() == changes { // looking up the duplicate writes chunk 2 out
		runtime.Gosched()
	}
	if len(got) > 0 {
		t.Error("an answer left during the first sync")
	}
	release <- struct{}{}
	<-entered
	if first := <-got; first.ID != simhub.ID(1) || len(got) > 0 || !slices.Equal(r.Held(), []int{1}) {
		t.Errorf("the first sync answered %+v and %d more, and shows %v", first, len(got), r.Held())
	}
	r.Disk.BeforeSync = nil
	close(release)
	r.Must(<-done)
	if len(got) != 2 {
		t.Errorf("the second sync answered %d", len(got))
	}
}

func TestFullStagingHoldsTheCallerAndThenSaysBusy(t *testing.T) {
	r, got := simulated(t).Open(), make(answers, 5000)
	r.Put(simhub.ID(0), []byte{1}, got)
	release := holdSync(t, r)
	staged := 0
	var held time.Duration
	for ; len(got) == 0; staged++ {
		start := time.Now()
		r.Put(simhub.ID(0), []byte{1}, got)
		held = time.Since(start)
	}
	r.Put(simhub.ID(0), []byte{1}, got)
	if first, second := <-got, <-got; first.Refusal != hub.Busy || second.Refusal != hub.Busy || held < time.Second || staged != 4097 {
		t.Fatalf("put %d was held for %v, and got %+v", staged, held, first)
	}
	release()
	r.Must(r.Commit())
	r.Send(100, 1)
	if s := r.Status(); len(got) != 4097 || s.Rejected != 2 || s.Duplicate != 4096 {
		t.Errorf("%d answers, %+v", len(got), s)
	}
}

func TestAProgramThatCommitsByItselfCanStageAMebibyte(t *testing.T) {
	r := simhub.InDir(t, t.TempDir())
	r.Options.CapacityBytes, r.Options.SegmentBytes = 64<<20, 2<<20
	r.Open()
	const chunks = 1024
	var got simhub.Receipts
	for i := range chunks {
		r.Put(simhub.ID(i), make([]byte, 1<<10), &got)
	}
	r.Must(r.Commit())
	if s := r.Status(); len(got) != chunks || s.PendingChunks != chunks {
		t.Errorf("%d answers, %+v", len(got), s)
	}
}

func TestEmptyAndOversizedChunksAreRefusedAtOnce(t *testing.T) {
	r := simulated(t).Open()
	var got simhub.Receipts
	r.Put(simhub.ID(1), nil, &got)
	r.Put(simhub.ID(2), make([]byte, simhub.MaxChunkBytes+1), &got)
	if want := (simhub.Receipts{{ID: simhub.ID(1), Refusal: hub.Empty}, {ID: simhub.ID(2), Refusal: hub.TooLarge}}); !slices.Equal(got, want) {
		t.Errorf("%+v", got)
	}
}

type discard struct{}

func (discard) Answer(hub.Receipt) {}

func TestStoringAChunkAllocatesNothing(t *testing.T) {
	r := simhub.InDir(t, t.TempDir())
	r.Options.CapacityBytes, r.Options.SegmentBytes = 256<<20, 8<<20
	r.Open()
	payload, n := make([]byte, 1000), 0
	commit := func() {
		for range 10 { // all within one segment, since opening the next does allocate
			n++
			r.Put(simhub.ID(n), payload, discard{})
		}
		r.Must(r.Commit())
	}
	commit() // two buffers take turns, and AllocsPerRun warms only one
	if allocations := testing.AllocsPerRun(100, commit); allocations > 0 || r.Status().Stored != uint64(n) {
		t.Errorf("%v allocations for 10 chunks; %d of %d stored", allocations, r.Status().Stored, n)
	}
}

func TestStoppingAnswersWhatIsStagedAndKeepsConfirmations(t *testing.T) {
	r, got := simulated(t).Open(), make(answers, 2)
	r.Send(100, 1)
	r.Confirm([]hub.ID{simhub.ID(1)}, nil)
	r.Put(simhub.ID(2), simhub.Payload(2, 100), got)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	r.Must(r.Run(stopped))
	r.Put(simhub.ID(3), simhub.Payload(3, 100), got)
	if before, after := <-got, <-got; before.Refusal != "" || after.Refusal != hub.Busy || !r.Status().Stopped {
		t.Errorf("before the stop %+v, after it %+v", before, after)
	}
	r.CutPower()
	r.Expect("pending", r.Open().Held(), 2)
}

func TestAConfirmationCountsKnownAndUnknownIDs(t *testing.T) {
	r := simulated(t).Open()
	r.Send(100, 1, 2, 3)
	if got := r.Settle(1, 3, 3, 9); got != (hub.Confirmation{Confirmed: 2, Unknown: 2}) {
		t.Errorf("%+v", got)
	}
	var refused error
	r.Confirm(make([]hub.ID, 65537), func(_ hub.Confirmation, err error) { refused = err })
	if s := r.Status(); refused == nil || s.Confirmed != 2 || s.UnknownConfirm != 2 || s.Malformed != 1 || s.PendingBytes != 100 {
		t.Errorf("%v, %+v", refused, s)
	}
}

func TestAckTTLZeroTakesConfirmedIDsAnew(t *testing.T) {
	r := simulated(t).Open()
	r.Send(100, 1)
	r.Settle(1)
	r.Stop()
	r.Options.AckTTL = 0
	r.Open().Send(100, 1)
	r.Expect("pending", r.Held(), 1)
}

func TestAForeignFolderIsRefusedUntouched(t *testing.T) {
	r := simhub.InDir(t, t.TempDir())
	r.Must(os.Mkdir(filepath.Join(r.Options.Dir, "lost+found"), 0o700))
	r.Must(os.WriteFile(filepath.Join(r.Options.Dir, "conf"), nil, 0o600))
	_, err := hub.Open(r.Options)
	entries, _ := os.ReadDir(r.Options.Dir)
	if refusal, ok := errors.AsType[*hub.OptionError](err); !ok || !strings.Contains(refusal.Problem, `"conf"`) || len(entries) != 2 {
		t.Fatalf("%v, with %d files", err, len(entries))
	}
	r.Must(os.Remove(filepath.Join(r.Options.Dir, "conf")))
	r.Open()
}

// The race detector's test: senders, a pusher that confirms, and pullers, while the ring laps and merges.
func TestReadersSeeEveryChunkWhileTheRingTurnsUnderThem(t *testing.T) {
	const chunks, stragglerEvery = 3000, 25
	r := simhub.InDir(t, t.TempDir())
	r.Options.OnFull, r.Options.Machine = hub.Reject, nil
	r.Options.Log = simhub.SmallOptions().Log
	r.Options.RedeliverAfter = time.Hour // no straggler comes again, however long the syncs take
	r.Open().SetConsumer(true)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := r.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	pushed := make(chan int, chunks)
	running.Go(func() {
		r.Push(ctx, func(c hub.Chunk) {
			n := simhub.Number(c.ID)
			if pushed <- n; n%stragglerEvery != 0 {
				r.Confirm([]hub.ID{c.ID}, nil)
			}
		})
	})
	running.Go(func() {
		for ctx.Err() == nil {
			last, next := r.Status().LastSeq, stragglerEvery
			for c, err := range r.Pending(0) {
				n := simhub.Number(c.ID)
				if err != nil || n > next || !slices.Equal(c.Payload, simhub.Payload(n, 600)) {
					t.Errorf("a pull gave chunk %d, %v, where straggler %d was to come", n, err, next)
				} else if n == next {
					next += stragglerEvery
				}
			}
			if next <= int(last) {
				t.Errorf("a pull missed straggler %d", next)
			}
		}
	})
	got := make(answers, 10)
	for n := 1; n <= chunks; n += 10 {
		for i := range 10 {
			r.Put(simhub.ID(n+i), simhub.Payload(n+i, 600), got)
		}
		for i := range 10 {
			if answer := <-got; answer.Refusal != "" || <-pushed != n+i {
				t.Fatalf("chunk %d: %+v", n+i, answer)
			}
		}
	}
}
