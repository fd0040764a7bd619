package client

import "testing"

func TestRecentIDsHoldBetweenOneAndTwoGenerations(t *testing.T) {
	numbered := func(n int) ID { return ID{byte(n)} }
	const size = 10
	recent := newRecentIDs(size)
	for n := range 10 * size {
		if !recent.add(numbered(n)) || recent.add(numbered(max(0, n-size+1))) || len(recent.newer)+len(recent.older) > 2*size {
			t.Fatalf("after id %d: %d and %d remembered", n, len(recent.newer), len(recent.older))
		}
	}
}
