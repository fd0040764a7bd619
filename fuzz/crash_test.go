// The crash tests: many random crashes, and one at every change that a short workload makes.

package fuzz

import (
	"errors"
	"flag"
	"syscall"
	"testing"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs/sim"
)

var (
	crashes    = flag.Int("crashes", 1500, "how many crashes to simulate")
	firstSeed  = flag.Uint64("seed", 1, "the first seed; each serves for 50 runs of the hub")
	everyFault = flag.Bool("every-fault", false, "try every kind of crash at each change, where otherwise the kinds take turns")
)

const runsPerSeed = 50

var faultKinds = []error{sim.ErrKilled, syscall.EIO, syscall.ENOSPC}

func requireInjected(err error) {
	if err != nil && !errors.Is(err, sim.ErrKilled) && !errors.Is(err, syscall.EIO) && !errors.Is(err, syscall.ENOSPC) && !failedRead(err) {
		violate("the hub stopped for no injected reason: %v", err)
	}
}

// randomRun plans a fault, perhaps within recovery, and ends in a crash or a clean stop.
func (s *simulation) randomRun() {
	r := s.random
	if r.IntN(25) == 0 {
		s.options.CapacityBytes += int64(1+r.IntN(3)) * simhub.SegmentBytes
	}
	if r.IntN(40) == 0 {
		s.options.AckSlots++
		s.acked = map[hub.ID]confirmation{} // the old size still bounds what it remembers
	}
	if r.IntN(4) == 0 {
		s.disk.FailChange(1+r.IntN(pick(r, 30, 120)), pick(r, faultKinds...))
	}
	err := s.open()
	if err == nil {
		s.disk.FailChange(r.IntN(pick(r, 8, 60, 200)), pick(r, faultKinds...))
		err = s.work(r.IntN(40))
	}
	if err == nil && r.IntN(4) == 0 {
		err = s.checkLiveness(r.IntN(2) == 0)
	}
	requireInjected(err)
	if s.hub == nil {
		s.seen["crash in recovery"]++
	}
	if r.IntN(8) > 0 {
		s.disk.Kill()
	}
	closeErr := s.end()
	requireInjected(closeErr)
	clean := err == nil && closeErr == nil
	if clean {
		s.flushed()
	} else {
		s.seen["crash"]++
	}
	if r.IntN(2) == 0 {
		s.disk.CutPower()
	} else {
		s.disk.Restart()
	}
	if clean || r.IntN(4) == 0 {
		s.disk.WithSoundReads(func() { s.verify(clean) })
	}
}

func TestRandomCrashesKeepThePromises(t *testing.T) {
	seen := coverage{}
	seed := *firstSeed
	for ; seen["crash"] < *crashes; seed++ {
		s := newSimulation(seed, seed, seen)
		if err := attempt(func() {
			for range runsPerSeed {
				s.randomRun()
			}
		}); err != nil {
			t.Fatalf("%v\nreplay: go test ./fuzz -run %s -seed %d -crashes 1", err, t.Name(), seed)
		}
	}
	t.Logf("seeds %d to %d: %v", *firstSeed, seed-1, seen)
	if *crashes >= 1000 {
		requireSeen(t, seen, "crash in recovery", "growing the ring", "resizing the acknowledged set", "dropped a torn write from past the synced point",
			"a start failed on a read", "a request failed on a read", "a batch", "a chunk was taken", "a drop",
			"all were pushed", "all were taken", "finished a loss that a crash had cut short", "the wall clock has stepped")
	}
}

func requireSeen(t *testing.T, seen coverage, events ...string) {
	t.Helper()
	for _, event := range append(events, "merged sparse segments", "pending chunks were lost") {
		if seen[event] == 0 {
			t.Errorf("the workload never reached %q", event)
		}
	}
}

// shortWorkload creates a ring, goes round it, leaving a few chunks pending, until it merges and evicts, and closes it.
func shortWorkload(diskSeed uint64, seen coverage) (*simulation, func() error) {
	s := newSimulation(7, diskSeed, seen)
	s.options.OnFull, s.options.TTL, s.options.LowMarkPct, s.options.HighMarkPct = hub.Evict, 0, 10, 20
	s.confirmPct, s.stragglerPct, s.chunkBytesMax, s.failsReads = 60, 20, 3000, false
	return s, func() error {
		return errors.Join(s.openAndWork(60), s.end())
	}
}

func TestCrashAtEveryChangeKeepsThePromises(t *testing.T) {
	seen := coverage{}
	s, run := shortWorkload(0, seen)
	if err := run(); err != nil {
		t.Fatal(err)
	}
	requireSeen(t, seen)
	changes := s.disk.Changes()
	for nth := 1; nth <= changes; nth++ {
		for variant, fault := range []error{sim.ErrKilled, sim.ErrKilled, syscall.EIO} {
			if !*everyFault && variant != nth%3 {
				continue
			}
			s, run := shortWorkload(uint64(nth), coverage{})
			if err := attempt(func() {
				s.disk.FailChange(nth, fault)
				if err := run(); !errors.Is(err, fault) {
					violate("the fault was not reported: %v", err)
				}
				// Where the page cache survives, it is the danger: the power then goes after a recovery.
				s.disk.Restart()
				if variant == 0 {
					s.disk.CutPower()
				}
				for range 2 {
					if err := s.openAndWork(2); err != nil {
						violate("after the crash: %v", err)
					}
					s.disk.Kill()
					requireInjected(s.end())
					s.disk.CutPowerKeepingNothing()
				}
			}); err != nil {
				t.Fatalf("%v at change %d of %d: %v", fault, nth, changes, err)
			}
		}
	}
	t.Logf("crashed at each of %d changes", changes)
}
