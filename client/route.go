// Which hub gets a chunk, and when it is sent again. Everything here that is not
// an entry point runs under the sender's mutex.
//
// No timer alone causes a repeat, since a timer cannot tell a slow link from a
// lossy one. A link keeps order, so a hub that answers a survey has had every
// chunk put before it. Only then does a chunk's wait for its ACK begin.

package client

import (
	"fmt"
	"slices"
	"time"

	"slimhub/internal/wire"
)

const (
	ackWait          = time.Second // doubles with each repeat
	ackWaitDoublings = 5
	silenceMax       = 15 * time.Second // a live hub sends a frame every 5 s
	restAfterRefusal = 250 * time.Millisecond

	// A burst is what a hub at Warning gets between two pauses.
	burstChunks = 1024
	burstBytes  = 4 << 20
	pauseMax    = 15 * time.Second
)

// A route is one hub behind one link.
type route struct {
	outbox        *outbox
	hub           string
	maxChunkBytes int64
	level         wire.Level
	pause         time.Duration

	sent       queue
	bytes      int64 // in the outbox or sent
	lastPlaced uint64

	burstChunks, burstBytes int
	restUntil               time.Time // zero when it is not resting

	acked     bool // since the last look at whether to survey early
	heard     bool // since the last tick
	lastHeard time.Time
}

func (r *route) setLevel(level wire.Level, suggestedIntervalMs uint32) {
	r.level, r.heard = level, true
	r.pause = min(time.Duration(suggestedIntervalMs)*time.Millisecond, pauseMax)
}

func (chunk *slot) leaveRoute() {
	chunk.leaveBacklog()
	if chunk.route != nil {
		chunk.route.bytes -= int64(len(chunk.payload))
	}
	chunk.route, chunk.sentAt, chunk.resendAt = nil, time.Time{}, time.Time{}
}

// place gives a chunk to the healthy hub that has the least outstanding, which
// sends more to faster hubs and next to nothing to a stuck one. With none, the
// chunk waits, unless it is too large for all.
func (s *Sender) place(chunk *slot) {
	chunk.leaveRoute()
	size := int64(len(chunk.payload))
	var best *route
	var largest int64
	for _, r := range s.routes {
		largest = max(largest, r.maxChunkBytes)
		if r.level == wire.Critical || !r.restUntil.IsZero() || size > r.maxChunkBytes {
			continue
		}
		if best == nil || r.bytes < best.bytes || r.bytes == best.bytes && r.lastPlaced < best.lastPlaced {
			best = r
		}
	}
	switch {
	case best != nil:
		s.placed++
		chunk.route, best.bytes, best.lastPlaced = best, best.bytes+size, s.placed
		best.outbox.push(chunk)
		if best.level == wire.Warning && !s.options.Unpaced {
			best.countBurst(len(chunk.payload))
		}
	case size > largest && len(s.routes) > 0 && allTried(s.links):
		s.settle(chunk, fmt.Errorf("chunk %s: %w: it has %d bytes, and no hub in reach takes more than %d",
			wire.FormatID(chunk.id), ErrTooLarge, size, largest))
	default:
		s.waiting.push(chunk)
	}
}

func (r *route) countBurst(size int) {
	r.burstChunks, r.burstBytes = r.burstChunks+1, r.burstBytes+size
	if r.burstChunks >= burstChunks || r.burstBytes >= burstBytes {
		r.burstChunks, r.burstBytes, r.restUntil = 0, 0, time.Now().Add(r.pause)
	}
}

func (s *Sender) placeWaiting() {
	for chunk := range s.waiting.all() {
		s.place(chunk)
	}
}

// A hub's id is unique only behind one link: two on one machine get the same by default.
func (s *Sender) routeTo(l *link, hub []byte) *route {
	for _, r := range s.routes {
		if r.outbox.link == l && r.hub == string(hub) {
			return r
		}
	}
	return nil
}

// dropRoute gives a hub's chunks to the others.
func (s *Sender) dropRoute(r *route) {
	s.routes = slices.DeleteFunc(s.routes, func(other *route) bool { return other == r })
	for _, q := range []*queue{&r.sent, &r.outbox.queue} {
		for chunk := range q.all() {
			if chunk.route == r {
				chunk.leaveRoute()
				s.waiting.push(chunk)
			}
		}
	}
	s.placeWaiting()
}

func (s *Sender) found(l *link, status HubStatus, askedAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	r := s.routeTo(l, []byte(status.HubID))
	if r == nil {
		r = &route{outbox: s.outboxes[l], hub: status.HubID, lastHeard: now}
		s.routes = append(s.routes, r)
	}
	r.maxChunkBytes = status.MaxChunkBytes
	r.setLevel(status.Level, status.SuggestedIntervalMs)
	for _, other := range s.routes {
		if other.outbox != r.outbox {
			continue
		}
		for chunk := range other.sent.all() {
			if chunk.sentAt.IsZero() || !chunk.sentAt.Before(askedAt) {
				continue
			}
			chunk.leaveBacklog() // even a frozen neighbour's chunk has left this end of the link
			if other == r && chunk.resendAt.IsZero() {
				chunk.resendAt = now.Add(ackWait << min(chunk.resends, ackWaitDoublings))
			}
		}
	}
	s.placeWaiting()
}

func (s *Sender) lost(l *link, id identity) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.routeTo(l, []byte(id.hub)); r != nil {
		s.dropRoute(r)
	}
}

// impatient while chunks have no hub to go to, or their hub has gone quiet.
func (s *Sender) impatient(l *link) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	impatient := s.waiting.first != nil && len(s.routes) == 0
	for _, r := range s.routes {
		if r.outbox.link == l {
			impatient = impatient || r.sent.first != nil && !r.acked
			r.acked = false
		}
	}
	return impatient
}

func (s *Sender) keepTime() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-s.closed:
			return
		case <-ticker.C:
			s.mu.Lock()
			s.advance(time.Now())
			s.mu.Unlock()
		}
	}
}

// advance does whatever has fallen due.
func (s *Sender) advance(now time.Time) {
	var silent *route
	for _, r := range s.routes {
		if r.heard {
			r.heard, r.lastHeard = false, now
		} else if now.Sub(r.lastHeard) > silenceMax {
			silent = r
		}
		if now.After(r.restUntil) {
			r.restUntil = time.Time{}
		}
		for chunk := range r.sent.all() {
			if !chunk.resendAt.IsZero() && now.After(chunk.resendAt) {
				chunk.resends++
				chunk.leaveRoute()
				s.waiting.push(chunk)
				// A hub that listens and does not ACK would look idle, and draw the same chunks again.
				r.restUntil = now.Add(restAfterRefusal)
			}
		}
	}
	for _, o := range s.outboxes {
		o.backlog.tick()
	}
	// The only hub is kept, since its chunks could go nowhere but down the same link again.
	if silent != nil && len(s.routes) > 1 {
		silent.outbox.link.log.Warn("hub silent", "hub", silent.hub)
		s.dropRoute(silent)
	}
	s.placeWaiting()
	s.offerRoom()
}
