// Package ranges is a set of numbers whose size grows with its gaps, and not with its members.
// It imports nothing of slimhub. A Set's user guards it.
package ranges

import (
	"math"
	"slices"
	"sort"
)

// A Range is the numbers from From up to, and without, To.
type Range struct{ From, To uint64 }

// A Set is ranges in rising order that do not touch. The zero value is empty.
type Set []Range

// Add adds the numbers from from up to, and without, to.
func (s *Set) Add(from, to uint64) {
	if from >= to {
		return
	}
	set := *s
	first := sort.Search(len(set), func(i int) bool { return set[i].To >= from })
	end := sort.Search(len(set), func(i int) bool { return set[i].From > to })
	if first < end {
		from, to = min(from, set[first].From), max(to, set[end-1].To)
	}
	*s = slices.Replace(set, first, end, Range{from, to})
}

// FirstMissing returns the lowest number from n on that the set lacks.
func (s Set) FirstMissing(n uint64) uint64 {
	i := sort.Search(len(s), func(i int) bool { return s[i].To > n })
	if i < len(s) && s[i].From <= n {
		return s[i].To
	}
	return n
}

// FirstMember returns the lowest number from n on that the set has, or the largest of all numbers.
func (s Set) FirstMember(n uint64) uint64 {
	if i := sort.Search(len(s), func(i int) bool { return s[i].To > n }); i < len(s) {
		return max(s[i].From, n)
	}
	return math.MaxUint64
}

// Has reports whether n is in the set.
func (s Set) Has(n uint64) bool { return s.FirstMissing(n) > n }

// Count returns how many of the numbers from from up to, and without, to are in the set.
func (s Set) Count(from, to uint64) (count uint64) {
	first := sort.Search(len(s), func(i int) bool { return s[i].To > from })
	for _, r := range s[first:] {
		if max(r.From, from) >= to {
			break
		}
		count += min(r.To, to) - max(r.From, from)
	}
	return count
}

// End is one more than the highest member, or 0.
func (s Set) End() uint64 {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].To
}

// Gaps returns the numbers below end that the set lacks.
func (s Set) Gaps(end uint64) (gaps Set) {
	var from uint64
	for _, r := range s {
		gaps.Add(from, min(r.From, end))
		from = r.To
	}
	gaps.Add(from, end)
	return gaps
}
