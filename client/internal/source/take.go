// Shared work: a consumer leases chunks by takes, and asks for only as many as its handler
// gets through in a moment. A quick one keeps several takes open, so that the next chunks
// travel while it works. A slow one holds next to nothing that another could be handling.
// The link sets a bound too: no more is asked for than fills it.

package source

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"slimhub/internal/gauge"
	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	// takesOpenUsual are open at a busy hub. A long link gets more, up to takesOpenMax.
	takesOpenUsual = 4
	takesOpenMax   = 64
	// takeRepliesMax bounds the replies to one take. Each copy of a hub sends one.
	takeRepliesMax = 16
	// takeTimeout is for a hub that must be polled, whose gets may be lost unnoticed.
	takeTimeout = time.Minute

	// TakeWait is how long a take waits at the hub for a chunk. It is short because
	// a take cannot be called off: a consumer that ends waits for its own.
	TakeWait        = 500 * time.Millisecond
	takeWaitToDrain = 100 * time.Millisecond

	// An answer under scarceBytes shows that the hub had no more, and one of ampleBytes that it had plenty.
	scarceBytes = 2 << 10
	ampleBytes  = 128 << 10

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

// inTransit is how many chunks the handler gets through in two round trips, if it wants this many in a round.
func (p Pace) inTransit(wanted int, trip time.Duration) int {
	if !p.asksAhead() {
		return 0
	}
	return int(min(float64(wanted)*2*float64(trip)/float64(roundTime+p.overhead), gauge.ChunksMax))
}

// HeldUpAfter is how long a call of the handler must last to count as one long job.
func (p Pace) HeldUpAfter() time.Duration { return 2*time.Second + 2*p.overhead }

// Take returns a source that leases chunks, which no other consumer then gets.
func Take(h *Hub) Source { return &taker{backlog{Hub: h}, newTakes(h)} }

type taker struct {
	backlog
	takes *takes
}

// takes are those made since the hub's newest run or link was found.
type takes struct {
	*Hub
	began  time.Time
	waiter waiter

	mu    sync.Mutex // mu guards the fields below, and is taken before the sink's.
	open  int
	gauge gauge.Gauge
	// last is the latest answer, and movedAt when it came, or when a take was made with none open.
	last     answer
	movedAt  time.Time
	idle     bool // idle says that the last take brought nothing.
	failures reach.Backoff
	warned   bool // warned says that a refusal has been logged since the last answer.
}

type answer struct {
	chunks int
	bytes  int64
	took   time.Duration
	full   bool // full says that it had as many chunks as were asked for.
}

func newTakes(h *Hub) *takes {
	t := &takes{Hub: h, began: time.Now(), last: answer{chunks: 1, bytes: 1, full: true}}
	for _, run := range h.Runs {
		t.last.bytes = max(t.last.bytes, run.Status.PendingBytes/max(run.Status.PendingChunks, 1))
	}
	return t
}

// Surveyed starts afresh with each run and each link, since a take that was open on the last may be long in ending.
func (t *taker) Surveyed(seen, before *reach.Sighting) {
	if before == nil || seen.Relinked {
		t.takes = newTakes(t.Hub)
	}
}

func (t *taker) Fetch(ctx context.Context, d Demand) {
	undrained := func(run *reach.Sighting) bool { return !t.isEmpty(run) }
	if d.Handling && !d.Pace.asksAhead() || d.UntilDrained && !slices.ContainsFunc(t.Runs, undrained) {
		return
	}
	t.lookForUnreadable(ctx, d)
	if *d.RoomBytes <= 0 || !d.UntilDrained && t.takes.hasRunDry() && t.offersWaits() && t.takes.waiter.sleeps(t.Hub, nil) {
		return
	}
	t.takes.start(d)
}

func (t *takes) hasRunDry() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.idle && t.open == 0 && t.failures.Until.IsZero()
}

func (t *taker) Waiting() bool {
	t.takes.mu.Lock()
	defer t.takes.mu.Unlock()
	return t.takes.open > 0
}

func (t *taker) Expects(within time.Duration) (busy bool, bytes int64) {
	t.takes.mu.Lock()
	defer t.takes.mu.Unlock()
	if t.takes.open == 0 {
		return !t.takes.idle, 0
	}
	return !t.takes.idle, int64(t.takes.open) * t.takes.expected(within)
}

