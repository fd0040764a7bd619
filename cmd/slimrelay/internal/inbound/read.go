// Reading the hubs: by push as a rule, and by pull to get past leftovers.

package inbound

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"slimhub/client"
	"slimhub/internal/zen"
)

const (
	tick = 100 * time.Millisecond
	// A receiver to which nothing has come for restTicks ticks only once in restTime.
	restTicks, restTime = 20, time.Second
	// hubBufferBytes is a little over a hub's default window.
	hubBufferBytes = 9 << 20
	// fleetBufferBytes fills only while the nodes together are faster than this disk. What does not fit is asked for again.
	fleetBufferBytes = 64 << 20
	// showEvery bounds how often the status is written.
	showEvery = time.Second
	// folderBatchBytes makes one commit serve more. A pipe or a subscriber may be slow, and gets the usual batches.
	folderBatchBytes = 8 << 20
)

var errInterrupted = errors.New("the read was interrupted")

// read returns nil when ctx ends.
func (r *receiver) read(ctx context.Context) error {
	if r.Hubs.CredsFile != "" {
		return r.readByPush(ctx, r.startNodeScans)
	}
	settings, err := zen.Check(zen.Options{Connect: r.Hubs.Connect, File: r.Hubs.ZenohConfigFile})
	if err != nil {
		return err
	}
	if len(settings.Listen) > 0 {
		return r.readByPush(ctx, r.scanByPushes)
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
			needsScan := r.scanBesidePull(ctx, lastScan)
			watch = func() bool { return locked(r, r.streams.WantsRefused) || needsScan() }
		}
		err := r.consume(ctx, byPull, r.UntilDrained, watch)
		drained := err == nil
		if (drained || errors.Is(err, errInterrupted)) && !r.ended() && r.streams.Undecided() {
			err = r.scan(ctx)
		}
		if drained = drained && !r.streams.WantsRefused(); drained && err == nil {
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

// readByPush makes one read for as long as it runs for good, and scans beside that. It is for a fleet, where pulls
// would wait for the slowest node, and for a receiver that hubs dial, where each new read would drop their links.
func (r *receiver) readByPush(ctx context.Context, scan func(ctx context.Context, wanted func(*site) bool)) error {
	for byPull := false; ; byPull = true {
		err := r.consume(ctx, byPull, r.UntilDrained, func() bool {
			return locked(r, func() bool {
				scan(ctx, func(s *site) bool { return s.streams.WantsScan(s.lastScan) })
				return r.UntilDrained && !byPull && r.left.counts != counts{} // pushes would never come to an end
			})
		})
		if err == nil {
			r.nodeScans.Wait()
			err = r.step(func() error {
				scan(ctx, func(s *site) bool { return s.streams.Undecided() })
				return r.drain(ctx)
			})
			r.nodeScans.Wait()
		}
		if err == nil {
			err = r.catchUp(ctx)
		}
		if err == nil && !slices.ContainsFunc(r.sites(), func(s *site) bool { return s.streams.WantsRefused() }) {
			return r.awaitSubscribers(ctx)
		}
		if locked(r, func() bool { return ctx.Err() != nil || r.failure != nil || r.ended() }) {
			return nil
		} else if err != nil && !errors.Is(err, errInterrupted) {
			return err
		}
	}
}

// drain writes what can be written of every spool, and keeps the status current.
func (r *receiver) drain(ctx context.Context) error {
	r.busy = false
	for _, s := range r.sites() {
		if err := r.isolate(s, s.drain(ctx)); err != nil {
			return err
		}
		r.busy = r.busy || s.store.TurnIsOver()
	}
	if r.Show != nil && time.Since(r.shownAt) >= showEvery {
		r.shownAt = time.Now()
		r.Show(r.report())
	}
	return nil
}

// catchUp drains for as many turns as that takes. No scan may be running.
func (r *receiver) catchUp(ctx context.Context) error {
	for {
		if err := r.step(func() error { return r.drain(ctx) }); err != nil || !r.busy || ctx.Err() != nil || r.ended() {
			return err
		}
	}
}

// consume is one call of client.Consume. Meanwhile it drains the spool at each
// tick, and returns errInterrupted as soon as interrupt says so. It calls that without the lock.
func (r *receiver) consume(ctx context.Context, byPull, untilDrained bool, interrupt func() bool) error {
	r.mu.Lock()
	leftBefore := r.left.counts
	r.left.counts, r.left.counted, r.delivered, r.byPull, r.idleTicks = counts{}, nil, map[string]bool{}, byPull, 0
	r.mu.Unlock()
	reading, stop := context.WithCancel(ctx)
	var ticking sync.WaitGroup
	ticking.Go(func() {
		defer stop()
		for goOn, rests, busy := true, false, false; goOn && (busy && reading.Err() == nil || sleep(reading)); {
			if rests {
				select {
				case <-r.woken:
				case <-reading.Done():
				case <-time.After(restTime):
				}
			}
			err := r.step(func() error {
				// Scans count ticks, and a subscriber may come at any time.
				r.idleTicks++
				goOn = !r.ended()
				err := r.drain(ctx)
				busy, rests = r.busy, r.idleTicks > restTicks && !byPull && r.Publish == nil && !r.busy
				return err
			})
			goOn = goOn && err == nil && !interrupt()
		}
	})
	options := client.ConsumerOptions{
		Options: r.Hubs, ByPull: byPull, UntilDrained: untilDrained,
		BufferBytes: hubBufferBytes * int64(max(2, len(r.endpoints), len(r.streams.Hubs))),
		RememberIDs: 1, // the state knows repeats, and knows them after a restart too
	}
	if r.ByNode {
		options.BufferBytes = fleetBufferBytes
	}
	if r.Stdout == nil && r.Publish == nil {
		options.BatchBytes = folderBatchBytes
	}
	err := client.Consume(reading, options, func(chunks []client.Chunk) error { return r.handle(ctx, chunks) })
	stop()
	ticking.Wait()
	if err != nil { // it may not have come to all the leftovers
		r.mu.Lock()
		r.left.raiseTo(leftBefore)
		r.mu.Unlock()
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
		if err := r.catchUp(ctx); err != nil {
			return err
		}
		if r.Publish == nil || !held && !r.streams.Held() || r.ended() || !sleep(ctx) {
			return nil
		}
	}
}
