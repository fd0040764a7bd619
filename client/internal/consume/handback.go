// Handing back leased chunks that the handler has not begun, so that other workers need not wait for their leases to end:
// when the consumer stops, when one long job holds it up, and when there is no room for them.

package consume

import (
	"slices"
	"time"

	"slimhub/internal/wire"
)

const (
	// heldUpTrips makes a worker on a slow link wait longer, since what it hands back must cross again.
	heldUpTrips = 10
	// heldUpRecheck is how often the chunks that come during a long job are handed back.
	heldUpRecheck = time.Second
)

// Begin says that the handler is given the round's deliveries before end. Until Release, those after it may be handed back.
func (c *Consumer) Begin(end int) {
	if c.options.Way != ByTake {
		return
	}
	c.inbox.begin(end)
	after := c.pace.HeldUpAfter() + heldUpTrips*c.inbox.inHand.deliveries[end-1].feed.Trip
	c.heldUp.Reset(after)
}

func (c *Consumer) onHeldUp() {
	if c.handBack(true) {
		c.heldUp.Reset(heldUpRecheck)
	}
}

// handBack may be called from any goroutine. With duringCall it does nothing, and is false, unless the handler is at work.
func (c *Consumer) handBack(duringCall bool) bool {
	in, seqs := &c.inbox, map[*feed][]uint64{}
	in.mu.Lock()
	if duringCall && !in.handling {
		in.mu.Unlock()
		return false
	}
	for _, deliveries := range [][]Delivery{in.inHand.deliveries[in.begun:], in.waiting.deliveries} {
		for i := range deliveries {
			if d := &deliveries[i]; d.fate != handedBack && d.feed.takesBack.Load() {
				d.fate, seqs[d.feed] = handedBack, append(seqs[d.feed], d.Seq)
			}
		}
	}
	in.mu.Unlock()
	for f, all := range seqs {
		for some := range slices.Chunk(all, wire.PostponedMax) {
			f.putConsumed(wire.HandBack.Append(nil, some))
		}
	}
	return true
}
