// How much a sender puts on one link before it hears that the link has carried it.
//
// A slow link is waited for here, and not inside a put. That keeps chunks free to move
// when the link is lost, and is what zen.Options.Paced promises to the engine.

package client

import (
	"time"

	"slimhub/internal/wakeup"
	"slimhub/internal/zen"
)

const (
	// messageBytes is about what a key and Zenoh's framing add to a chunk that travels alone.
	messageBytes  = 128
	backlogPeriod = 500 * time.Millisecond
)

// A backlog allows what the engine can always queue, or what the link carried in the
// last second if that is more. On a fast link it doubles with each round trip.
type backlog struct {
	bytes       int64
	carried     [2]int64 // in this period, and in the one before
	periodBegan time.Time
}

func linkBytes(chunk *slot) int64 { return chunk.size() + messageBytes }

// admit adds a chunk to the backlog, if there is room or nothing else is out.
func (b *backlog) admit(chunk *slot) bool {
	if b.bytes > 0 && b.bytes+linkBytes(chunk) > max(zen.PacedBytes, b.carried[0]+b.carried[1]) {
		return false
	}
	b.bytes += linkBytes(chunk)
	return true
}

// age forgets what was carried more than two periods ago.
func (b *backlog) age(now time.Time) {
	switch elapsed := now.Sub(b.periodBegan); {
	case elapsed >= 2*backlogPeriod:
		b.carried, b.periodBegan = [2]int64{}, now
	case elapsed >= backlogPeriod:
		b.carried, b.periodBegan = [2]int64{0, b.carried[0]}, now
	}
}

// leaveBacklog is for a chunk that has crossed its link, or no longer matters to it.
func (chunk *slot) leaveBacklog() {
	if !chunk.inBacklog {
		return
	}
	o := chunk.route.outbox
	o.backlog.bytes -= linkBytes(chunk)
	chunk.inBacklog = false
	if o.heldBack {
		o.heldBack = false
		wakeup.Send(o.wake)
	}
}
