// Reading each pending chunk once. That takes pulls, since a push stops at a full window.

package source

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// pullTimeout lets a hub's default 8 MiB cross a link of 1 Mbit/s. It doubles whenever it has proved too short.
const (
	pullTimeout      = 2 * time.Minute
	pullDoublingsMax = 6
)

// Pull returns a source that reads in the order of seq, and leaves the hub as it is.
func Pull(h *Hub) Source { return &puller{Hub: h, limit: math.MaxInt32} }

// A puller waits for each pull to end, so it shares only its waiter with a callback.
type puller struct {
	*Hub
	afterSeq uint64 // afterSeq is where the next pull begins.
	limit    int    // limit is how many chunks to ask for, if the consumer wants that many.
	due      bool   // due says that the hub may have chunks after afterSeq.
	caughtUp bool   // caughtUp says that the last pull was whole, and reached the end.
	warned   bool   // warned says that a failure has been logged, and no pull has worked since.

	// waiter waits for a new chunk, and news says that a status should be fetched for it.
	waiter *waiter
	news   bool

	fault readFault
	// passedOver is the first chunk that the hub could not read and left out, or nil. returns spaces the attempts to get it.
	passedOver *wire.Unreadable
	returns    reach.Backoff
}

// Surveyed may go back: each run has its own seq, which a restored disk sets back, and there is one place to pull from.
func (p *puller) Surveyed(seen, before *reach.Sighting) {
	switch {
	case before == nil:
		*p = puller{Hub: p.Hub, limit: p.limit}
	case len(p.Runs) > 1 && seen.Status.LastSeq != before.Status.LastSeq:
		p.afterSeq = min(p.afterSeq, before.Status.LastSeq)
	}
	if before == nil || seen.Relinked {
		p.waiter = &waiter{}
	}
	p.due, p.news = true, false
}

// awaitChunks sees to it that a status comes when there is more to pull, but at most once a second.
func (p *puller) awaitChunks() {
	run := p.Runs[0]
	mayWait := p.caughtUp && p.passedOver == nil && len(p.Runs) == 1 && p.offersWaits()
	p.news = p.news || !mayWait || !p.waiter.sleeps(p.Hub, &run.Status.LastSeq)
	if p.news && run.Watched && time.Since(run.AskedAt) >= reach.Regularly {
		p.AskAgain()
	}
}

func (p *puller) Fetch(ctx context.Context, d Demand) {
	if !p.due {
		p.awaitChunks()
	}
	if d.Handling || !p.due {
		return
	}
	p.returnToPassedOver(ctx)
	p.limit = min(p.limit, d.BatchChunks)
	got := p.pull(ctx, wire.Pull{After: p.afterSeq, Limit: p.limit}, p.Sink.Offer)
	p.fault.note(p.Hub, got)
	p.due, p.caughtUp = false, false // a pull that failed is made again after the next status
	if got.whole {
		p.afterSeq, p.due = got.next(p.afterSeq)
		p.limit, p.caughtUp, p.warned = 2*p.limit, !p.due, false
		p.notePassedOver(got.passedOver)
	} else if ctx.Err() == nil {
		p.noteFailure(got)
	}
	p.Sink.Ended(got.begun())
}

func (p *puller) Drained(run *reach.Sighting) (bool, error) {
	switch {
	case run.Status.PendingChunks == 0:
		return true, nil
	case p.caughtUp && p.passedOver != nil:
		return false, unreadable(p.passedOver)
	}
	return p.caughtUp, p.fault.err
}

func (p *puller) Waiting() bool                       { return false }
func (p *puller) Expects(time.Duration) (bool, int64) { return false, 0 }
func (p *puller) Close()                              {}

// noteFailure logs the first failure of a series.
func (p *puller) noteFailure(got page) {
	if got.begun() {
		p.limit = max(len(got.seqs)/2, 1) // in case the link is slow
	}
	switch {
	case p.warned:
	case got.refusal != "":
		p.warned = true
		p.Log.Warn("a pull failed, and will be made again", "hub", p.ID, "cause", got.refusal)
	case got.begun():
		p.warned = true
		p.Log.Warn("a pull was cut short or lost replies, and will be made again", "hub", p.ID)
	}
}

// A page is what the replies to one pull said.
type page struct {
	seqs []uint64
	ends []wire.PullEnd // ends has the last reply of each run.
	// whole says that every run's count was met. Zenoh may drop some replies and still send the last.
	whole      bool
	keptTo     uint64           // keptTo is the seq before the first chunk that did not fit, or else the largest number.
	refusal    string           // refusal is the reason in an error reply, if one came.
	passedOver *wire.Unreadable // passedOver is the first chunk that a run left out, if any.
}

func (p page) begun() bool { return len(p.seqs)+len(p.ends) > 0 }

// pull makes one pull, and offers each chunk to keep.
func (h *Hub) pull(ctx context.Context, pull wire.Pull, keep func(Chunk) bool) page {
	p, endKey := page{keptTo: math.MaxUint64}, wire.PullEndKey(h.ID)
	request := zen.Request{Key: wire.PullKey(h.ID), Parameters: pull.String(), Timeout: pullTimeout << h.pullsTimedOut, Borrow: true}
	began := time.Now()
	_ = h.Session.Get(ctx, request, func(reply zen.Reply) { // one that fails has no end
		switch {
		case reply.IsError:
			p.refusal = fmt.Sprintf("%.300s", reply.Payload)
		case reply.Key == endKey:
			var end wire.PullEnd
			sent := func(run *reach.Sighting) bool { return run.Ring == end.RingID }
			if json.Unmarshal(reply.Payload, &end) == nil && end.Count >= 0 && len(p.ends) < reach.WatchedMax && slices.ContainsFunc(h.Runs, sent) {
				p.ends = append(p.ends, end)
			}
		default:
			chunk, ok := h.parseDelivery([]byte(reply.Key), reply.Payload, reply.Attachment)
			// Replies beyond what was asked for are not kept. The few that are make the page fail its count.
			if !ok || chunk.Seq <= pull.After || len(p.seqs)/len(h.Runs) > pull.Limit {
				return
			}
			p.seqs = append(p.seqs, chunk.Seq)
			if !keep(chunk) {
				p.keptTo = min(p.keptTo, chunk.Seq-1)
			}
		}
	})
	if time.Since(began) >= request.Timeout {
		h.pullsTimedOut = min(h.pullsTimedOut+1, pullDoublingsMax)
	}
	counted := 0
	for _, end := range p.ends {
		counted += min(end.Count, len(p.seqs)+1)
		p.passedOver = earlier(p.passedOver, end.Unreadable)
	}
	p.whole = len(p.ends) >= len(h.Runs) && counted == len(p.seqs)
	return p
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
	seq, more = min(seqs[len(seqs)-1], p.keptTo), p.keptTo != math.MaxUint64
	for _, end := range p.ends {
		if end.More && end.Count > 0 {
			seq, more = min(seq, seqs[min(end.Count, len(seqs))-1]), true
		}
	}
	return seq, more
}
