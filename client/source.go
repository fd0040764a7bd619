// The hubs that a consumer reads: subscribing to them, and buffering what they push.

package client

import (
	"time"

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
	source     *source
	seq        uint64
	arrivalNs  int64
	start, end int // in payloads
}

// parseDelivery reports false for anything but a well-formed delivery from src.
func parseDelivery(src *source, key, attachment []byte) (entry, bool) {
	hub, id, keyErr := wire.ParseDeliveryKey(key)
	seq, arrivalNs, attachmentErr := wire.ParseAttachment(attachment)
	return entry{id: id, source: src, seq: seq, arrivalNs: arrivalNs}, keyErr == nil && attachmentErr == nil && string(hub) == src.hub
}

// add copies a delivery in, if it is the first or fits under bytesMax.
func (d *deliveries) add(e entry, payload []byte, bytesMax int64) bool {
	if len(d.entries) > 0 && int64(len(d.entries)*entryBytes+len(d.payloads)+len(payload)) > bytesMax {
		return false
	}
	e.start, e.end = len(d.payloads), len(d.payloads)+len(payload)
	d.entries, d.payloads = append(d.entries, e), append(d.payloads, payload...)
	return true
}

func (d *deliveries) reset() { d.entries, d.payloads = d.entries[:0], d.payloads[:0] }

// A source is one hub, read through one link at a time.
type source struct {
	identity
	consumedKey []byte

	// Guarded by the consumer's mutex.
	link         *link // the last that it was found on
	reached      bool
	subscription *zen.Declaration
	drained      bool
	overflowed   bool // deliveries were dropped
	pullDue      bool

	// The handler's goroutine has these to itself.
	unconfirmed   []byte // a confirmation that has not been put yet
	lastConfirmed []byte // one id of those that have
	pulledSeq     uint64
}

func (c *consumer) opened(*link) error { return nil }

func (c *consumer) impatient(*link) bool { return c.options.UntilDrained }

func (c *consumer) found(l *link, status HubStatus, _ time.Time) {
	id := identify(status)
	c.mu.Lock()
	src := c.sources[id]
	if src == nil {
		src = &source{identity: id, consumedKey: []byte(wire.ConsumedKey(id.hub))}
		c.sources[id] = src
	}
	isNew := !src.reached
	if isNew {
		src.link, src.reached = l, true
	}
	if c.options.NoConfirm {
		src.pullDue = true
	} else {
		src.drained = status.PendingChunks == 0
	}
	c.mu.Unlock()

	if isNew && !c.options.NoConfirm {
		c.subscribe(l, src)
	}
	signal(c.wake)
}

// subscribe puts the replay right behind the subscription. The hub waits a moment
// for it, and one that came a round trip later would fetch the first window twice.
func (c *consumer) subscribe(l *link, src *source) {
	subscription, err := l.session.Subscribe(wire.DeliveryKeys(src.hub), func(sample zen.Sample) { c.onDelivery(src, sample) })
	if err == nil {
		l.replay(src.hub)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	src.subscription, src.reached = subscription, err == nil // if not, the next status tries again
}

func (l *link) replay(hub string) {
	// If this is lost, the hub's redelivery does the same a little later.
	_ = l.session.Put([]byte(wire.ReplayKey(hub)), nil, nil, controlQoS)
}

// lost remembers the hub for UntilDrained, which must wait for what it still holds.
func (c *consumer) lost(l *link, id identity) {
	var subscription *zen.Declaration
	c.mu.Lock()
	if src := c.sources[id]; src != nil && src.link == l {
		subscription, src.subscription, src.reached = src.subscription, nil, false
		if !c.options.UntilDrained {
			delete(c.sources, id)
		}
	}
	c.mu.Unlock()
	if subscription != nil {
		subscription.Close() // waits for callbacks, which take the mutex
	}
}

func (c *consumer) onDelivery(src *source, sample zen.Sample) {
	e, ok := parseDelivery(src, sample.Key, sample.Attachment)
	if !ok || sample.Delete {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	src.drained = false
	if !c.inbox.add(e, sample.Payload, c.options.BufferBytes) {
		src.overflowed = true
	} else if len(c.inbox.entries) == 1 {
		signal(c.wake)
	}
}

// takeInbox swaps the two buffers, and reports whether anything had come.
func (c *consumer) takeInbox() bool {
	c.taken.reset()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.taken, c.inbox = c.inbox, c.taken
	return len(c.taken.entries) > 0
}

// replayOverflowed fetches again what was dropped, now that there is room.
func (c *consumer) replayOverflowed() {
	for src, l := range c.claim(func(src *source) *bool { return &src.overflowed }) {
		l.log.Warn("deliveries overflowed the buffer, and are asked for again", "hub", src.hub)
		l.replay(src.hub)
	}
}

// claim clears a flag on the reached sources that have it set, and returns them with their links.
func (c *consumer) claim(flag func(*source) *bool) map[*source]*link {
	c.mu.Lock()
	defer c.mu.Unlock()
	var claimed map[*source]*link // nil, and free, in the usual case
	for _, src := range c.sources {
		if src.reached && *flag(src) {
			if claimed == nil {
				claimed = map[*source]*link{}
			}
			claimed[src], *flag(src) = src.link, false
		}
	}
	return claimed
}

func (c *consumer) drained() bool {
	tried := allTried(c.links) // first: once it holds, every hub found so far is in sources
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, src := range c.sources {
		if !src.drained && !c.replaced(src) {
			return false
		}
	}
	return tried && len(c.sources) > 0
}

// replaced reports whether a lost hub has come back with another ring.
func (c *consumer) replaced(old *source) bool {
	for _, src := range c.sources {
		if !old.reached && src.reached && src.hub == old.hub && src.link == old.link {
			return true
		}
	}
	return false
}
