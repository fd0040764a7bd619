// Slowing down a link that keeps the session busy with anything but its chunks. While it rests nothing
// is read from it, so TCP pushes back.

package session

import (
	"slices"
	"sync/atomic"
	"time"

	"slimhub/internal/zen/codec"
)

const (
	// A link's chores get one part in choreShare of a processor, once they have used up choreBurst.
	// Chores are its declarations and interests, its long searches, and what it sends in vain.
	choreShare = 16
	choreBurst = 30 * time.Millisecond
	// restMax bounds a rest, since a chore also seems long when the whole machine is busy.
	restMax = 500 * time.Millisecond

	// deniedCost and unreadCost are about what it takes to deny a message, and to make a reply for which there is no room.
	deniedCost = time.Microsecond
	unreadCost = 20 * time.Microsecond
)

type pace struct {
	// owed is the time of the chores since the last look, in nanoseconds. Any goroutine may add to it.
	owed atomic.Int64
	// paidAt is when the link's share will have paid for all the chores before those.
	paidAt time.Time
}

func (p *pace) owe(chore time.Duration) { p.owed.Add(int64(chore)) }

// rest is for the goroutine that reads the link, between two messages.
func (p *pace) rest() {
	if p.owed.Load() < int64(time.Millisecond) {
		return
	}
	const creditMax = choreShare * choreBurst
	ahead := min(max(time.Until(p.paidAt), 0)+choreShare*time.Duration(p.owed.Swap(0)), creditMax+restMax)
	p.paidAt = time.Now().Add(ahead)
	time.Sleep(ahead - creditMax)
}

// keepToUplinksPace makes a client that declares without end wait for the gateways that this session
// dialled. They are told all of it by force, and would be closed for falling behind.
func (n *neighbour) keepToUplinksPace() {
	const changesPerWait = 64
	s := n.session
	n.changes++
	if n.kind != client || n.changes%changesPerWait != 0 {
		return
	}
	s.mu.RLock()
	gateways := slices.Clone(s.gateways)
	s.mu.RUnlock()
	for _, to := range gateways {
		if to.dialled {
			to.link.AwaitRoom(codec.Control)
		}
	}
}
