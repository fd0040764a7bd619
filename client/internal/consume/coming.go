// A hub starts a chunk's timer once it has left. Behind a router, the slow link may be the consumer's own, which
// the hub cannot see. So a consumer at which bytes keep arriving, and no whole chunk, tells its hubs to hold their timers.

package consume

import (
	"slices"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
)

const (
	// comingBytes in each of two periods in a row are more than an idle link carries, and less than the slowest one does.
	comingPeriod = 5 * time.Second
	comingBytes  = 4 << 10
)

// An arrivals follows the bytes that come from one endpoint.
type arrivals struct {
	bytes       uint64
	busyPeriods int
}

func (c *Consumer) sayWhatIsComing(now time.Time) {
	periodBegan := c.comingCheckedAt
	if now.Sub(periodBegan) < comingPeriod {
		return
	}
	c.comingCheckedAt = now
	feedsAt := map[*reach.Endpoint][]*feed{}
	for _, f := range c.feeds {
		feedsAt[f.endpoint] = append(feedsAt[f.endpoint], f)
	}
	for e, feeds := range feedsAt {
		last, next := c.arrivals[e], arrivals{bytes: e.Session.Network().UplinkInBytes}
		delivered := slices.ContainsFunc(feeds, func(f *feed) bool { return f.DeliveredAt.After(periodBegan) })
		if !delivered && next.bytes >= last.bytes+comingBytes {
			next.busyPeriods = last.busyPeriods + 1
		}
		if next.busyPeriods == 2 {
			next.busyPeriods = 0
			for _, f := range feeds {
				if f.isRecent() && (f.way == ByPush || f.source.Waiting()) {
					f.putConsumed([]byte(wire.Coming))
				}
			}
		}
		c.arrivals[e] = next
	}
}
