// The small ring that the damage tests and the fuzz targets start from.

package fuzz

import (
	"slices"
	"testing"
	"time"

	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs/sim"
)

// sample is a cleanly stopped ring with a bit of everything: reused, merged, sealed and open
// segments, confirmed and expired chunks, and a wrapped acknowledged set.
type sample struct {
	disk *sim.Disk
	// earlier is the same folder at an earlier clean stop.
	earlier *sim.Disk
	pending []int
	// last is the highest chunk number ever stored.
	last int
}

func newSample(t testing.TB) sample { return newSampleFor(t, 0) }

func newSampleFor(t testing.TB, smallestChunkBytes int64) sample {
	r := simhub.OnDisk(t, sim.New(1))
	r.Options.TTL, r.Options.SmallestChunkBytes = time.Minute, smallestChunkBytes
	r.Open()
	r.Send(300, 1, 2)
	r.Pass(2 * time.Minute)
	var s sample
	for s.last = 2; s.last < 290; s.last += 8 {
		batch := simhub.Range(s.last+1, s.last+8)
		r.Send(900, batch...)
		r.Settle(batch[1:]...)
		if s.last == 250 {
			r.Stop()
			s.earlier = r.Disk.Clone()
			r.Open()
		}
	}
	r.Send(500, simhub.Range(s.last+1, s.last+20)...)
	s.last += 20
	s.pending = r.Held()
	if status := r.Status(); status.Evicted > 0 || len(s.pending) != 56 || len(r.Losses()) != 1 {
		t.Fatalf("the sample ring is not what it should be: %+v", status)
	}
	r.Stop()
	s.disk = r.Disk
	return s
}

// without returns the numbers of all that are not in some.
func without(all, some []int) []int {
	return slices.DeleteFunc(slices.Clone(all), func(n int) bool { return slices.Contains(some, n) })
}
