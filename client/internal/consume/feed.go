// The hubs that a consumer reads, as they come and go, and the choice of a source for each.

package consume

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"slimhub/client/internal/source"
	"slimhub/internal/reach"
	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
)

// A feed is one hub id behind one endpoint. It is the sink of its source.
type feed struct {
	source.Hub
	consumer *Consumer
	endpoint *reach.Endpoint
	way      Way
	source   source.Source

	answered            atomic.Bool // answered says that the hub's newest run has answered a request for chunks.
	mayRead, mayConfirm permission
	foundAt             time.Time
	cameSinceStatus     int64       // cameSinceStatus counts the chunks collected since the latest status.
	takesBack           atomic.Bool // takesBack says that its chunks are leased, and can be handed back.

	consumedKey   []byte
	unconfirmed   []byte   // unconfirmed is a confirmation that has not been put yet.
	postponed     []uint64 // postponed has the seqs of a postponement that has not been put yet.
	crowdedOut    []uint64 // crowdedOut has the seqs of leased chunks that found no room, and have not been handed back yet.
	lastConfirmed []byte   // lastConfirmed is one id of the latest confirmation that was put.
}

func (f *feed) Offer(chunk source.Chunk) bool {
	c, d := f.consumer, Delivery{Chunk: chunk, feed: f}
	for !c.inbox.add(d, c.options.BufferBytes) {
		if c.options.Way == ByPull || !c.inbox.awaitRoom(c.ctx) { // a pull has the consumer's goroutine wait for it
			return false
		}
	}
	return true
}

func (f *feed) Add(chunk source.Chunk) {
	c := f.consumer
	if !c.inbox.add(Delivery{Chunk: chunk, feed: f}, c.options.BufferBytes+leasedSpareBytes) {
		c.inbox.add(Delivery{Chunk: source.Chunk{Seq: chunk.Seq}, feed: f, fate: crowdedOut}, math.MaxInt64)
	}
}

func (f *feed) Holds() bool { return f.consumer.inbox.holdsFrom(f) }

func (f *feed) Ended(answered bool) {
	if answered {
		f.answered.Store(true)
	}
	wakeup.Send(f.consumer.inbox.wake)
}

// Opened has nothing to do: each hub's source makes its own declarations.
func (c *Consumer) Opened(*reach.Endpoint) error { return nil }

// Found passes a status to the consumer's goroutine.
func (c *Consumer) Found(seen *reach.Sighting, _ bool) { c.post(func() { c.found(seen) }) }

// Lost passes a loss to the consumer's goroutine.
func (c *Consumer) Lost(last *reach.Sighting, _ bool) { c.post(func() { c.lost(last) }) }

func (c *Consumer) found(seen *reach.Sighting) {
	var before *reach.Sighting
	f := c.feedOf[seen.Identity]
	if f != nil {
		i := f.indexOf(seen)
		before, f.Runs[i] = f.Runs[i], seen
	} else {
		f = c.feedFor(seen)
		c.feedOf[seen.Identity], c.foundAny, f.Runs = f, true, append(f.Runs, seen)
		f.mayRead, f.mayConfirm = permission{}, permission{}
		f.answered.Store(false)
		f.foundAt = time.Now()
		c.forgetReplaced()
	}
	f.Trip, f.cameSinceStatus = min(cmp.Or(f.Trip, seen.Trip), seen.Trip), 0
	f.chooseSource()
	f.takesBack.Store(f.way == ByTake && f.isRecent())
	f.source.Surveyed(seen, before)
	if seen.Endpoint == f.endpoint {
		f.checkPermissions(seen)
	}
}

// isRecent reports whether the hub takes chunks back, and holds its timers when told to.
func (f *feed) isRecent() bool {
	return !slices.ContainsFunc(f.Runs, func(run *reach.Sighting) bool { return run.Status.MaxWaitS == 0 })
}

func (f *feed) indexOf(run *reach.Sighting) int {
	return slices.IndexFunc(f.Runs, func(other *reach.Sighting) bool { return other.Identity == run.Identity })
}

func (c *Consumer) feedFor(seen *reach.Sighting) *feed {
	e := seen.Endpoint
	for _, f := range c.feeds {
		if f.endpoint == e && f.ID == seen.Hub {
			return f
		}
	}
	f := &feed{consumer: c, endpoint: e, consumedKey: []byte(wire.ConsumedKey(seen.Hub))}
	f.Hub = source.Hub{ID: seen.Hub, Session: e.Session, Log: e.Log, Sink: f, AskAgain: func() { e.AskAgain(f.ID) }}
	c.feeds = append(c.feeds, f)
	return f
}

// chooseSource follows the consumer's way, but a hub that offers no takes can only push.
func (f *feed) chooseSource() {
	way := f.consumer.options.Way
	tooOld := way == ByTake && slices.ContainsFunc(f.Runs, func(run *reach.Sighting) bool { return run.Status.MaxBatchChunks == 0 })
	if tooOld {
		way = ByPush
	}
	if f.source != nil {
		if way == f.way {
			return
		}
		f.source.Close()
	}
	if tooOld {
		f.Log.Warn("this hub is too old to share out its chunks, so every consumer gets all of them", "hub", f.ID)
	}
	sources := [...]func(*source.Hub) source.Source{ByPush: source.Push, ByTake: source.Take, ByPull: source.Pull}
	f.way, f.source = way, sources[way](&f.Hub)
}

// lost remembers the run for UntilDrained, which must wait for what it still holds.
func (c *Consumer) lost(last *reach.Sighting) {
	f := c.feedOf[last.Identity]
	if f == nil || f.endpoint != last.Endpoint {
		return
	}
	i := f.indexOf(last)
	if drained, _ := f.source.Drained(f.Runs[i]); c.options.UntilDrained && !drained {
		c.awaited = append(c.awaited, last)
	}
	delete(c.feedOf, last.Identity)
	f.Runs = slices.Delete(f.Runs, i, i+1)
	if len(f.Runs) == 0 {
		f.source.Close()
		c.feeds = slices.DeleteFunc(c.feeds, func(other *feed) bool { return other == f })
	}
	c.forgetReplaced()
}
