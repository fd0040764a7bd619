// The consumer's API, and its loop: collect what has come, handle it, confirm it.
//
// Chunks come by push (push.go), by take (take.go) or by pull (pull.go), from the hubs
// in feed.go. Zenoh's callbacks copy them into one buffer while the caller's goroutine
// works through another (inbox.go), so they never wait for the handler.

package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// A Chunk is one delivery.
type Chunk struct {
	ID      ID
	Hub     string    // the hub that delivered it
	Seq     uint64    // its place in that hub's order of arrival
	Arrival time.Time // by that hub's clock
	Payload []byte    // valid until the handler returns

	// LeavePending is for the handler to set. The chunk is then not confirmed,
	// and the hub delivers it again later.
	LeavePending bool
}

// ConsumerOptions configure [Consume]. A zero field takes its default.
type ConsumerOptions struct {
	Options
	// BatchChunks (256) is the most that the handler gets at once. No batch waits
	// to be filled. Lower it if a batch could take as long as a hub's --redeliver-after.
	BatchChunks int
	// BatchBytes (2 MiB) ends a batch once its payloads reach it. The default is a quarter
	// of a hub's default window, so that the hub goes on sending while a batch is handled.
	BatchBytes int64
	// BufferBytes (32 MiB) bounds the deliveries that wait for the handler. What
	// does not fit is asked for again, so keep it above the sum of the hubs' --window-bytes.
	BufferBytes int64
	// RememberIDs (131,072) is how many handled ids are remembered, at least. A
	// repeat of one of them, from any hub, is confirmed and not handled again.
	RememberIDs int
	// NoConfirm reads each pending chunk once, and leaves the hubs as they are.
	NoConfirm bool
	// UntilDrained ends Consume once every hub that it has reached, and at least
	// one, has nothing pending; with NoConfirm or ByPull, nothing unread. It ends
	// with an error if it is turned away, or may not read or confirm.
	UntilDrained bool
	// Shared splits the chunks among the consumers that set it, each at its own pace,
	// where otherwise every consumer gets every chunk. It cannot go with NoConfirm or ByPull.
	Shared bool
	// ByPull reads each pending chunk once, as NoConfirm does, but confirms those that the
	// handler does not leave pending. However many it leaves, they delay no other.
	ByPull bool
}

func (o ConsumerOptions) pulls() bool { return o.NoConfirm || o.ByPull }

type consumer struct {
	options ConsumerOptions
	links   []*link
	handle  func([]Chunk) error
	wake    chan struct{}

	mu          sync.Mutex
	inbox       deliveries
	spareBlocks [][]byte
	sources     map[identity]*source
	feeds       []*feed
	sawDrained  bool // a hub that was drained has gone, and is no longer in sources

	// The rest belongs to the goroutine that called Consume.
	inHand      deliveries // what was collected from the inbox, and is being handled
	pace        pace
	batch       []Chunk
	handled     recentIDs
	left        map[ID]bool // the ids that the handler left pending in the current batch
	toConfirm   []*feed     // those with confirmations to put
	lastConfirm time.Time
}

