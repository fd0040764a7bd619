// Delivery by push: subscribing to a hub, and asking again for what did not fit the buffer.

package client

import (
	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// parseDelivery reports false for anything but a well-formed delivery from f.
func parseDelivery(f *feed, key, attachment []byte) (entry, bool) {
	hub, id, keyErr := wire.ParseDeliveryKey(key)
	seq, arrivalNs, attachmentErr := wire.ParseAttachment(attachment)
	return entry{id: id, feed: f, seq: seq, arrivalNs: arrivalNs}, keyErr == nil && attachmentErr == nil && string(hub) == f.hub
}

// subscribe puts the replay right behind the subscription. The hub waits a moment
// for it, and one that came a round trip later would fetch the first window twice.
func (c *consumer) subscribe(f *feed) {
	subscription, err := f.link.session.Subscribe(wire.DeliveryKeys(f.hub), func(sample zen.Sample) { c.onDelivery(f, sample) })
	if err == nil { // if not, the next status tries again
		f.subscription = subscription
		f.replay()
	}
}

// unsubscribe waits for running callbacks, so the caller must not hold the consumer's mutex.
func (f *feed) unsubscribe() {
	if f.subscription != nil {
		f.subscription.Close()
		f.subscription = nil
	}
}

func (f *feed) replay() {
	// If this is lost, the hub's redelivery does the same a little later.
	_ = f.link.session.Put([]byte(wire.ReplayKey(f.hub)), nil, nil, controlQoS)
}

func (c *consumer) onDelivery(f *feed, sample zen.Sample) {
	e, ok := parseDelivery(f, sample.Key, sample.Attachment)
	if !ok || sample.Delete {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	f.mayRead.granted, f.delivered = true, true
	fitted := c.inbox.add(e, sample.Payload, c.options.BufferBytes)
	if !fitted {
		f.overflowed = true
	} else if len(c.inbox.entries) == 1 {
		wakeup.Send(c.wake)
	}
}

// replayOverflowed fetches again what was dropped, now that there is room.
func (c *consumer) replayOverflowed() {
	for _, f := range c.takeFlagged(func(f *feed) *bool { return &f.overflowed }) {
		f.link.log.Warn("deliveries overflowed the buffer, and are asked for again", "hub", f.hub)
		f.replay()
	}
}
