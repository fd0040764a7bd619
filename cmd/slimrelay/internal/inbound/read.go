// Reading the hubs: by push as a rule, and by pull to get past leftovers or to scan for a gap.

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
	// scanIdleTicks ends a scan whose hub has gone away. It doubles each time, in case the link is only slow.
	scanIdleTicks = 150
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
	_, r.streams.Hubs = r.findHubs(ctx)

	for lastScan := time.Now().Add(-time.Hour); ; lastScan = time.Now() {
		// Leftovers would fill a hub's window and hold up its pushes. A pull goes past them.
		byPull := r.left.counts != counts{}
		err := r.consume(ctx, byPull, r.UntilDrained, func() bool {
			return r.streams.WantsScan(lastScan) || !byPull && r.left.counts != counts{}
		})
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
// tick, and returns errInterrupted as soon as interrupt says so.
func (r *receiver) consume(ctx context.Context, byPull, untilDrained bool, interrupt func() bool) error {
	leftBefore := r.left.counts
	r.left.counts, r.delivered = counts{}, map[string]bool{}
	reading, stop := context.WithCancel(ctx)
	var ticking sync.WaitGroup
	ticking.Go(func() {
		defer stop()
		for goOn := true; goOn && sleep(reading); {
			err := r.step(func() error {
				goOn = !r.ended() && !interrupt()
				return r.streams.Drain(ctx)
			})
			goOn = goOn && err == nil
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

// scan reads all that the hubs hold, so that the streams can tell late from lost.
func (r *receiver) scan(ctx context.Context) error {
	scan := r.streams.BeginScan()
	hubs, all := r.findHubs(ctx)
	var empty []string
	for _, hub := range hubs {
		if hub.PendingChunks == 0 {
			empty = append(empty, hub.HubID)
		}
	}
	r.streams.Hubs = all
	scan.NoteEmpty(empty)

	batches, idleTicks := r.batches, 0
	err := r.consume(ctx, true, true, func() bool {
		if r.batches != batches {
			batches, idleTicks = r.batches, 0
		}
		idleTicks++
		return idleTicks > scanIdleTicks<<r.scansTimedOut
	})
	if err != nil {
		r.scansTimedOut = min(r.scansTimedOut+1, 4)
		return err
	}
	// The consumer reads a hub to its end once it has reached it, and a delivery shows that it did.
	if slices.ContainsFunc(hubs, func(hub client.HubStatus) bool { return hub.PendingChunks > 0 && !r.delivered[hub.HubID] }) {
		all = nil
	}
	return r.step(func() error {
		r.streams.EndScan(scan, all)
		return r.streams.Drain(ctx)
	})
}

// findHubs returns the hubs that answer. all has their ids if a hub answers at
// every endpoint and each hub that was named does, and is otherwise nil.
func (r *receiver) findHubs(ctx context.Context) (hubs []client.HubStatus, all []string) {
	answers := make([][]client.HubStatus, len(r.endpoints))
	var asking sync.WaitGroup
	for i, endpoint := range r.endpoints {
		asking.Go(func() {
			one := r.Hubs
			one.Connect, one.Log = []string{endpoint}, nil
			answers[i], _ = client.Status(ctx, one) // the consumer logs why a hub does not answer
		})
	}
	asking.Wait()
	hubs = slices.Concat(answers...)
	for _, hub := range hubs {
		all = append(all, hub.HubID)
	}
	silent := slices.ContainsFunc(answers, func(answer []client.HubStatus) bool { return len(answer) == 0 })
	if silent || slices.ContainsFunc(r.Hubs.Hubs, func(named string) bool { return !slices.Contains(all, named) }) {
		return hubs, nil
	}
	return hubs, all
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
