// Reading the hubs: by push as a rule, and by pull to get past leftovers.

package inbound

import (
	"context"
	"errors"
	"sync"
	"time"

	"slimhub/client"
	"slimhub/internal/zen"
)

const (
	tick = 100 * time.Millisecond
	// hubBufferBytes is a little over a hub's default window.
	hubBufferBytes = 9 << 20
	// folderBatchBytes makes one commit serve more. A pipe or a subscriber may be slow, and gets the usual batches.
	folderBatchBytes = 8 << 20
)

var errInterrupted = errors.New("the read was interrupted")

// read returns nil when ctx ends.
func (r *receiver) read(ctx context.Context) error {
	settings, err := zen.Check(zen.Options{Connect: r.Hubs.Connect, File: r.Hubs.ZenohConfigFile})
	if err != nil {
		return err
	}
	r.endpoints = settings.Connect
	r.beginScan(ctx) // to learn which hubs there are

	for lastScan := time.Now().Add(-time.Hour); ; lastScan = time.Now() {
		// A hub pushes leftovers again and again. A pull reads each once.
		byPull := r.left.counts != counts{}
		watch := func() bool {
			return locked(r, func() bool { return r.streams.WantsScan(lastScan) || r.left.counts != counts{} })
		}
		if byPull {
			watch = r.scanBesidePull(ctx, lastScan)
		}
		err := r.consume(ctx, byPull, r.UntilDrained, watch)
		drained := err == nil
		if (drained || errors.Is(err, errInterrupted)) && !r.ended() && r.streams.Undecided() {
			err = r.scan(ctx)
		}
		if drained && err == nil {
			err = r.awaitSubscribers(ctx)
		}
		switch {
		case ctx.Err() != nil || r.failure != nil || r.ended():
			return nil
		case err != nil && !errors.Is(err, errInterrupted), drained && err == nil:
			return err
		}
	}
}

// consume is one call of client.Consume. Meanwhile it drains the spool at each
// tick, and returns errInterrupted as soon as interrupt says so. It calls that without the lock.
func (r *receiver) consume(ctx context.Context, byPull, untilDrained bool, interrupt func() bool) error {
	leftBefore := r.left.counts
	r.left.counts, r.delivered, r.byPull, r.idleTicks = counts{}, map[string]bool{}, byPull, 0
	reading, stop := context.WithCancel(ctx)
	var ticking sync.WaitGroup
	ticking.Go(func() {
		defer stop()
		for goOn := true; goOn && sleep(reading); {
			err := r.step(func() error {
				r.idleTicks++
				goOn = !r.ended()
				return r.streams.Drain(ctx)
			})
			goOn = goOn && err == nil && !interrupt()
		}
	})
	options := client.ConsumerOptions{
		Options: r.Hubs, ByPull: byPull, UntilDrained: untilDrained,
		BufferBytes: hubBufferBytes * int64(max(2, len(r.endpoints), len(r.streams.Hubs))),
		RememberIDs: 1, // the state knows repeats, and knows them after a restart too
	}
	if r.Stdout == nil && r.Publish == nil {
		options.BatchBytes = folderBatchBytes
	}
	err := client.Consume(reading, options, func(chunks []client.Chunk) error { return r.handle(ctx, chunks) })
	stop()
	ticking.Wait()
	if err != nil { // it may not have come to all the leftovers
		r.left.raiseTo(leftBefore)
	}
	if errors.Is(err, context.Canceled) {
		return errInterrupted
	}
	return err
}

// sleep waits for one tick, and reports whether ctx is still alive.
func sleep(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(tick):
		return true
	}
}

// locked is for a look at what the handler changes.
func locked[T any](r *receiver, look func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return look()
}

// awaitSubscribers writes what is in the spool, for as long as only a missing subscriber holds it up.
func (r *receiver) awaitSubscribers(ctx context.Context) error {
	for {
		held := r.streams.Held() // first, or a subscriber could come between the two
		if err := r.step(func() error { return r.streams.Drain(ctx) }); err != nil {
			return err
		}
		if r.Publish == nil || !held && !r.streams.Held() || r.ended() || !sleep(ctx) {
			return nil
		}
	}
}
