// Package gauge learns what a path can carry. A [Gauge] says how much must be in flight to fill it, and a
// [Ceiling] which chunks are too large to cross it between two drops.
//
// Both go by what happens end to end, from a chunk's sending to its receipt or confirmation, since a socket
// knows nothing of the hops behind a router. Times are on any one clock that never goes back.
// The package imports nothing of slimhub, and has no lock.
package gauge

import (
	"math"
	"time"
)

const (
	// FloorBytes may be in flight on a path of which nothing is known.
	FloorBytes = 32 << 10
	// ChunksMax and BytesMax bound what is in flight on the longest path: twice a rate times round trip of 8 MiB.
	ChunksMax = 16384
	BytesMax  = 16 << 20

	// spanMin keeps a short path from running dry whenever a disk or a processor is slow for a moment.
	spanMin = 250 * time.Millisecond
	// queueMax is the most that an allowance adds to a round trip.
	queueMax = time.Second
)

// A Gauge measures rate times round trip, as the amount that has landed within the last round trip.
// The zero value knows nothing.
type Gauge struct {
	// trip is the round trip of a message that waits in no queue.
	trip time.Duration
	// chunks and bytes are what has landed, of which each span forgets all but 1/e. landedAt is the latest landing.
	chunks, bytes float64
	landedAt      time.Duration
}

// A Departure is what must be remembered of a message until it lands.
type Departure struct {
	At time.Duration
	// unqueued says that little was in flight before it, so that its trip is the path's own.
	unqueued bool
}

// Depart describes a message of about this size, which leaves behind aheadBytes that are still in flight.
func Depart(now time.Duration, size, aheadBytes int64) Departure {
	return Departure{At: now, unqueued: aheadBytes <= max(FloorBytes, size)}
}

// Land notes that a message has come all the way.
func (g *Gauge) Land(now time.Duration, sent Departure, chunks int, bytes int64) {
	// A long trip may be only a long queue, which would justify itself. So it shows a longer path only
	// if the path also stood idle: nothing landed for much longer than this message takes at the known rate.
	idle := now - g.landedAt - time.Duration(float64(g.span())*min(1, float64(bytes)/(g.bytes+1)))
	switch trip := now - sent.At; {
	case sent.unqueued || trip < g.trip:
		g.trip = trip
	case idle > g.span()/2:
		g.trip = min(trip, g.span()+idle)
	}
	if now > g.landedAt {
		kept := math.Exp(-float64(now-g.landedAt) / float64(g.span()))
		g.chunks, g.bytes, g.landedAt = g.chunks*kept, g.bytes*kept, now
	}
	g.chunks, g.bytes = g.chunks+float64(chunks), g.bytes+float64(bytes)
}

func (g *Gauge) span() time.Duration { return max(g.trip, spanMin) }

// Allowance is how many bytes may be in flight. It doubles with each round trip until the path is full.
func (g *Gauge) Allowance() int64 {
	return max(FloorBytes, int64(g.bytes*(1+min(1, float64(queueMax)/float64(g.span())))))
}

// Needs is twice rate times round trip, which is as far as a bound on memory must give way to fill the path.
func (g *Gauge) Needs() (chunks int, bytes int64) {
	twice := 2 * float64(g.trip) / float64(g.span())
	return int(min(g.chunks*twice, ChunksMax)), int64(min(g.bytes*twice, BytesMax))
}
