// Delivery by push: subscribing to a hub, and asking again for what did not fit the buffer.

package source

import (
	"context"
	"sync/atomic"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// Push returns a source that gets every chunk, as all other subscribers do.
func Push(h *Hub) Source { return &push{backlog: backlog{Hub: h}} }

type push struct {
	backlog
	subscription *zen.Declaration
	overflowed   atomic.Bool // overflowed says that a delivery was dropped since the last replay.
}

// Surveyed puts the replay right behind the subscription. The hub waits a moment
// for it, and one that came a round trip later would fetch the first window twice.
func (p *push) Surveyed(_, _ *reach.Sighting) {
	if p.subscription != nil {
		return
	}
	subscription, err := p.Session.Subscribe(wire.DeliveryKeys(p.ID), p.onDelivery)
	if err == nil { // if not, the next status tries again
		p.subscription = subscription
		p.replay()
	}
}

func (p *push) onDelivery(sample zen.Sample) {
	chunk, ok := p.parseDelivery(sample.Key, sample.Payload, sample.Attachment)
	if ok && !sample.Delete && !p.Sink.Offer(chunk) {
		p.overflowed.Store(true)
	}
}

// Fetch asks again for what was dropped, once there is room.
func (p *push) Fetch(ctx context.Context, d Demand) {
	if !d.Handling && p.overflowed.Swap(false) {
		p.Log.Warn("deliveries overflowed the buffer, and are asked for again", "hub", p.ID)
		p.replay()
	}
	p.lookForUnreadable(ctx, d)
}

func (p *push) replay() {
	// If this is lost, the hub's redelivery does the same a little later.
	_ = p.Session.Put([]byte(wire.ReplayKey(p.ID)), nil, nil, zen.QoS{Priority: zen.Urgent, Block: true, Flush: true})
}

func (p *push) Waiting() bool                       { return false }
func (p *push) Expects(time.Duration) (bool, int64) { return false, 0 }

func (p *push) Close() {
	if p.subscription != nil {
		p.subscription.Close()
	}
}
