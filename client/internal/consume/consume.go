// Package consume gathers the chunks of every hub in reach for one consumer, and confirms them.
// It is the inside of the client's Consume, which calls the handler.
//
// Each hub is a feed with a source (feed.go). Zenoh's callbacks copy its chunks into one buffer while the
// handler works through another (inbox.go). drain.go says when there is no
// more to wait for, and permission.go finds out when waiting is of no use. statuses.go says when to ask a hub
// how it is, handback.go when to give leased chunks up, and coming.go when to ask for more time.
//
// All state belongs to the goroutine that calls Next, but for the inbox, which has a mutex.
// Other goroutines send their news to that one.
package consume

import (
	"context"
	"slices"
	"time"

	"slimhub/client/internal/source"
	"slimhub/internal/reach"
	"slimhub/internal/wakeup"
	"slimhub/internal/zen"
)

// recheckEvery wakes an idle consumer. Nothing else says that an attempt
// to connect has failed, or that a failed take may be made again.
const recheckEvery = 200 * time.Millisecond

// A Way is how chunks leave the hubs.
type Way int

// The ways, each of which has its source.
const (
	ByPush Way = iota
	ByTake
	ByPull
)

// Options are those of the client's ConsumerOptions that concern the hubs, with the defaults filled in.
type Options struct {
	Way          Way
	UntilDrained bool
	BatchChunks  int
	BufferBytes  int64
}

// A Consumer is used by one goroutine, in rounds: Next, then Begin, Release and Confirm as its chunks are handled.
type Consumer struct {
	options Options
	hubs    *reach.Hubs
	ctx     context.Context
	stop    context.CancelFunc
	news    chan func()
	recheck *time.Ticker
	heldUp  *time.Timer // heldUp runs out when a call of the handler has become one long job.
	inbox   inbox

	feeds  []*feed
	feedOf map[reach.Identity]*feed // feedOf reads each run through the first endpoint that found it.
	// awaited has the last status of each run that was lost before it was drained.
	awaited  []*reach.Sighting
	foundAny bool

	pace        source.Pace
	roundBegan  time.Time
	roundTook   time.Duration
	rounds      int
	roomBytes   int64   // roomBytes is the round's [source.Demand.RoomBytes].
	toConfirm   []*feed // toConfirm has the feeds with confirmations to put.
	confirmedAt time.Time

	arrivals        map[*reach.Endpoint]arrivals
	comingCheckedAt time.Time
}

// Start watches the hubs until ctx ends, or Stop.
func Start(ctx context.Context, hubs *reach.Hubs, options Options) *Consumer {
	c := &Consumer{
		options: options, hubs: hubs, news: make(chan func(), reach.WatchedMax), recheck: time.NewTicker(recheckEvery),
		inbox: inbox{wake: make(chan struct{}, 1)}, feedOf: map[reach.Identity]*feed{}, arrivals: map[*reach.Endpoint]arrivals{},
	}
	c.ctx, c.stop = context.WithCancel(ctx)
	pause := reach.Regularly
	if options.UntilDrained {
		pause = reach.Often
		c.recheck.Reset(pause)
	}
	c.heldUp = time.AfterFunc(time.Hour, c.onHeldUp)
	hubs.Watch(c.ctx, c, pause, zen.Urgent)
	return c
}

// post has the consumer's goroutine run news. While a slow handler lets news pile up, the caller waits.
func (c *Consumer) post(news func()) {
	select {
	case c.news <- news:
		wakeup.Send(c.inbox.wake)
	case <-c.ctx.Done():
	}
}

// Next waits for chunks, and returns all that have come. Every chunk of the last round must have been released.
// It returns none when the context ends, and when UntilDrained has its outcome.
func (c *Consumer) Next() ([]Delivery, error) {
	handled := 0
	for i := range c.inbox.inHand.deliveries {
		if !c.inbox.inHand.deliveries[i].Skipped() {
			handled++
		}
	}
	if handled > 0 {
		c.roundTook = time.Since(c.roundBegan)
		c.pace.Note(handled, c.roundTook)
	}
	c.putConfirmations()
	for c.ctx.Err() == nil {
		allTried := c.hubs.AllTried() // first: once that holds, every hub found so far is in the news
		for range len(c.news) {
			(<-c.news)()
		}
		// Before asking for more, or pulls would never end while a sender keeps sending.
		if c.options.UntilDrained && allTried {
			if done, err := c.drained(); done {
				return nil, err
			}
		}
		if round := c.collect(); len(round) > 0 {
			return round, nil
		}
		select {
		case <-c.inbox.wake:
		case <-c.recheck.C:
		case <-c.ctx.Done():
		}
	}
	return nil, c.ctx.Err()
}

// collect empties the inbox, and has each source ask for more.
func (c *Consumer) collect() []Delivery {
	round, now := c.inbox.collect(), time.Now()
	for i := range round {
		f := round[i].feed
		f.DeliveredAt, f.mayRead.granted = now, true
		f.cameSinceStatus++
	}
	c.roomBytes = c.options.BufferBytes - c.inbox.inHand.bytes
	demand := source.Demand{
		Handling: len(round) > 0, UntilDrained: c.options.UntilDrained, BatchChunks: c.options.BatchChunks,
		BufferBytes: c.options.BufferBytes, Horizon: max(time.Second, c.roundTook), RoomBytes: &c.roomBytes, Pace: c.pace,
	}
	for _, f := range c.feeds {
		busy, bytes := f.source.Expects(demand.Horizon)
		if c.roomBytes -= bytes; busy {
			demand.Busy++
		}
	}
	c.sayWhatIsComing(now)
	c.rounds++
	for i := range c.feeds {
		f := c.feeds[(c.rounds+i)%len(c.feeds)] // each is first in its turn, for when room is short
		f.source.Fetch(c.ctx, demand)
		f.askIfDue(now)
	}
	c.roundBegan = time.Now()
	return round
}

// Release frees the payloads of the round's deliveries before end. Call it before confirming them, which makes the hub send more.
func (c *Consumer) Release(end int) { c.inbox.release(end) }

// Stop hands back the leased chunks that were not begun. It waits briefly until the confirmations are on the
// hubs' disks, and until open takes have run out, so that no hub leases a chunk to a consumer that has gone.
func (c *Consumer) Stop() {
	c.stop()
	c.recheck.Stop()
	c.heldUp.Stop()
	c.handBack(false)
	c.confirmDurably()
	defer c.handBack(false)
	deadline := time.After(2 * source.TakeWait)
	for slices.ContainsFunc(c.feeds, func(f *feed) bool { return f.source.Waiting() }) {
		select {
		case <-c.inbox.wake:
			c.handBack(false)
		case <-deadline:
			return
		}
	}
}
