// Package consume gathers the chunks of every hub in reach for one consumer, and confirms them.
// It is the inside of the client's Consume, which calls the handler.
//
// Each hub is a feed with a source (feed.go). Zenoh's callbacks copy its chunks into one buffer while the
// handler works through another (inbox.go), so they never wait for it. drain.go says when there is no
// more to wait for, and permission.go finds out when waiting is of no use.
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

// A Consumer is used by one goroutine, in rounds: Next, then Release and Confirm as its chunks are handled.
type Consumer struct {
	options Options
	hubs    *reach.Hubs
	ctx     context.Context
	stop    context.CancelFunc
	news    chan func()
	recheck *time.Ticker
	inbox   inbox

	feeds  []*feed
	feedOf map[reach.Identity]*feed // feedOf reads each run through the first endpoint that found it.
	// awaited has the last status of each run that was lost before it was drained.
	awaited  []*reach.Sighting
	foundAny bool

	pace        source.Pace
	roundBegan  time.Time
	toConfirm   []*feed // toConfirm has the feeds with confirmations to put.
	confirmedAt time.Time
}

// Start watches the hubs until ctx ends, or Stop.
func Start(ctx context.Context, hubs *reach.Hubs, options Options) *Consumer {
	c := &Consumer{
		options: options, hubs: hubs, news: make(chan func(), reach.WatchedMax), recheck: time.NewTicker(recheckEvery),
		inbox: inbox{wake: make(chan struct{}, 1)}, feedOf: map[reach.Identity]*feed{},
	}
	c.ctx, c.stop = context.WithCancel(ctx)
	pause := reach.Regularly
	if options.UntilDrained {
		pause = reach.Often
	}
	hubs.Watch(c.ctx, c, pause)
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
	if handled := len(c.inbox.inHand.deliveries); handled > 0 {
		c.pace.Note(handled, time.Since(c.roundBegan))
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
		if f := round[i].feed; i == 0 || f != round[i-1].feed {
			f.DeliveredAt, f.mayRead.granted = now, true
		}
	}
	demand := source.Demand{
		Handling: len(round) > 0, UntilDrained: c.options.UntilDrained, BatchChunks: c.options.BatchChunks,
		BufferBytes: c.options.BufferBytes, Hubs: len(c.feeds), Runs: len(c.feedOf), Pace: c.pace,
	}
	for _, f := range c.feeds {
		f.source.Fetch(c.ctx, demand)
	}
	c.roundBegan = time.Now()
	return round
}

// Release frees the payloads of the round's deliveries before end. Call it before confirming them, which makes the hub send more.
func (c *Consumer) Release(end int) { c.inbox.release(end) }

// Stop waits briefly until the confirmations are on the hubs' disks, and until open takes
// have run out, so that no hub leases a chunk to a consumer that has gone.
func (c *Consumer) Stop() {
	c.stop()
	c.recheck.Stop()
	c.confirmDurably()
	deadline := time.After(2 * source.TakeWait)
	for slices.ContainsFunc(c.feeds, func(f *feed) bool { return f.source.Waiting() }) {
		select {
		case <-c.inbox.wake:
		case <-deadline:
			return
		}
	}
}
