// When pushes start. A subscription and a replay each start them from the oldest chunk, and a consumer
// sends both. So a backlog waits briefly for the replay, and its first window goes out once.

package hub

import (
	"sync"
	"time"

	"slimhub/hub/internal/delivery"
)

// replayWait is how far apart a subscription and a replay may come and count as one start.
const replayWait = 500 * time.Millisecond

// SetConsumer says whether anybody is listening. When somebody is, after nobody was, delivery starts
// from the oldest pending chunk.
func (h *Hub) SetConsumer(matched bool) { h.delivery.SetSubscribed(matched) }

// Replay starts delivery again from the oldest pending chunk that is not leased.
func (h *Hub) Replay() { h.delivery.Replay() }

// SubscriberMatched is SetConsumer for a network, where a replay may be on its way too. A backlog waits
// half a second for that.
func (h *Hub) SubscriberMatched(matched bool) { h.gate.matched(matched, h.Status().PendingChunks > 0) }

// ReplayRequested is Replay, but counts as one start with a SubscriberMatched just before or after it.
func (h *Hub) ReplayRequested() { h.gate.replay() }

type subscriberGate struct {
	delivery *delivery.Delivery

	mu sync.Mutex
	// waiting runs while there is a subscriber of whom delivery has not been told.
	waiting *time.Timer
	// replayedAt is when the last replay came that no subscription was waiting for.
	replayedAt time.Time
}

func (g *subscriberGate) matched(matched, backlog bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopWaiting()
	if !matched || !backlog || time.Since(g.replayedAt) < replayWait {
		g.replayedAt = time.Time{}
		g.delivery.SetSubscribed(matched)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(replayWait, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.waiting == timer {
			g.waiting = nil
			g.delivery.SetSubscribed(true)
		}
	})
	g.waiting = timer
}

func (g *subscriberGate) replay() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopWaiting() {
		g.delivery.SetSubscribed(true)
		return
	}
	g.replayedAt = time.Now()
	g.delivery.Replay()
}

func (g *subscriberGate) stopWaiting() (wasWaiting bool) {
	if g.waiting == nil {
		return false
	}
	g.waiting.Stop()
	g.waiting = nil
	return true
}
