// The hubs that a consumer reads, as they come and go.

package client

import (
	"math"
	"slices"

	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// A source is one run of one hub. It is read through the first link that finds it.
type source struct {
	seen *sighting // the latest
	link *link
	feed *feed // nil once it is lost
}

// A feed is one hub id behind one link. Keys name no more than that, so
// two copies of a hub behind one router are two sources with one feed.
type feed struct {
	link        *link
	hub         string
	consumedKey []byte

	// Guarded by the consumer's mutex.
	sources             []*source
	delivered           bool   // since the last status
	overflowed          bool   // deliveries were dropped
	taker               *taker // nil unless chunks come by take
	pullDue             bool
	rewindTo            uint64 // the next pull must begin no later than this seq
	pulledAll           bool
	mayRead, mayConfirm permission
	firstConfirmed      []byte // one id, once a confirmation has been put

	subscription *zen.Declaration // the link's goroutine has it to itself

	// The handler's goroutine has these to itself.
	unconfirmed   []byte // a confirmation that has not been put yet
	lastConfirmed []byte // one id of those that have
	pulledSeq     uint64
	pullLimit     int
	pullWarned    bool // a failure has been logged, and no pull has worked since
}

func (c *consumer) opened(*link) error { return nil }

func (c *consumer) found(l *link, seen *sighting, _ bool) {
	defer wakeup.Send(c.wake)
	c.mu.Lock()
	f := c.record(l, seen)
	if f.link != l {
		c.mu.Unlock()
		return
	}
	pushed, probes := f.taker == nil && !c.options.pulls(), f.planProbes(seen)
	c.mu.Unlock()

	if !pushed {
		f.unsubscribe()
	} else if f.subscription == nil {
		if c.options.Shared {
			l.log.Warn("this hub is too old to share out its chunks, so every consumer gets all of them", "hub", f.hub)
		}
		c.subscribe(f)
	}
	for _, p := range probes {
		c.startProbe(f, p)
	}
}

// record files a status under its source, and returns the feed of that source.
func (c *consumer) record(l *link, seen *sighting) *feed {
	src := c.sources[seen.identity]
	if src == nil {
		src = &source{}
		c.sources[seen.identity] = src
	}
	isNew := src.feed == nil
	if isNew {
		src.link, src.feed = l, c.feedFor(l, seen.hub)
		src.feed.sources = append(src.feed.sources, src)
	}
	f := src.feed
	// Each source has its own seq, which a restored disk sets back, but a feed has one place to pull from.
	switch {
	case isNew:
		f.rewindTo, f.pulledAll = 0, false
		f.mayRead, f.mayConfirm = permission{}, permission{}
	case len(f.sources) > 1 && seen.status.LastSeq != src.seen.status.LastSeq:
		f.rewindTo = min(f.rewindTo, src.seen.status.LastSeq)
	}
	src.seen, f.delivered, f.pullDue = seen, false, true
	if isNew {
		c.chooseTaker(f)
		c.forgetReplaced()
	}
	return f
}

func (c *consumer) feedFor(l *link, hub string) *feed {
	for _, f := range c.feeds {
		if f.link == l && f.hub == hub {
			return f
		}
	}
	f := &feed{link: l, hub: hub, consumedKey: []byte(wire.ConsumedKey(hub)), rewindTo: math.MaxUint64, pullLimit: c.options.BatchChunks}
	c.feeds = append(c.feeds, f)
	return f
}

// lost remembers the hub for UntilDrained, which must wait for what it still holds.
func (c *consumer) lost(l *link, id identity) {
	c.mu.Lock()
	src := c.sources[id]
	if src == nil || src.feed == nil || src.link != l {
		c.mu.Unlock()
		return
	}
	f := src.feed
	if !c.options.UntilDrained || c.isDrained(src) {
		delete(c.sources, id)
		c.sawDrained = true
	}
	src.feed = nil
	f.sources = slices.DeleteFunc(f.sources, func(other *source) bool { return other == src })
	closed := len(f.sources) == 0
	if closed {
		c.feeds = slices.DeleteFunc(c.feeds, func(other *feed) bool { return other == f })
	} else if f.taker == nil {
		c.chooseTaker(f) // the source that offered no takes may be the one that has gone
	}
	c.forgetReplaced()
	c.mu.Unlock()
	if closed {
		f.unsubscribe()
	}
}

// takeFlagged clears a flag on the feeds that have it set, and returns them.
func (c *consumer) takeFlagged(flag func(*feed) *bool) (claimed []*feed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.feeds {
		if *flag(f) {
			claimed, *flag(f) = append(claimed, f), false
		}
	}
	return claimed
}
