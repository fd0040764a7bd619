// Reading without confirming. That takes pulls, since a push stops at a full window.

package client

import (
	"context"
	"encoding/json"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// pullTimeout lets a hub's default 8 MiB cross a link of 1 Mbit/s. A pull that
// is cut short loses nothing: the next goes on from the last chunk that came.
const pullTimeout = 2 * time.Minute

// pull takes one pull from each hub that may have more, and reports whether any has.
func (c *consumer) pull(ctx context.Context) (more bool) {
	c.taken.reset()
	for src, l := range c.claim(func(src *source) *bool { return &src.pullDue }) {
		var end wire.PullEnd
		var ended, full bool
		request := zen.Request{
			Key:        wire.PullKey(src.hub),
			Parameters: wire.Pull{After: src.pulledSeq, Limit: c.options.BatchChunks}.String(),
			Timeout:    pullTimeout,
		}
		err := l.session.Get(ctx, request, func(reply zen.Reply) {
			if reply.Key == wire.PullEndKey(src.hub) {
				ended = json.Unmarshal(reply.Payload, &end) == nil && end.RingID == src.ring
			} else if e, ok := parseDelivery(src, []byte(reply.Key), reply.Attachment); ok && !full {
				if full = !c.taken.add(e, reply.Payload, c.options.BufferBytes); !full {
					src.pulledSeq = e.seq
				}
			}
		})
		again := full || ended && end.More // one that was cut short waits for the next status
		c.mu.Lock()
		src.drained = err == nil && ended && !again
		src.pullDue = src.pullDue || again
		c.mu.Unlock()
		more = more || again
	}
	return more
}
