// Shared work: a consumer leases chunks by takes, and asks for only as many as its handler
// gets through in a moment. A quick one keeps several takes open, so that the next chunks
// travel while it works. A slow one holds next to nothing that another could be handling.

package client

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	takesOpenMax = 4 // for each hub
	// A take has one reply from each hub with that id, and there may be copies.
	takeRepliesMax = 16
	takeTimeout    = time.Minute

	// takeWait is short because a take cannot be called off: a consumer that ends waits for its own.
	takeWait        = 500 * time.Millisecond
	takeWaitToDrain = 100 * time.Millisecond

	// Answers start small, and shrink when they are slow, so that leases do not run out on a slow link.
	takeBytesMin = 64 << 10
	takeSlow     = 2 * time.Second

	// roundTime is how much work a consumer asks for at once, beyond the cost of one call of its handler.
	roundTime = 100 * time.Millisecond
	// A handler that takes longer than this for one chunk gains nothing by asking ahead.
	askAheadBelow = 250 * time.Millisecond
)

// A pace is how many chunks the handler should get in one round.
type pace struct {
	chunks   int
	overhead time.Duration // of the latest round with one chunk, or a quicker one since
}

// note learns from one round. The overhead is allowed for, since a handler
// that takes a second to sync any number of chunks should get many.
func (p *pace) note(chunks int, took time.Duration) {
	if chunks == 0 {
		return
	}
	took = max(took, time.Microsecond)
	if chunks == 1 || p.overhead == 0 || took < p.overhead {
		p.overhead = took
	}
	allowed := roundTime + p.overhead + min(p.overhead/2, time.Second)
	fitting := math.Round(float64(chunks) * float64(allowed) / float64(took))
	p.chunks = int(max(1, min(fitting, float64(2*p.chunks), math.MaxInt32)))
}

func (p *pace) asksAhead() bool { return p.overhead > 0 && p.overhead < askAheadBelow }

// A taker is the takes of one feed. The consumer's mutex guards it.
type taker struct {
	open     int
	bytes    int  // to ask for in one take
	idle     bool // the last answer was empty, so one waiting take is enough
	failures backoff
	warned   atomic.Bool // of a refusal, since the last answer
}

// chooseTaker starts afresh, since a take that was open when its hub died may take long to end.
func (c *consumer) chooseTaker(f *feed) {
	f.taker = nil
	tooOld := func(src *source) bool { return src.seen.status.MaxBatchChunks == 0 }
	if c.options.Shared && !slices.ContainsFunc(f.sources, tooOld) {
		f.taker = &taker{bytes: takeBytesMin}
	}
}

type plannedTake struct {
	feed  *feed
	taker *taker
	wire.Take
}

// planTakes counts in the takes to start now. It is called under the mutex, with an empty inbox.
func (c *consumer) planTakes(aboutToHandle bool) (takes []plannedTake) {
	if !c.options.Shared || len(c.feeds) == 0 || aboutToHandle && !c.pace.asksAhead() {
		return nil
	}
	now, wait := time.Now(), takeWait
	if c.options.UntilDrained {
		wait = takeWaitToDrain
	}
	share := (c.pace.chunks + len(c.feeds) - 1) / len(c.feeds)
	roomBytes := c.options.BufferBytes / int64(2*takesOpenMax*len(c.sources))
	for _, f := range c.feeds {
		t := f.taker
		undrained := func(src *source) bool { return !c.isDrained(src) }
		if t == nil || now.Before(t.failures.until) || c.options.UntilDrained && !slices.ContainsFunc(f.sources, undrained) {
			continue
		}
		open := min(share, takesOpenMax)
		take := wire.Take{Limit: min(share/open, c.options.BatchChunks), Bytes: int(max(min(int64(t.bytes), roomBytes), 1)), Wait: wait}
		if t.idle {
			open = 1
		}
		for ; t.open < open; t.open++ {
			takes = append(takes, plannedTake{f, t, take})
		}
	}
	return takes
}

func (c *consumer) startTake(take plannedTake) {
	f, t, began := take.feed, take.taker, time.Now()
	key := wire.TakeKey(f.hub)
	answered, replies := false, 0 // guarded by the mutex
	answer := func(reply zen.Reply) {
		if reply.IsError {
			if !t.warned.Swap(true) {
				f.link.log.Warn("a take failed, and will be made again", "hub", f.hub, "cause", fmt.Sprintf("%.100q", reply.Payload))
			}
			return
		}
		taken, err := wire.ParseTaken(reply.Payload)
		if err != nil || reply.Key != key {
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		replies++
		if replies > takeRepliesMax {
			return // their leases run out
		}
		t.warned.Store(false)
		answered, f.mayRead.granted, t.idle = true, true, taken.Len() == 0
		for chunk := range taken.All() {
			// No bound here: what was asked for fits, but for one large chunk in each answer.
			c.inbox.add(entry{id: chunk.ID, feed: f, seq: chunk.Seq, arrivalNs: chunk.ArrivalNs}, chunk.Payload, math.MaxInt64)
			f.delivered = true
		}
	}
	end := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		t.ended(began, answered)
		wakeup.Send(c.wake)
	}
	request := zen.Request{Key: key, Parameters: take.String(), Timeout: takeTimeout, Borrow: true}
	if err := f.link.session.Ask(request, answer, end); err != nil {
		end()
	}
}

func (t *taker) ended(began time.Time, answered bool) {
	now := time.Now()
	t.open--
	if now.Sub(began) > takeSlow {
		t.bytes = max(t.bytes/2, takeBytesMin)
	} else if answered && !t.idle {
		t.bytes = min(t.bytes+t.bytes/4, wire.TakeBytesMax)
	}
	if answered {
		t.failures = backoff{}
	} else if now.After(t.failures.until) {
		t.idle = true
		t.failures.extend(now, tick, surveyEvery)
	}
}

// awaitOpenTakes lets waiting takes run out, so that no hub leases a chunk to a consumer that has gone.
func (c *consumer) awaitOpenTakes() {
	deadline := time.After(2 * takeWait)
	for {
		c.mu.Lock()
		open := slices.ContainsFunc(c.feeds, func(f *feed) bool { return f.taker != nil && f.taker.open > 0 })
		c.mu.Unlock()
		if !open {
			return
		}
		select {
		case <-c.wake:
		case <-deadline:
			return
		}
	}
}
