// When passes happen: nodes side by side, each with its own interval and backoff.

package collect

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	backoffMax = 5 * time.Minute
	// busyTriesMax is how often a pass of --once is tried on a node that asks for that.
	busyTriesMax = 3
)

// Run collects until ctx ends. With Once it makes one pass over each node, and fails if any did.
func Run(ctx context.Context, o Options) error {
	clients, err := o.clients()
	if err != nil {
		return err
	}
	db, err := openDatabase(o.DB)
	if err != nil {
		return err
	}
	defer db.close()
	for _, c := range clients {
		if err := db.claim(c.nodeID); err != nil {
			return err
		}
	}
	followers := make([]*follower, len(clients))
	for i, c := range clients {
		followers[i], err = newFollower(db, c, o)
		if err != nil {
			return fmt.Errorf("write %s: %w", o.DB, err)
		}
	}

	var running sync.WaitGroup
	var failed atomic.Int64
	for _, f := range followers {
		running.Go(func() {
			defer f.transport.CloseIdleConnections()
			if !o.Once {
				f.poll(ctx)
			} else if err := f.passOnce(ctx); err != nil {
				f.log.Error("not collected", "error", err)
				failed.Add(1)
			}
		})
	}
	running.Wait()
	if n := failed.Load(); n > 0 {
		return fmt.Errorf("%d of %d nodes were not collected", n, len(followers))
	}
	return nil
}

// passOnce tries again only where the node asks for that. Its error is fit to be shown.
func (f *follower) passOnce(ctx context.Context) error {
	for try := 1; ; try++ {
		err := f.pass(ctx)
		if err == nil {
			return nil
		}
		var r *refusal
		if try == busyTriesMax || !errors.As(err, &r) || !r.busy() || r.retryAfter == 0 ||
			r.retryAfter > f.timeout || !sleep(ctx, r.retryAfter) {
			return errors.New(f.redact(err.Error()))
		}
	}
}

func (f *follower) poll(ctx context.Context) {
	interval := f.options.Interval
	shortest, longest := min(interval, time.Second), min(10*min(interval, backoffMax), backoffMax)
	f.log.Info("collecting", "interval", interval, "last_seq", f.cursor.lastSeq)

	var wait, backoff time.Duration // backoff is 0 unless the last pass failed
	for sleep(ctx, wait) {
		err := f.pass(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			backoff = min(max(2*backoff, shortest), longest)
			wait = backoff/2 + rand.N(backoff) // so that collectors do not act in step
			if r := (*refusal)(nil); errors.As(err, &r) {
				wait = max(wait, min(r.retryAfter, backoffMax))
			}
			if isUnreadable(err) {
				wait = min(wait, interval) // its other chunks are still to be collected on time
			}
			f.log.Error("not collected", "error", f.redact(err.Error()), "retry_in", wait.Round(time.Millisecond))
		case f.cursor.lag > 0:
			wait = 0
		default:
			wait = interval
		}
		if err == nil && backoff > 0 {
			f.log.Info("the node answers again")
			backoff = 0
		}
	}
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
