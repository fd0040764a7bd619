// When UntilDrained is done, and when waiting longer is of no use: the consumer is
// turned away, or may not read. Zenoh drops what its access rules deny without a
// word, so the second has to be found out by asking.

package client

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	// A hub that is starting, or a proxy before it, may also turn a connection away for a moment.
	turnedAwayPatience = 3 * time.Second
	noAnswerPatience   = 10 * time.Second

	readProbeEvery = 500 * time.Millisecond
	readProbesMax  = 3
)

var errMayNotRead = errors.New("it has chunks pending and answers status requests, " +
	"but no request for chunks: its access rules do not let this name read")

// A readCheck finds out whether a hub that has delivered nothing would deliver at all.
type readCheck struct {
	readable  bool // a chunk, or an answer about chunks, has come
	forbidden bool
	probing   bool
	ignored   int       // probes that ended with no answer
	probedAt  time.Time // when the last one ended, or the wait for the first began
}

// checkReadable is for each status, and reports whether a probe is to be made. Only a status
// that was asked for after a probe ended shows that the hub was there to answer that probe.
func (f *feed) checkReadable(seen *sighting) (probe bool) {
	switch {
	case f.readable || f.forbidden || f.probing || seen.status.PendingChunks == 0 || seen.askedAt.Before(f.probedAt):
	case f.probedAt.IsZero():
		f.probedAt = time.Now()
	case f.ignored == readProbesMax:
		f.forbidden = true
		f.link.log.Error("cannot read from a hub", "hub", f.hub, "cause", errMayNotRead)
	case time.Since(f.probedAt) >= readProbeEvery:
		f.probing = true
		return true
	}
	return false
}

// probeReading makes a pull that no chunk can match. A hub that hears it still sends the last reply.
func (c *consumer) probeReading(f *feed) {
	request := zen.Request{Key: wire.PullKey(f.hub), Parameters: wire.Pull{After: math.MaxInt64, Limit: 1}.String()}
	refused := false // by a busy hub, or by Zenoh for a slow one: neither says anything of the rules
	answer := func(reply zen.Reply) {
		c.mu.Lock()
		defer c.mu.Unlock()
		f.readable, refused = f.readable || !reply.IsError, refused || reply.IsError
	}
	end := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		f.probing, f.probedAt = false, time.Now()
		if !refused {
			f.ignored++
		}
	}
	if err := f.link.session.Ask(request, answer, end); err != nil {
		end()
	}
}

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
		case f.forbidden && !f.readable:
			err = fmt.Errorf("hub %s at %s: %w", f.hub, f.link.name, errMayNotRead)
		case !c.isDrained(src) || f.taker != nil && f.taker.open > 0:
			return false, nil
		}
	}
	return tried && len(c.inbox.entries) == 0, err
}

// keptOut names an endpoint that listens, and has for some time let the consumer reach no hub.
func (c *consumer) keptOut() error {
	for _, l := range c.links {
		problem := cmp.Or(l.lastingProblem(zen.ErrTurnedAway, turnedAwayPatience), l.lastingProblem(errNoAnswer, noAnswerPatience))
		if problem != nil {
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
	return !old.seen.ranBeside(next.seen) && (old.link == next.link || !old.link.census.copied(old.seen.identity))
}
