// Whether the hubs in reach keep what they have ACKed, which following and removing rely on.

package main

import (
	"context"
	"fmt"
	"time"

	"slimhub/client"
)

// askAgainMax bounds the pause between two questions to hubs that are away.
const askAgainMax = time.Minute

// doubtAbout says why a chunk that this hub has ACKed might never be received, or returns nil.
func doubtAbout(hub *client.HubStatus, node string) error {
	const advice = "run it with --on-full reject --ttl 0"
	switch {
	case node != "" && hub.HubID != node:
		return fmt.Errorf("hub %s is not %s's own, so a receiver will refuse what it delivers in that name", hub.HubID, node)
	case hub.OnFull != "reject":
		return fmt.Errorf("hub %s may evict chunks when it is full: %s", hub.HubID, advice)
	case hub.TTLS == nil:
		return fmt.Errorf("hub %s is too old to say whether chunks expire: upgrade it, and %s", hub.HubID, advice)
	case *hub.TTLS > 0:
		return fmt.Errorf("hub %s lets chunks expire: %s", hub.HubID, advice)
	}
	return nil
}

func (c *command) askHubs(ctx context.Context) []client.HubStatus {
	quietly := c.hubs
	quietly.Log = nil
	hubs, _ := client.Status(ctx, quietly) // the sender logs why a hub does not answer
	return hubs
}

// keepAsking calls ask at growing intervals until that reports true, or ctx ends.
func keepAsking(ctx context.Context, ask func() bool) {
	for pause := 100 * time.Millisecond; !ask(); pause = min(pause*3/2, askAgainMax) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// warnOfHubs asks until as many hubs have answered as were named.
func (c *command) warnOfHubs(ctx context.Context, node string) {
	answered := map[string]bool{}
	keepAsking(ctx, func() bool {
		for _, hub := range c.askHubs(ctx) {
			if doubt := doubtAbout(&hub, node); doubt != nil && !answered[hub.HubID] {
				c.hubs.Log.Warn("what is sent may be lost", "cause", doubt)
			}
			answered[hub.HubID] = true
		}
		return len(answered) >= max(1, len(c.hubs.Connect), len(c.hubs.Hubs))
	})
}

// trustedHubs returns the ids of the hubs that answer, and fails if the only copy of a file should not be left to one.
func (c *command) trustedHubs(ctx context.Context, node string) (ids []string, err error) {
	for _, hub := range c.askHubs(ctx) {
		if doubt := doubtAbout(&hub, node); doubt != nil && !c.acceptLoss {
			return nil, fmt.Errorf("--remove is refused without --accept-loss, since %w", doubt)
		}
		ids = append(ids, hub.HubID)
	}
	return ids, nil
}

// awaitTrustedHubs waits for the first answer. The sender then keeps to those hubs, so none that is unchecked gives an ACK.
func (c *command) awaitTrustedHubs(ctx context.Context, node string) (ids []string, err error) {
	if c.acceptLoss {
		return c.hubs.Hubs, nil
	}
	warned := false
	keepAsking(ctx, func() bool {
		if ids, err = c.trustedHubs(ctx, node); err == nil && len(ids) == 0 && !warned {
			warned = true
			c.hubs.Log.Warn("waiting for a hub, which --remove must check before anything is sent")
		}
		return err != nil || len(ids) > 0
	})
	return ids, err
}
