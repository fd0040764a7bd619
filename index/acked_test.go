package index

import (
	"errors"
	"log/slog"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
	"slimhub/internal/vfs/sim"
)

func TestTheAcknowledgedSetIsTheNewestIDsThroughRestartsAndResizes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		disk := sim.New(1)
		sizes := rapid.SampledFrom([]int{1, 7, 130, pageSlots, pageSlots + 1, 2*pageSlots + 300})
		slots, next, now := sizes.Draw(t, "slots"), 0, int64(0)
		// fifo has an entry for each slot, oldest first. An id that was added again leaves a -1.
		var fifo []int
		confirmedAt := map[int]int64{}
		for range 3 {
			set, err := OpenAcked(disk, ID{1}, slots, 1, slog.New(slog.DiscardHandler))
			must(err)
			again := rapid.IntRange(2, 50).Draw(t, "again")
			for i := range rapid.IntRange(0, 2*slots).Draw(t, "adds") {
				n := next
				next++
				if i%again == 1 {
					n = max(next-2*again, 0)
					if at := slices.Index(fifo, n); at >= 0 {
						fifo[at] = -1
					}
				}
				now++
				must(set.Add(counter(n), now))
				fifo, confirmedAt[n] = append(fifo, n), now
				fifo = fifo[max(len(fifo)-slots, 0):]
			}
			held := map[int]bool{}
			for _, n := range fifo {
				held[n] = true
			}
			for n := range next {
				if at, ok := set.ConfirmedAt(counter(n)); ok != held[n] || (ok && at != confirmedAt[n]) {
					t.Fatalf("id %d: %v at %d, want %v at %d", n, ok, at, held[n], confirmedAt[n])
				}
			}
			must(set.Sync())
			must(set.Close())
			disk.CutPowerKeepingNothing()
			if resized := sizes.Draw(t, "resized"); resized != slots {
				slots, fifo = resized, slices.DeleteFunc(fifo, func(n int) bool { return n < 0 })
				fifo = fifo[max(len(fifo)-slots, 0):]
			}
		}
	})
}

func TestOneIDConfirmedOverAndOverTakesOneHint(t *testing.T) {
	set, err := OpenAcked(sim.New(1), ID{1}, 5000, 1, slog.New(slog.DiscardHandler))
	for now := int64(0); err == nil && now < 8000; now++ {
		err = set.Add(counter(1), now)
	}
	if err != nil {
		t.Fatal(err)
	}
	if hints := set.hints.Places(counter(1), nil); len(hints) != 1 {
		t.Errorf("%d hints", len(hints))
	}
	if err := set.Close(); err != nil {
		t.Error(err)
	}
}

func TestAnUnreadablePageCostsOnlyItsOwnIDs(t *testing.T) {
	disk, log := sim.New(1), slog.New(slog.DiscardHandler)
	set, err := OpenAcked(disk, ID{1}, 3*pageSlots, 1, log)
	const last = 4*pageSlots + 9 // ten slots into the second page, on the second lap
	for n := 0; err == nil && n <= last; n++ {
		if n == 3*pageSlots {
			disk.BreakBlock(cell.AckedFile, int(slotOffset(pageSlots+500)))
		}
		err = set.Add(counter(n), int64(n))
	}
	if err := errors.Join(err, set.Sync()); err != nil {
		t.Fatal(err)
	}
	for n := range last + 1 {
		_, held := set.ConfirmedAt(counter(n))
		if hints := set.hints.Places(counter(n), nil); held != (n >= 2*pageSlots) || (!held && len(hints) > 0) {
			t.Fatalf("id %d: held %v, with %d hints", n, held, len(hints))
		}
	}
	before := disk.Contents(cell.AckedFile)
	if _, err := OpenAcked(disk, ID{1}, pageSlots, 1, log); !vfs.Unreadable(err) || !slices.Equal(before, disk.Contents(cell.AckedFile)) {
		t.Errorf("a start that cannot read the set: %v", err)
	}
}
