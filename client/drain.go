// When UntilDrained is done, and when waiting longer is of no use.

package client

import (
	"fmt"
	"slices"
	"time"

	"slimhub/internal/zen"
)

// A hub that is starting, or a proxy before it, may also turn a connection away for a moment.
const turnedAwayPatience = 3 * time.Second

// isDrained is for a source that is not lost.
func (c *consumer) isDrained(src *source) bool {
	if c.options.pulls() {
		return src.feed.pulledAll || src.seen.status.PendingChunks == 0
	}
	return src.seen.status.PendingChunks == 0 && !src.feed.delivered
}

// drained reports whether UntilDrained should end, and with what.
func (c *consumer) drained() (done bool, err error) {
	tried := allTried(c.links) // first: once it holds, every hub found so far is in sources
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.sources) == 0 && !c.sawDrained {
		err = c.keptOut()
		return tried && err != nil, err
	}
	for _, src := range c.sources {
		switch f := src.feed; {
		case f == nil:
			return false, nil
		case f.forbidden() != nil:
			err = fmt.Errorf("hub %s at %s: %w", f.hub, f.link.name, f.forbidden())
		case !c.isDrained(src) || f.taker != nil && f.taker.open > 0:
			return false, nil
		}
	}
	return tried && len(c.inbox.entries) == 0, err
}

// keptOut names an endpoint that has for some time turned the consumer away. One that lets it in and
// shows no hub may be a router whose hubs are yet to come, so that is only logged.
func (c *consumer) keptOut() error {
	for _, l := range c.links {
		if problem := l.lastingProblem(zen.ErrTurnedAway, turnedAwayPatience); problem != nil {
			return fmt.Errorf("%w at %s: %w", ErrNoHub, l.name, problem)
		}
	}
	return nil
}

// forgetReplaced stops waiting for each lost hub that has come back.
func (c *consumer) forgetReplaced() {
	for id, old := range c.sources {
		replaces := func(f *feed) bool { return slices.ContainsFunc(f.sources, old.isReplacedBy) }
		if old.feed == nil && slices.ContainsFunc(c.feeds, replaces) {
			delete(c.sources, id)
		}
	}
}

// isReplacedBy reports whether a lost source is back as next, restarted or with a new ring.
func (old *source) isReplacedBy(next *source) bool {
	if old.seen.hub != next.seen.hub {
		return false
	}
	if old.seen.ring != next.seen.ring {
		return old.link == next.link
	}
	// Where there are copies, only the endpoint says which of them has restarted.
	return !old.seen.ranBeside(next.seen) && (old.link == next.link || !old.link.copies.copied(old.seen.identity))
}
