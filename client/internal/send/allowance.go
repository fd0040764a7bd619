// How many bytes may be in flight: put to one endpoint, and not yet known to have crossed its link.
//
// A slow link is waited for here, and not inside a put. That keeps chunks free to move
// when the link is lost, and is what zen.Options.Paced promises to the engine.

package send

import (
	"time"

	"slimhub/internal/wakeup"
	"slimhub/internal/zen"
)

const (
	// messageBytes is about what a key and Zenoh's headers add to a chunk that travels alone.
	messageBytes = 128
	// carriedPeriod is the step in which an allowance forgets what the link has carried.
	carriedPeriod = 500 * time.Millisecond
)

// An allowance admits what the engine can always queue, or what the link carried in the
// last second if that is more. On a fast link it doubles with each round trip.
type allowance struct {
	inFlightBytes int64
	spent         bool // spent says that the writer waits for some of those bytes to land.

	// carriedBytes were ACKed in this period, and carriedBefore in the last.
	carriedBytes, carriedBefore int64
	periodBegan                 time.Time
}

func linkBytes(chunk *slot) int64 { return chunk.size() + messageBytes }

// admit counts a chunk as in flight, if there is room or nothing else is.
func (a *allowance) admit(chunk *slot) bool {
	a.spent = a.inFlightBytes > 0 && a.inFlightBytes+linkBytes(chunk) > max(zen.PacedBytes, a.carriedBytes+a.carriedBefore)
	if a.spent {
		return false
	}
	a.inFlightBytes += linkBytes(chunk)
	chunk.inFlight = true
	return true
}

// carried notes that the link has carried a chunk all the way to its ACK.
func (a *allowance) carried(chunk *slot) { a.carriedBytes += linkBytes(chunk) }

// age forgets what was carried more than two periods ago.
func (a *allowance) age(now time.Time) {
	switch elapsed := now.Sub(a.periodBegan); {
	case elapsed >= 2*carriedPeriod:
		a.carriedBytes, a.carriedBefore, a.periodBegan = 0, 0, now
	case elapsed >= carriedPeriod:
		a.carriedBytes, a.carriedBefore, a.periodBegan = 0, a.carriedBytes, now
	}
}

// leaveFlight is for a chunk that has crossed its link, or no longer matters to it.
func (chunk *slot) leaveFlight() {
	if !chunk.inFlight {
		return
	}
	o := chunk.route.outbox
	o.allowance.inFlightBytes -= linkBytes(chunk)
	chunk.inFlight = false
	if o.allowance.spent {
		o.allowance.spent = false
		wakeup.Send(o.wake)
	}
}
