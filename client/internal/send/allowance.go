// How many bytes may be in flight to one hub: put, and not yet answered.
//
// A slow link is waited for here, and not inside a put. That keeps chunks free to move
// when the link is lost, and is what zen.Options.Paced promises to the engine.

package send

import (
	"time"

	"slimhub/internal/gauge"
	"slimhub/internal/wakeup"
	"slimhub/internal/zen"
)

const (
	// messageBytes is about what a key and Zenoh's headers add to a chunk that travels alone.
	messageBytes = 128

	// stagedBytes is what a hub holds while it waits for its disk. It would refuse more, after that had crossed the link.
	stagedBytes = 512 << 10
	// A disk is slow if a chunk has waited slowDiskTrip for it. It counts as slow for slowDiskFor, or until an ACK comes sooner.
	slowDiskTrip = time.Second
	slowDiskFor  = 10 * time.Minute

	// nearbyTrip is how soon the status comes over a link that is too fast to need measuring.
	nearbyTrip = 5 * time.Millisecond
)

// An allowance tells the time by [Sender.elapsed].
type allowance struct {
	gauge         gauge.Gauge
	inFlightBytes int64
	spent         bool // spent says that the writer waits for some of those bytes to land.
	nearby        bool
	slowDiskUntil time.Duration
}

func linkBytes(chunk *slot) int64 { return chunk.size() + messageBytes }

func (a *allowance) bytes(now time.Duration) int64 {
	switch {
	case now < a.slowDiskUntil:
		return stagedBytes
	case a.nearby:
		return max(a.gauge.Allowance(), stagedBytes)
	}
	return a.gauge.Allowance()
}

// admit counts a chunk as in flight if it fits. The last one may go beyond the allowance, as far as the
// engine can queue it, so that one large chunk can follow another with no gap.
func (a *allowance) admit(chunk *slot, now time.Duration) bool {
	limit, size := a.bytes(now), linkBytes(chunk)
	a.spent = a.inFlightBytes+size > limit && a.inFlightBytes >= min(limit, zen.PacedBytes*2/3)
	if a.spent {
		return false
	}
	chunk.inFlight, chunk.departure = true, gauge.Depart(now, size, a.inFlightBytes)
	a.inFlightBytes += size
	return true
}

// landed notes that a chunk has come all the way to its ACK.
func (a *allowance) landed(chunk *slot, now time.Duration) {
	a.gauge.Land(now, chunk.departure, 1, linkBytes(chunk))
	if now-chunk.departure.At < slowDiskTrip {
		a.slowDiskUntil = 0
	}
}

// leaveFlight is for a chunk that is answered, or taken back.
func (chunk *slot) leaveFlight() {
	if !chunk.inFlight {
		return
	}
	a := &chunk.route.allowance
	a.inFlightBytes -= linkBytes(chunk)
	chunk.inFlight = false
	if a.spent {
		a.spent = false
		wakeup.Send(chunk.route.outbox.wake)
	}
}

// growBounds lets as many chunks be unACKed as long links need, unless the options have set bounds.
func (s *Sender) growBounds() {
	if s.options.UnackedChunks > 0 || s.options.UnackedBytes > 0 {
		return
	}
	chunks, bytes := 0, int64(0)
	for _, r := range s.routes {
		moreChunks, moreBytes := r.allowance.gauge.Needs()
		chunks, bytes = chunks+moreChunks, bytes+moreBytes
	}
	s.unacked.chunksMax = min(max(chunks, unackedChunksDefault), gauge.ChunksMax)
	s.unacked.bytesMax = min(max(bytes, unackedBytesDefault), gauge.BytesMax)
}

// noteCut is for when the link to a hub is lost. The oldest chunk that is not known to have arrived was crossing it.
func (s *Sender) noteCut(r *route) {
	chunk, now := r.sent.first, time.Now()
	if chunk == nil || !chunk.arrivedBy.IsZero() {
		return
	}
	ceiling, elapsed := &r.outbox.ceiling, s.elapsed(now)
	lasted := min(elapsed-chunk.departure.At, now.Sub(r.answeredAt))
	if ceiling.Cut(elapsed, chunk.size(), lasted) {
		chunk.setbacks++
		s.cutShort++
		r.outbox.endpoint.Log.Warn("a link dropped under a large chunk, which must cross again from its start", "hub", r.hub, "chunk_bytes", chunk.size(),
			"wasted", lasted.Round(time.Second), "such_chunks_wait", ceiling.Pause(elapsed, chunk.size()).Round(time.Second), "since_start", s.cutShort)
	}
}

// overCeiling reports whether a chunk must wait before it may try this hub's link again.
func (s *Sender) overCeiling(r *route, chunk *slot) bool {
	return s.cutShort > 0 && r.outbox.ceiling.Pause(s.elapsed(time.Now()), chunk.size()) > 0
}
