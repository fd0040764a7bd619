// Confirmations: by put while the consumer runs, and by get when it ends.
// A lost one costs a repeat, which is confirmed in its turn. Postponements travel with them.

package consume

import (
	"context"
	"slices"
	"sync"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	// Confirmations are gathered up to confirmIDs or for confirmAfter, and put at once when a round ends.
	confirmIDs   = 256
	confirmAfter = time.Millisecond

	lastConfirmTimeout = 5 * time.Second
)

// Confirm confirms each delivery to the hub that it came from, but leaves the keys in left pending. Two copies
// of a hub behind one router both hear it, which is right: one id is one chunk, and that has been handled.
func (c *Consumer) Confirm(deliveries []Delivery, left map[wire.ID]bool) {
	for i := range deliveries {
		d, f := &deliveries[i], deliveries[i].feed
		if len(f.unconfirmed)+len(f.postponed)+len(f.crowdedOut) == 0 && !slices.Contains(c.toConfirm, f) {
			c.toConfirm = append(c.toConfirm, f)
		}
		switch {
		case d.fate == crowdedOut && f.takesBack.Load():
			f.crowdedOut = append(f.crowdedOut, d.Seq)
		case d.Skipped():
		case !left[c.Key(f.ID, d.ID)]:
			f.unconfirmed = wire.AppendConfirmation(f.unconfirmed, d.ID)
		case f.takesPostponements():
			f.postponed = append(f.postponed, d.Seq)
		}
		if len(f.unconfirmed)/wire.IDBytes+len(f.postponed)+len(f.crowdedOut) == confirmIDs {
			c.putConfirmations()
		}
	}
	if time.Since(c.confirmedAt) >= confirmAfter {
		c.putConfirmations()
	}
}

// takesPostponements is true where a chunk that is left pending would hold a place in the hub's window, and the hub can be told.
func (f *feed) takesPostponements() bool {
	tooOld := func(run *reach.Sighting) bool { return run.Status.MaxPostponedChunks < confirmIDs }
	return f.way == ByPush && !slices.ContainsFunc(f.Runs, tooOld)
}

func (f *feed) putConsumed(payload []byte) {
	// Success would prove nothing, and a failure costs only a repeat or a wait.
	_ = f.Session.Put(f.consumedKey, payload, nil, zen.QoS{Priority: zen.Urgent, Block: true, Flush: true})
}

func (c *Consumer) putConfirmations() {
	for _, f := range c.toConfirm {
		if len(f.unconfirmed) > 0 {
			f.putConsumed(f.unconfirmed)
			f.lastConfirmed = append(f.lastConfirmed[:0], f.unconfirmed[len(f.unconfirmed)-wire.IDBytes:]...)
		}
		if len(f.postponed) > 0 {
			f.putConsumed(wire.Postponement.Append(nil, f.postponed))
		}
		if len(f.crowdedOut) > 0 {
			f.putConsumed(wire.HandBack.Append(nil, f.crowdedOut))
		}
		f.unconfirmed, f.postponed, f.crowdedOut, c.confirmedAt = f.unconfirmed[:0], f.postponed[:0], f.crowdedOut[:0], time.Now()
	}
	c.toConfirm = c.toConfirm[:0]
}

// confirmDurably repeats each hub's last confirmation as a get. That travels
// behind the puts, and the hub answers it once all of them are on disk.
func (c *Consumer) confirmDurably() {
	c.putConfirmations()
	ctx, cancel := context.WithTimeout(context.Background(), lastConfirmTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, f := range c.feeds {
		if len(f.lastConfirmed) == 0 {
			continue
		}
		asking.Go(func() {
			durable := 0
			request := zen.Request{Key: string(f.consumedKey), Payload: f.lastConfirmed, Priority: zen.Urgent}
			_ = f.Session.Get(ctx, request, func(reply zen.Reply) { // a failure shows in the count
				if !reply.IsError {
					durable++
				}
			})
			if durable < len(f.Runs) {
				f.Log.Warn("the last confirmations may not be on the hub's disk, so their chunks may come again", "hub", f.ID)
			}
		})
	}
	asking.Wait()
}
