package ranges

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestASetAgreesWithAnArrayOfBits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set Set
		var bits [41]bool
		number := rapid.Uint64Range(0, 40)
		for range 8 {
			from := number.Draw(t, "from")
			to := min(from+rapid.Uint64Range(0, 6).Draw(t, "length"), 40)
			set.Add(from, to)
			for n := from; n < to; n++ {
				bits[n] = true
			}
			from, to = number.Draw(t, "asked from"), number.Draw(t, "asked to")
			gaps := set.Gaps(to)
			var count, end uint64
			for i, member := range bits {
				n := uint64(i)
				if member {
					end = n + 1
				}
				if member && from <= n && n < to {
					count++
				}
				if set.FirstMissing(n) != n+uint64(slices.Index(bits[n:], false)) || gaps.Has(n) != (!member && n < to) {
					t.Fatalf("%v, with the gaps %v, is wrong at %d", set, gaps, n)
				}
			}
			if set.Count(from, to) != count || set.End() != end {
				t.Fatalf("%v: want a count of %d and an end of %d", set, count, end)
			}
		}
	})
}
