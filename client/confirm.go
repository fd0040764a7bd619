// Confirmations: by put while the consumer runs, and by get when it ends.
// A lost one costs a repeat, which is confirmed in its turn.

package client

import (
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

// confirm owes each entry to the hub that delivered it.
func (c *consumer) confirm(entries []entry) {
	for i := range entries {
		e := &entries[i]
		if c.left[e.id] {
			continue
		}
		if len(e.source.unconfirmed) == 0 {
			c.owed = append(c.owed, e.source)
		}
		e.source.unconfirmed = wire.AppendConfirmation(e.source.unconfirmed, e.id)
		if len(e.source.unconfirmed) == confirmIDs*wire.IDBytes {
			c.putConfirmations()
		}
	}
	if time.Since(c.lastConfirm) >= confirmAfter {
		c.putConfirmations()
	}
}

func (c *consumer) putConfirmations() {
	for _, src := range c.owed {
		c.mu.Lock()
		l := src.link
		c.mu.Unlock()
		_ = l.session.Put(src.consumedKey, src.unconfirmed, nil, controlQoS) // success would prove nothing either
		src.lastConfirmed = append(src.lastConfirmed[:0], src.unconfirmed[len(src.unconfirmed)-wire.IDBytes:]...)
		src.unconfirmed = src.unconfirmed[:0]
		c.lastConfirm = time.Now()
	}
	c.owed = c.owed[:0]
}

// confirmDurably repeats each hub's last confirmation as a get. That travels
// behind the puts, and the hub answers it once all of them are on disk.
func (c *consumer) confirmDurably() {
	c.putConfirmations()
	ctx, cancel := context.WithTimeout(context.Background(), lastConfirmTimeout)
	defer cancel()
	var asking sync.WaitGroup
	c.mu.Lock()
	for _, src := range c.sources {
		l := src.link
		if !src.reached || len(src.lastConfirmed) == 0 {
			continue
		}
		asking.Go(func() {
			durable := false
			request := zen.Request{Key: string(src.consumedKey), Payload: src.lastConfirmed, Priority: controlQoS.Priority}
			_ = l.session.Get(ctx, request, func(reply zen.Reply) { durable = !reply.IsError }) // durable says it all
			if !durable {
				l.log.Warn("the last confirmations may not be on the hub's disk, so their chunks may come again", "hub", src.hub)
			}
		})
	}
	c.mu.Unlock()
	asking.Wait()
}
