// Confirmations: by put while the consumer runs, and by get when it ends.
// A lost one costs a repeat, which is confirmed in its turn.

package client

import (
	"bytes"
	"context"
	"sync"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	// Confirmations are gathered up to either limit, and put at once when the consumer goes idle.
	confirmIDs   = 256
	confirmAfter = time.Millisecond

	lastConfirmTimeout = 5 * time.Second
)

var controlQoS = zen.QoS{Priority: zen.Urgent, Block: true, Flush: true}

// confirm queues a confirmation for the hub that delivered each entry. Two copies of a hub
// behind one router both hear it, which is right: one id is one chunk, and that has been handled.
func (c *consumer) confirm(entries []entry) {
	for i := range entries {
		e := &entries[i]
		if c.left[e.id] {
			continue
		}
		if len(e.feed.unconfirmed) == 0 {
			c.toConfirm = append(c.toConfirm, e.feed)
		}
		e.feed.unconfirmed = wire.AppendConfirmation(e.feed.unconfirmed, e.id)
		if len(e.feed.unconfirmed) == confirmIDs*wire.IDBytes {
			c.putConfirmations()
		}
	}
	if time.Since(c.lastConfirm) >= confirmAfter {
		c.putConfirmations()
	}
}

func (c *consumer) putConfirmations() {
	for _, f := range c.toConfirm {
		_ = f.link.session.Put(f.consumedKey, f.unconfirmed, nil, controlQoS) // success would prove nothing either
		if f.lastConfirmed == nil {
			c.mu.Lock()
			f.firstConfirmed = bytes.Clone(f.unconfirmed[:wire.IDBytes])
			c.mu.Unlock()
		}
		f.lastConfirmed = append(f.lastConfirmed[:0], f.unconfirmed[len(f.unconfirmed)-wire.IDBytes:]...)
		f.unconfirmed = f.unconfirmed[:0]
		c.lastConfirm = time.Now()
	}
	c.toConfirm = c.toConfirm[:0]
}

// confirmDurably repeats each hub's last confirmation as a get. That travels
// behind the puts, and the hub answers it once all of them are on disk.
func (c *consumer) confirmDurably() {
	c.putConfirmations()
	ctx, cancel := context.WithTimeout(context.Background(), lastConfirmTimeout)
	defer cancel()
	var asking sync.WaitGroup
	c.mu.Lock()
	for _, f := range c.feeds {
		if len(f.lastConfirmed) == 0 {
			continue
		}
		hubs := len(f.sources)
		asking.Go(func() {
			durable := 0
			request := zen.Request{Key: string(f.consumedKey), Payload: f.lastConfirmed, Priority: controlQoS.Priority}
			_ = f.link.session.Get(ctx, request, func(reply zen.Reply) { // a failure shows in the count
				if !reply.IsError {
					durable++
				}
			})
			if durable < hubs {
				f.link.log.Warn("the last confirmations may not be on the hub's disk, so their chunks may come again", "hub", f.hub)
			}
		})
	}
	c.mu.Unlock()
	asking.Wait()
}
