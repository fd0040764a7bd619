// The buffer between Zenoh's callbacks and the handler, and the pushes that fill it.

package client

import (
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// entryBytes is about the size of an entry. Counting it bounds a flood of tiny chunks.
const entryBytes = 64

// deliveries are chunks with their payloads end to end. The memory is reused.
type deliveries struct {
	entries  []entry
	payloads []byte
}

type entry struct {
	id         ID
	feed       *feed
	seq        uint64
	arrivalNs  int64
	start, end int // in payloads
}

// parseDelivery reports false for anything but a well-formed delivery from f.
func parseDelivery(f *feed, key, attachment []byte) (entry, bool) {
	hub, id, keyErr := wire.ParseDeliveryKey(key)
	seq, arrivalNs, attachmentErr := wire.ParseAttachment(attachment)
	return entry{id: id, feed: f, seq: seq, arrivalNs: arrivalNs}, keyErr == nil && attachmentErr == nil && string(hub) == f.hub
}

// add copies a delivery in, if it is the first or fits under bytesMax.
func (d *deliveries) add(e entry, payload []byte, bytesMax int64) bool {
	if len(d.entries) > 0 && int64(len(d.entries)*entryBytes+len(d.payloads)+len(payload)) > bytesMax {
		return false
	}
	e.start, e.end = len(d.payloads), len(d.payloads)+len(payload)
	if e.end > cap(d.payloads) {
		// append would grow it by a quarter, and so copy it many times on the way to a full window.
		d.payloads = append(make([]byte, 0, max(int64(e.end), min(2*int64(e.end), bytesMax))), d.payloads...)
	}
	d.entries, d.payloads = append(d.entries, e), append(d.payloads, payload...)
	return true
}

func (d *deliveries) reset() { d.entries, d.payloads = d.entries[:0], d.payloads[:0] }

// subscribe puts the replay right behind the subscription. The hub waits a moment
// for it, and one that came a round trip later would fetch the first window twice.
func (c *consumer) subscribe(f *feed) {
	subscription, err := f.link.session.Subscribe(wire.DeliveryKeys(f.hub), func(sample zen.Sample) { c.onDelivery(f, sample) })
	if err == nil { // if not, the next status tries again
		f.subscription = subscription
		f.replay()
	}
}

// unsubscribe waits for callbacks, which take the mutex.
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
	if !c.inbox.add(e, sample.Payload, c.options.BufferBytes) {
		f.overflowed = true
	} else if len(c.inbox.entries) == 1 {
		signal(c.wake)
	}
}

// replayOverflowed fetches again what was dropped, now that there is room.
func (c *consumer) replayOverflowed() {
	for _, f := range c.claim(func(f *feed) *bool { return &f.overflowed }) {
		f.link.log.Warn("deliveries overflowed the buffer, and are asked for again", "hub", f.hub)
		f.replay()
	}
}