// Consume gives handle the chunks of every hub in reach, in batches, on the
// calling goroutine. When handle returns nil the batch is confirmed and the hubs
// let go of it, so handle must first make it durable; one sync serves the whole
// batch. It should set aside a chunk that it cannot use, and not fail on it.
//
// Consume waits for hubs for as long as it takes. It returns handle's error, with
// that batch still pending, or ctx's error, or the outcome of UntilDrained.
// Before that, it waits briefly for its confirmations to be on the hubs' disks.
func Consume(ctx context.Context, options ConsumerOptions, handle func([]Chunk) error) error {
	if options.BatchChunks < 0 || options.BatchBytes < 0 || options.BufferBytes < 0 || options.RememberIDs < 0 {
		return errors.New("BatchChunks, BatchBytes, BufferBytes and RememberIDs cannot be negative")
	}
	if options.Shared && options.pulls() {
		return errors.New("a Shared consumer takes its chunks and confirms them, so it cannot have NoConfirm or ByPull")
	}
	options.BatchChunks = cmp.Or(options.BatchChunks, 256)
	options.BatchBytes = cmp.Or(options.BatchBytes, 2<<20)
	options.BufferBytes = cmp.Or(options.BufferBytes, 32<<20)
	log := &backgroundLog{to: options.Log}
	defer log.flush()
	links, err := options.links(log)
	if err != nil {
		return err
	}
	c := &consumer{
		options: options, links: links, handle: handle, wake: make(chan struct{}, 1),
		sources: map[identity]*source{}, left: map[ID]bool{}, pace: pace{chunks: 1},
		handled: newRecentIDs(cmp.Or(options.RememberIDs, 1<<17)),
	}
	c.inbox.spare, c.inHand.spare = &c.spareBlocks, &c.spareBlocks
	every := surveyEvery
	if options.UntilDrained {
		every = tick
	}
	watching, stop := context.WithCancel(ctx)
	for _, l := range links {
		go l.run(watching, c, every)
	}
	defer func() {
		stop()
		c.confirmDurably()
		c.awaitOpenTakes()
		if err := closeLinks(links); err != nil {
			log.logger().Warn("closing", "cause", err)
		}
	}()
	return c.run(ctx)
}

func (c *consumer) run(ctx context.Context) error {
	// Nothing else says that an attempt to connect has failed, or that a failed take may be tried again.
	recheck := time.NewTicker(4 * tick)
	defer recheck.Stop()
	for ctx.Err() == nil {
		busy := c.collect(ctx)
		if err := c.handleAll(ctx); err != nil {
			return err
		}
		c.putConfirmations()
		if busy {
			continue
		}
		if c.options.UntilDrained {
			done, err := c.drained()
			if done {
				return err
			}
		}
		c.replayOverflowed()
		select {
		case <-c.wake:
		case <-recheck.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// collect fills inHand, and reports whether there may be more at once.
func (c *consumer) collect(ctx context.Context) (busy bool) {
	c.inHand.entries, c.inHand.bytes = c.inHand.entries[:0], 0
	if c.options.pulls() {
		return c.pull(ctx)
	}
	c.mu.Lock()
	c.inHand, c.inbox = c.inbox, c.inHand
	busy = len(c.inHand.entries) > 0
	takes := c.planTakes(busy)
	c.mu.Unlock()
	for _, t := range takes {
		c.startTake(t)
	}
	return busy
}

func (c *consumer) handleAll(ctx context.Context) error {
	began := time.Now()
	for next := 0; next < len(c.inHand.entries); {
		var err error
		next, err = c.handleBatch(next)
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	c.pace.note(len(c.inHand.entries), time.Since(began))
	return nil
}

// handleBatch handles one batch of what is in hand, and returns where the next begins.
func (c *consumer) handleBatch(first int) (next int, err error) {
	c.batch = c.batch[:0]
	var bytes int64
	for next = first; next < len(c.inHand.entries) && len(c.batch) < c.options.BatchChunks && bytes < c.options.BatchBytes; next++ {
		e := &c.inHand.entries[next]
		isNew := c.handled.add(e.id)
		if !isNew {
			continue
		}
		c.batch = append(c.batch, Chunk{
			ID: e.id, Hub: e.feed.hub, Seq: e.seq, Arrival: time.Unix(0, e.arrivalNs),
			Payload: e.payload,
		})
		bytes += int64(len(e.payload))
	}
	if len(c.batch) > 0 {
		if err := c.handle(c.batch); err != nil {
			return next, err
		}
	}
	// By id and not by position: a chunk left pending may have a repeat in this very batch.
	clear(c.left)
	for i := range c.batch {
		if chunk := &c.batch[i]; chunk.LeavePending {
			c.left[chunk.ID] = true
			c.handled.remove(chunk.ID)
		}
	}
	c.mu.Lock()
	c.inHand.release(next) // before the confirmation, which makes the hub send more
	c.mu.Unlock()
	if !c.options.NoConfirm {
		c.confirm(c.inHand.entries[first:next])
	}
	return next, nil
}
