// Delivery by push: when it starts, and the puts.

package zenoh

import (
	"sync"
	"time"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func (f *Front) deliver() {
	var key, attachment []byte
	f.hub.Push(f.closing, func(c hub.Chunk) {
		key = wire.AppendDeliveryKey(key[:0], f.options.HubID, c.ID)
		attachment = wire.AppendAttachment(attachment[:0], c.Seq, c.ArrivalNs)
		// A delivery that fails is one more that is not confirmed, and comes again.
		_ = f.session.Put(key, c.Payload, attachment, zen.QoS{Priority: zen.Bulk, Block: true})
	})
}

func (f *Front) onReplay(s zen.Sample) error {
	err := f.keys.replay.check(s.Key)
	if err == nil {
		f.consumer.replay()
	}
	return err
}

// replayWait is how far apart a consumer's subscription and its replay may arrive and count as one start.
const replayWait = 500 * time.Millisecond

// A consumerGate tells the hub about consumers. Each of a subscription and a replay starts
// delivery from the oldest chunk, and a consumer sends both, so the backlog waits briefly
// for the replay and its first window goes out once.
type consumerGate struct {
	hub *hub.Hub

	mu         sync.Mutex
	waiting    *time.Timer // set while a subscriber matches and the hub has not been told
	replayedAt time.Time   // Zenoh reports matching on another thread, so the replay may come first
}

func (g *consumerGate) matched(matching bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopWaiting()
	if !matching || time.Since(g.replayedAt) < replayWait || g.hub.Status().PendingChunks == 0 {
		g.replayedAt = time.Time{}
		g.hub.SetConsumer(matching)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(replayWait, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.waiting == timer {
			g.stopWaiting()
			g.hub.SetConsumer(true)
		}
	})
	g.waiting = timer
}

func (g *consumerGate) replay() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopWaiting() {
		g.hub.SetConsumer(true)
		return
	}
	g.replayedAt = time.Now()
	g.hub.Replay()
}

func (g *consumerGate) stopWaiting() (wasWaiting bool) {
	if g.waiting == nil {
		return false
	}
	g.waiting.Stop()
	g.waiting = nil
	return true
}
