// Shared work: a consumer leases chunks by takes, and asks for only as many as its handler
// gets through in a moment. A quick one keeps several takes open, so that the next chunks
// travel while it works. A slow one holds next to nothing that another could be handling.

package source

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	// takesOpenMax is the most takes that are open at one hub.
	takesOpenMax = 4
	// takeRepliesMax bounds the replies to one take. Each copy of a hub sends one.
	takeRepliesMax = 16
	takeTimeout    = time.Minute

	// TakeWait is how long a take waits at the hub for a chunk. It is short because
	// a take cannot be called off: a consumer that ends waits for its own.
	TakeWait        = 500 * time.Millisecond
	takeWaitToDrain = 100 * time.Millisecond

	// Answers start at takeBytesMin, and shrink when one takes longer than takeSlow, so that leases do not run out on a slow link.
	takeBytesMin = 64 << 10
	takeSlow     = 2 * time.Second

	// roundTime is how much work a consumer asks for at once, beyond the cost of one call of its handler.
	roundTime = 100 * time.Millisecond
	// askAheadBelow is the overhead from which a handler gains nothing by asking ahead.
	askAheadBelow = 250 * time.Millisecond
)

// A Pace learns how many chunks the handler should get in one round. The zero value asks for one.
type Pace struct {
	chunks int
	// overhead is the fixed cost of one call of the handler, as the latest round of one chunk or any quicker one showed it.
	overhead time.Duration
}

// Note learns from one round. The overhead is allowed for, since a handler
// that takes a second to sync any number of chunks should get many.
func (p *Pace) Note(chunks int, took time.Duration) {
	took = max(took, time.Microsecond)
	if chunks == 1 || p.overhead == 0 || took < p.overhead {
		p.overhead = took
	}
	allowed := roundTime + p.overhead + min(p.overhead/2, time.Second)
	fitting := math.Round(float64(chunks) * float64(allowed) / float64(took))
	p.chunks = int(min(fitting, float64(2*p.wanted()), math.MaxInt32))
}

func (p Pace) wanted() int     { return max(p.chunks, 1) }
func (p Pace) asksAhead() bool { return p.overhead > 0 && p.overhead < askAheadBelow }

// Take returns a source that leases chunks, which no other consumer then gets.
func Take(h *Hub) Source { return &taker{backlog{Hub: h}, &takes{Hub: h, bytes: takeBytesMin}} }

type taker struct {
	backlog
	takes *takes
}

// takes are those made since the hub's newest run was found.
type takes struct {
	*Hub

	mu       sync.Mutex // mu guards the fields below, and is taken before the sink's.
	open     int
	bytes    int  // bytes is the size of the answer to ask for.
	idle     bool // idle says that the last answer was empty, so one waiting take is enough.
	failures reach.Backoff
	warned   bool // warned says that a refusal has been logged since the last answer.
}

// Surveyed starts afresh with each run, since a take that was open when its hub died may be long in ending.
func (t *taker) Surveyed(_, before *reach.Sighting) {
	if before == nil {
		t.takes = &takes{Hub: t.Hub, bytes: takeBytesMin}
	}
}

func (t *taker) Fetch(ctx context.Context, d Demand) {
	undrained := func(run *reach.Sighting) bool { return !t.isEmpty(run) }
	if d.Handling && !d.Pace.asksAhead() || d.UntilDrained && !slices.ContainsFunc(t.Runs, undrained) {
		return
	}
	t.lookForUnreadable(ctx, d)
	take, count := t.takes.plan(d)
	for range count {
		t.takes.start(take)
	}
}

func (t *taker) Waiting() bool {
	t.takes.mu.Lock()
	defer t.takes.mu.Unlock()
	return t.takes.open > 0
}

func (t *taker) Close() {}

// plan sizes the takes to start now, and counts them as open.
func (t *takes) plan(d Demand) (take wire.Take, count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.failures.Until) {
		return take, 0
	}
	share := (d.Pace.wanted() + d.Hubs - 1) / d.Hubs
	open := min(share, takesOpenMax)
	roomBytes := d.BufferBytes / int64(2*takesOpenMax*d.Runs)
	take = wire.Take{Limit: min(share/open, d.BatchChunks), Bytes: int(max(min(int64(t.bytes), roomBytes), 1)), Wait: TakeWait}
	if d.UntilDrained {
		take.Wait = takeWaitToDrain
	}
	if t.idle {
		open = 1
	}
	count = max(open-t.open, 0)
	t.open += count
	return take, count
}

func (t *takes) start(take wire.Take) {
	key, began := wire.TakeKey(t.ID), time.Now()
	answers := 0 // guarded by t.mu
	onReply := func(reply zen.Reply) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if reply.IsError {
			if !t.warned {
				t.Log.Warn("a take failed, and will be made again", "hub", t.ID, "cause", fmt.Sprintf("%.100q", reply.Payload))
			}
			t.warned = true
			return
		}
		taken, err := wire.ParseTaken(reply.Payload)
		if err != nil || reply.Key != key || answers == takeRepliesMax {
			return // any lease runs out
		}
		answers++
		t.warned, t.idle = false, taken.Len() == 0
		for chunk := range taken.All() {
			t.Sink.Add(chunk) // what was asked for fits, but for one large chunk in each answer
		}
	}
	onEnd := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.ended(began, answers > 0)
		t.Sink.Ended(answers > 0)
	}
	request := zen.Request{Key: key, Parameters: take.String(), Timeout: takeTimeout, Borrow: true}
	if err := t.Session.Ask(request, onReply, onEnd); err != nil {
		onEnd()
	}
}

func (t *takes) ended(began time.Time, answered bool) {
	now := time.Now()
	t.open--
	if now.Sub(began) > takeSlow {
		t.bytes = max(t.bytes/2, takeBytesMin)
	} else if answered && !t.idle {
		t.bytes = min(t.bytes+t.bytes/4, wire.TakeBytesMax)
	}
	if answered {
		t.failures = reach.Backoff{}
	} else if now.After(t.failures.Until) {
		t.idle = true
		t.failures.Extend(now, reach.Often, reach.Regularly)
	}
}
