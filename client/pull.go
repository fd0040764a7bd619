// Reading each pending chunk once. That takes pulls, since a push stops at a full window.

package client

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// pullTimeout lets a hub's default 8 MiB cross a link of 1 Mbit/s.
const pullTimeout = 2 * time.Minute

// A page is what the replies to one pull said.
type page struct {
	seqs    []uint64
	ends    []wire.PullEnd // one from each hub behind the feed
	keptAll bool           // every chunk fitted the buffer
	keptTo  uint64         // if not, the seq before the first that did not
	refusal string         // the reason in an error reply, if one came
}

// pull makes one pull from each hub that may have more, and reports whether any has.
func (c *consumer) pull(ctx context.Context) (more bool) {
	for _, f := range c.takeFlagged(func(f *feed) *bool { return &f.pullDue }) {
		c.mu.Lock()
		f.pulledSeq, f.rewindTo = min(f.pulledSeq, f.rewindTo), math.MaxUint64
		var rings []string
		for _, src := range f.sources {
			rings = append(rings, src.seen.ring)
		}
		c.mu.Unlock()

		p := c.pullPage(ctx, f, rings)
		whole, again := p.isWhole(len(rings)), false
		if whole {
			f.pulledSeq, again = p.next(f.pulledSeq)
			f.pullLimit = min(2*f.pullLimit, c.options.BatchChunks)
			f.pullWarned = false
		} else if ctx.Err() == nil {
			f.noteFailedPull(p)
		}

		c.mu.Lock()
		f.mayRead.granted = f.mayRead.granted || len(p.seqs)+len(p.ends) > 0
		f.pulledAll = whole && !again && f.rewindTo == math.MaxUint64
		f.pullDue = f.pullDue || again
		c.mu.Unlock()
		more = more || again
	}
	return more
}

// noteFailedPull logs the first failure of a series. The same pull is made after the next status.
func (f *feed) noteFailedPull(p page) {
	begun := len(p.seqs)+len(p.ends) > 0
	if begun {
		f.pullLimit = max(len(p.seqs)/2, 1) // in case the link is slow
	}
	switch {
	case f.pullWarned:
	case p.refusal != "":
		f.pullWarned = true
		f.link.log.Warn("a pull failed, and will be made again", "hub", f.hub, "cause", p.refusal)
	case begun:
		f.pullWarned = true
		f.link.log.Warn("a pull was cut short or lost replies, and will be made again", "hub", f.hub)
	}
}

func (c *consumer) pullPage(ctx context.Context, f *feed, rings []string) page {
	p := page{keptAll: true, keptTo: math.MaxUint64}
	request := zen.Request{
		Key:        wire.PullKey(f.hub),
		Parameters: wire.Pull{After: f.pulledSeq, Limit: f.pullLimit}.String(),
		Timeout:    pullTimeout,
		Borrow:     true,
	}
	endKey := wire.PullEndKey(f.hub)
	_ = f.link.session.Get(ctx, request, func(reply zen.Reply) { // one that fails has no end
		if reply.IsError {
			p.refusal = fmt.Sprintf("%.200s", reply.Payload)
			return
		}
		if reply.Key == endKey {
			var end wire.PullEnd
			if json.Unmarshal(reply.Payload, &end) == nil && end.Count >= 0 && len(p.ends) < hubsMax && slices.Contains(rings, end.RingID) {
				p.ends = append(p.ends, end)
			}
			return
		}
		e, ok := parseDelivery(f, []byte(reply.Key), reply.Attachment)
		// Replies beyond what was asked for are not kept. The few that are make the page fail its count.
		if !ok || e.seq <= f.pulledSeq || len(p.seqs)/max(len(rings), 1) > f.pullLimit {
			return
		}
		p.seqs = append(p.seqs, e.seq)
		c.mu.Lock()
		defer c.mu.Unlock()
		fitted := c.inHand.add(e, reply.Payload, c.options.BufferBytes)
		if !fitted {
			p.keptAll, p.keptTo = false, min(p.keptTo, e.seq-1)
		}
	})
	return p
}

// isWhole checks the replies against the hubs' counts, since Zenoh may drop some and still send the last.
func (p page) isWhole(hubs int) bool {
	counted := 0
	for _, end := range p.ends {
		counted += min(end.Count, len(p.seqs)+1)
	}
	return hubs > 0 && len(p.ends) >= hubs && counted == len(p.seqs)
}

// next returns the seq after which the next pull begins, and whether it should follow at once.
//
// Replies do not say which of two copies sent them. But a hub that sent n chunks
// has got at least as far as the nth lowest seq of them all.
func (p page) next(after uint64) (seq uint64, more bool) {
	if len(p.seqs) == 0 {
		return after, slices.ContainsFunc(p.ends, func(end wire.PullEnd) bool { return end.More })
	}
	slices.Sort(p.seqs)
	seqs := slices.Compact(p.seqs)
	seq = min(seqs[len(seqs)-1], p.keptTo)
	more = !p.keptAll
	for _, end := range p.ends {
		if end.More && end.Count > 0 {
			seq, more = min(seq, seqs[min(end.Count, len(seqs))-1]), true
		}
	}
	return seq, more
}
