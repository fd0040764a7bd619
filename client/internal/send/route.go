// Which hub gets a chunk. Everything here that is not an entry point runs under the sender's mutex.

package send

import (
	"fmt"
	"slices"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
)

const (
	// A burst is what a hub at Warning gets between two pauses.
	burstChunks = 1024
	burstBytes  = 4 << 20
	// pauseMax bounds the pause that a hub can ask for.
	pauseMax = 15 * time.Second

	// statusFreshFor is how long a hub's limit is trusted enough to refuse a chunk for good.
	statusFreshFor = 2 * time.Second
)

// A route is one hub id behind one endpoint.
type route struct {
	outbox *outbox
	hub    string

	// These come from the hub's latest status or frame.
	maxChunkBytes int64
	batches       batchLimits
	level         wire.Level
	pause         time.Duration
	stalled       bool
	watched       bool
	statusAt      time.Time
	lastHeard     time.Time

	gotReceipt     bool
	receiptFrom    string // receiptFrom is the instance id in the latest receipt.
	batchesBlocked bool   // batchesBlocked says that no batch was ever answered, so chunks go singly.

	allowance  allowance
	queued     queue // queued has the chunks that wait for the writer.
	sent       queue // sent has the chunks that await an answer, in the order of their puts.
	bytes      int64 // bytes is the size of its chunks, queued or sent.
	lastPlaced uint64

	burstChunks, burstBytes int64
	restUntil               time.Time // restUntil, unless it is zero, is when the hub may get new chunks again.

	timing
}

// batchLimits are zero for a hub that takes no batches.
type batchLimits struct {
	chunks int
	bytes  int64
}

func (b batchLimits) offered() bool { return b.chunks > 0 && b.bytes > 0 }

func (r *route) limits() batchLimits {
	if r.batchesBlocked {
		return batchLimits{}
	}
	return r.batches
}

func (r *route) setLevel(level wire.Level, suggestedIntervalMs uint32) {
	r.level, r.lastHeard = level, time.Now()
	r.pause = min(time.Duration(suggestedIntervalMs)*time.Millisecond, pauseMax)
}

func (chunk *slot) leaveRoute() {
	chunk.leaveFlight()
	if chunk.route != nil {
		chunk.route.bytes -= chunk.size()
	}
	chunk.route, chunk.arrivedBy, chunk.resendAt = nil, time.Time{}, time.Time{}
}

// place gives a chunk to the healthy hub that has the least outstanding, which
// sends more to faster hubs and next to nothing to a stuck one. With none, the
// chunk waits, unless it is too large for all.
func (s *Sender) place(chunk *slot) {
	chunk.leaveRoute()
	size := chunk.size()
	var best *route
	var largest int64
	for _, r := range s.routes {
		largest = max(largest, r.maxChunkBytes)
		if r.level == wire.Critical || !r.restUntil.IsZero() || size > r.maxChunkBytes || s.overCeiling(r, chunk) {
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
		if best.queued.first == nil {
			wakeup.Send(best.outbox.wake)
		}
		best.queued.push(chunk)
		if best.level == wire.Warning && !s.options.Unpaced {
			best.countBurst(size)
		}
	case size > largest && s.knowsEveryLimit():
		s.settle(chunk, fmt.Errorf("chunk %s: %w: it has %d bytes, and no hub in reach takes more than %d",
			wire.FormatID(chunk.id), ErrTooLarge, size, largest))
	default:
		s.waiting.push(chunk)
	}
}

// knowsEveryLimit is false while a hub may have been restarted, unnoticed, to take larger chunks.
func (s *Sender) knowsEveryLimit() bool {
	stale := func(r *route) bool { return time.Since(r.statusAt) > statusFreshFor }
	return len(s.routes) > 0 && s.hubs.AllTried() && !slices.ContainsFunc(s.routes, stale)
}

func (r *route) countBurst(size int64) {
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

// takeBack makes a chunk wait to be placed again.
func (s *Sender) takeBack(chunk *slot) {
	chunk.leaveRoute()
	s.waiting.push(chunk)
}

// routeTo needs the endpoint, since two hubs on one machine get the same id by default.
func (s *Sender) routeTo(e *reach.Endpoint, hub []byte) *route {
	for _, r := range s.routes {
		if r.outbox.endpoint == e && r.hub == string(hub) {
			return r
		}
	}
	return nil
}

// dropRoute gives a hub's chunks to the others.
func (s *Sender) dropRoute(r *route) {
	s.routes = slices.DeleteFunc(s.routes, func(other *route) bool { return other == r })
	for _, q := range []*queue{&r.sent, &r.queued} {
		for chunk := range q.all() {
			s.takeBack(chunk)
		}
	}
	s.placeWaiting()
	wakeup.Send(r.outbox.wake) // the writer may have no more use for the shared ACKs
}

// Found makes or updates the route to a hub.
func (s *Sender) Found(seen *reach.Sighting, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := &seen.Status
	r := s.routeTo(seen.Endpoint, []byte(seen.Hub))
	if r == nil {
		r = &route{outbox: s.outboxes[seen.Endpoint], hub: seen.Hub}
		s.routes = append(s.routes, r)
	}
	r.maxChunkBytes, r.stalled, r.statusAt = status.MaxChunkBytes, status.Stalled, time.Now()
	r.watched, r.allowance.nearby = seen.Watched, seen.Trip < nearbyTrip || r.allowance.nearby && !seen.Relinked
	if status.UncommittedS >= slowDiskTrip.Seconds() || status.Stalled {
		r.allowance.slowDiskUntil = s.elapsed(r.statusAt) + slowDiskFor
	}
	r.setLevel(status.Level, status.SuggestedIntervalMs)
	r.batches = batchLimits{status.MaxBatchChunks, min(status.MaxBatchBytes, batchBytes)}
	wakeup.Send(r.outbox.wake) // the writer starts or stops hearing the shared ACKs
	restarted := first && (!r.gotReceipt || r.receiptFrom != seen.Instance)
	s.startAckWaits(r, seen, restarted)
	s.placeWaiting()
}

// Lost drops the route to a hub id that has gone.
func (s *Sender) Lost(last *reach.Sighting, idRemains bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.routeTo(last.Endpoint, []byte(last.Hub)); r != nil && !idRemains {
		s.noteCut(r)
		s.dropRoute(r)
	}
}