// expected is the part of one answer that is likely to come within a time. It is small on a slow link, so that
// a thousand of those can all be busy at once.
func (t *takes) expected(within time.Duration) int64 {
	return int64(float64(t.last.bytes) * float64(within) / float64(max(within, t.last.took, time.Since(t.movedAt))))
}

func (t *taker) Close() {}

// plan returns the size of a take, and how many should be open. The caller holds mu.
func (t *takes) plan(d Demand) (take wire.Take, open int) {
	busy := max(d.Busy, 1)
	share := (d.Pace.wanted() + busy - 1) / busy
	share += d.Pace.inTransit(share, t.Trip)
	allowance, answers := t.gauge.Allowance(), func(bytes int64) int { return int((bytes + t.last.bytes - 1) / t.last.bytes) }
	take = wire.Take{
		Limit: min(max(share/takesOpenUsual, 1), d.BatchChunks), Wait: TakeWait,
		Bytes: int(max(min(allowance/takesOpenUsual, d.BufferBytes/(2*takesOpenUsual), wire.TakeBytesMax), 1)),
	}
	if d.UntilDrained {
		take.Wait = takeWaitToDrain
	}
	open = min(share, takesOpenUsual, answers(allowance))
	switch _, needs := t.gauge.Needs(); {
	case t.idle || !t.last.full && t.last.bytes < scarceBytes:
		open = 1
	case t.last.bytes >= ampleBytes:
		open = max(open, min(share/t.last.chunks, answers(needs), takesOpenMax))
	}
	return take, open
}

// start makes the takes that are due. It counts them before it makes any, since an answer can come at once.
func (t *takes) start(d Demand) {
	departures := make([]gauge.Departure, 0, takesOpenMax)
	t.mu.Lock()
	now := time.Now()
	take, open := t.plan(d)
	// An answer may have come since the consumer last collected, which Demand.Handling does not know.
	if now.Before(t.failures.Until) || !d.Pace.asksAhead() && t.Sink.Holds() {
		open = 0
	}
	for ; t.open < open && *d.RoomBytes > 0; t.open++ {
		if t.open == 0 {
			t.movedAt = now
		}
		departures = append(departures, gauge.Depart(now.Sub(t.began), t.last.bytes, int64(t.open)*t.last.bytes))
		*d.RoomBytes -= t.expected(d.Horizon)
	}
	t.mu.Unlock()
	for _, departure := range departures {
		t.ask(take, departure)
	}
}

func (t *takes) ask(take wire.Take, departure gauge.Departure) {
	key, runs, timeout := wire.TakeKey(t.ID), len(t.Runs), takeTimeout
	if run := t.Runs[0]; run.Watched {
		timeout = reach.Patience(takesOpenUsual * max(run.Status.MaxChunkBytes, wire.TakeBytesMax))
	}
	answers, ended := 0, false // guarded by t.mu
	end := func() {
		if !ended {
			ended = true
			t.ended(answers > 0)
		}
	}
	onReply := func(reply zen.Reply) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if reply.IsError {
			if !t.warned && !ended {
				t.Log.Warn("a take failed, and will be made again", "hub", t.ID, "cause", fmt.Sprintf("%.100q", reply.Payload))
				t.warned = true
			}
			return
		}
		taken, err := wire.ParseTaken(reply.Payload)
		if err != nil || reply.Key != key || answers == takeRepliesMax {
			return // any lease runs out
		}
		answers++
		t.warned, t.idle, t.movedAt = false, taken.Len() == 0, time.Now()
		if now := t.movedAt.Sub(t.began); !t.idle {
			t.last = answer{taken.Len(), int64(len(reply.Payload)), now - departure.At, taken.Len() >= take.Limit}
			t.gauge.Land(now, departure, t.last.chunks, t.last.bytes)
		}
		for chunk := range taken.All() {
			t.Sink.Add(chunk)
		}
		if answers == runs { // a router may hold the get open for a dead link
			end()
		}
	}
	onEnd := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		end()
	}
	request := zen.Request{Key: key, Parameters: take.String(), Timeout: timeout, Borrow: true}
	if err := t.Session.Ask(request, onReply, onEnd); err != nil {
		onEnd()
	}
}

func (t *takes) ended(answered bool) {
	t.open--
	if now := time.Now(); answered {
		t.failures = reach.Backoff{}
	} else if now.After(t.failures.Until) {
		t.idle = true
		t.failures.Extend(now, reach.Often, reach.Regularly)
	}
	t.Sink.Ended(answered)
}
