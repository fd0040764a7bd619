// A pending chunk that its hub cannot read. Only a pull is told of one. The hub fails the pull at that
// chunk for five seconds, and from then on leaves it out and names it in the last reply. A pull that
// finds nothing else still fails. Pushes and takes hear nothing, so their sources look with a pull.

package source

import (
	"context"
	"fmt"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
)

const (
	// faultPatience outlasts the hub's five seconds, so that what lies behind a bad chunk is read first.
	faultPatience = 7 * time.Second
	// The pause between two looks at a chunk grows from lookMin to lookMax, since each may move a payload.
	lookMin = 500 * time.Millisecond
	lookMax = time.Minute
)

func unreadable(chunk *wire.Unreadable) error {
	id, err := wire.ParseID([]byte(chunk.ID))
	if err != nil {
		return fmt.Errorf("a chunk (seq %d or later) cannot be read from its disk, and is still pending", chunk.Seq)
	}
	return fmt.Errorf("chunk %s (seq %d) cannot be read from its disk, and is still pending", wire.FormatID(id), chunk.Seq)
}

// A readFault follows a series of pulls that the hub has refused.
type readFault struct {
	since      time.Time // since is when the series began, or zero.
	readErrors uint64    // readErrors is the hub's count of failed reads at that time.
	err        error     // err is set once the series has lasted, and the hub has counted more of them.
}

func (f *readFault) note(h *Hub, got page) {
	switch {
	case got.refusal == "":
		*f = readFault{}
	case f.since.IsZero():
		f.since, f.readErrors = time.Now(), h.readErrors()
	case time.Since(f.since) >= faultPatience && h.readErrors() > f.readErrors:
		f.err = fmt.Errorf("its disk fails on what is still pending: %q", got.refusal)
	}
}

func (h *Hub) readErrors() (total uint64) {
	for _, run := range h.Runs {
		total += run.Status.ReadErrorTotal
	}
	return total
}

// look pulls the first chunk after a seq, only to learn whether the hub can read it.
func (h *Hub) look(ctx context.Context, afterSeq uint64) page {
	return h.pull(ctx, wire.Pull{After: afterSeq, Limit: 1}, func(Chunk) bool { return true })
}

// A backlog says when a hub is drained, for the sources whose chunks leave it by being confirmed.
type backlog struct {
	*Hub
	fault readFault
	looks reach.Backoff
}

// isEmpty believes only a status that was asked for after the latest delivery.
func (b *backlog) isEmpty(run *reach.Sighting) bool {
	return run.Status.PendingChunks == 0 && !run.AskedAt.Before(b.DeliveredAt)
}

func (b *backlog) Drained(run *reach.Sighting) (bool, error) { return b.isEmpty(run), b.fault.err }

// lookForUnreadable finds out why a hub that has had failed reads delivers none of its chunks.
func (b *backlog) lookForUnreadable(ctx context.Context, d Demand) {
	if !d.UntilDrained || d.Handling {
		return
	}
	stuck := false
	for _, run := range b.Runs {
		s := &run.Status
		stuck = stuck || s.ReadErrorTotal > 0 && s.PendingChunks > 0 && s.InFlightChunks == 0 && run.AskedAt.Sub(b.DeliveredAt) >= lookMin
	}
	if !stuck {
		b.fault = readFault{}
	} else if time.Now().After(b.looks.Until) {
		got := b.look(ctx, 0)
		b.fault.note(b.Hub, got)
		if got.refusal != "" {
			b.looks = reach.Backoff{} // a refusal moves no payload
		}
		b.looks.Extend(time.Now(), lookMin, lookMax)
	}
}

func earlier(a, b *wire.Unreadable) *wire.Unreadable {
	if a == nil || b != nil && b.Seq < a.Seq {
		return b
	}
	return a
}

func (p *puller) notePassedOver(chunk *wire.Unreadable) {
	if p.passedOver == nil && chunk != nil {
		p.Log.Warn("a hub left out a chunk, which will be asked for again", "hub", p.ID, "cause", unreadable(chunk))
		p.returns.Extend(time.Now(), lookMin, lookMax)
	}
	p.passedOver = earlier(p.passedOver, chunk)
}

// returnToPassedOver reads on from the chunk that was left out, once that is readable or gone.
// Doing so also meets any later one that was left out.
func (p *puller) returnToPassedOver(ctx context.Context) {
	if p.passedOver == nil || time.Now().Before(p.returns.Until) {
		return
	}
	beforeIt := max(p.passedOver.Seq, 1) - 1
	got := p.look(ctx, beforeIt)
	if got.whole && (got.passedOver == nil || got.passedOver.Seq > p.passedOver.Seq) {
		p.afterSeq, p.passedOver, p.returns = min(p.afterSeq, beforeIt), nil, reach.Backoff{}
		return
	}
	p.returns.Extend(time.Now(), lookMin, lookMax)
}
