package index

import (
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"slimhub/internal/testing/resident"
)

func counter(n int) (id ID) {
	binary.BigEndian.PutUint64(id[8:], uint64(n))
	return id
}

func newTable(t interface{ Fatal(...any) }, capacity, places int) *Table {
	table, err := NewTable(capacity, places, 42)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// TestMain fixes rapid's seed unless one is given, so that CI runs the same cases each time.
func TestMain(m *testing.M) {
	os.Args = slices.Insert(os.Args, 1, "-rapid.seed=1")
	m.Run()
}

func TestTheTableNeverMissesAPairEvenOverItsCapacity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const places = 8
		table := newTable(t, 10, places)
		defer table.Close()
		var pairs [][2]int
		for range rapid.IntRange(1, 60).Draw(t, "rounds") {
			switch n, place := rapid.IntRange(0, 50).Draw(t, "id"), rapid.IntRange(0, places-1).Draw(t, "place"); rapid.IntRange(0, 9).Draw(t, "op") {
			case 0:
				doomed := make([]bool, places)
				doomed[place] = true
				table.RemovePlaces(doomed)
				pairs = slices.DeleteFunc(pairs, func(p [2]int) bool { return p[1] == place })
			case 1, 2, 3:
				if n < len(pairs) {
					table.Remove(counter(pairs[n][0]), uint32(pairs[n][1]))
					pairs = slices.Delete(pairs, n, n+1)
				}
			default:
				table.AddAll([]ID{counter(n), counter(n + 1), counter(n + 2), counter(0)}, uint32(place))
				pairs = append(pairs, [2]int{n, place}, [2]int{n + 1, place}, [2]int{n + 2, place}, [2]int{0, place})
			}
		}
		for n := range 53 {
			var want []uint32
			for _, p := range pairs {
				if p[0] == n {
					want = append(want, uint32(p[1]))
				}
			}
			got := table.Places(counter(n), nil)
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(slices.Compact(got), slices.Compact(want)) {
				t.Fatalf("id %d is at %v, and the table says %v", n, want, got)
			}
		}
	})
}

func TestAFullTableOfCountersSpillsNothingAndRarelyMisleads(t *testing.T) {
	const capacity, places = 200_000, 1 << 16
	table := newTable(t, capacity, places)
	defer table.Close()
	for n := range 3 * capacity { // two laps of first in, first out at full load
		if n >= capacity {
			table.Remove(counter(n-capacity), uint32((n-capacity)%places))
		}
		table.Add(counter(n), uint32(n%places))
	}
	hints := 0
	for n := range capacity {
		hints += len(table.Places(counter(n), nil))
		if !slices.Contains(table.Places(counter(2*capacity+n), nil), uint32((2*capacity+n)%places)) {
			t.Fatalf("id %d is missing", 2*capacity+n)
		}
	}
	if expected := capacity * places >> 28; len(table.spill) > 0 || hints > 2*expected {
		t.Errorf("%d spilled, and %d hints for absent ids where %d are expected", len(table.spill), hints, expected)
	}
}

func residentBytes(b *testing.B) float64 {
	memory, err := resident.Of(os.Getpid())
	if err != nil {
		b.Fatal(err)
	}
	return memory.AnonymousMB * 1e6
}

// BenchmarkThreeMillionIDs reports the resident memory that each id costs, and the time to add one
// after looking it up, as the hub does.
func BenchmarkThreeMillionIDs(b *testing.B) {
	const ids, groupSize = 3_000_000, 64
	var grew float64
	var misled int
	for b.Loop() {
		before := residentBytes(b)
		table, places := newTable(b, ids, ids/groupSize+1), make([]uint32, 0, 16)
		misled = 0
		for n := range ids {
			misled += len(table.Places(counter(n), places))
			table.Add(counter(n), uint32(n/groupSize))
		}
		grew = residentBytes(b) - before
		table.Close()
	}
	b.ReportMetric(grew/ids, "bytes/id")
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/ids, "ns/id")
	b.ReportMetric(float64(misled)/ids*1e6, "false-hints/million")
}
