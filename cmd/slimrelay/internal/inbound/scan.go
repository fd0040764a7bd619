// Scans, which show a stream that the hubs hold nothing more of it.
//
// A scan of its own reads all that the hubs hold, leftovers too. While the receiver reads by pull anyway,
// it is enough to wait until that has come as far as each hub's newest chunk. But a pull may lose a
// reply and get it only later, so no piece is given up without a scan of its own.

package inbound

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/stream"
)

const (
	// scanIdleTicks ends a scan whose hub has gone away. It doubles each time, in case the link is only slow.
	scanIdleTicks = 150
	// pullIdleTicks ends the wait for a hub's newest chunk, which another receiver may have confirmed.
	pullIdleTicks = 30
)

// A scan is what the streams knew, and then what the hubs said.
type scan struct {
	stream.Scan
	hubs  []client.HubStatus
	reach stream.Reach
}

// pulled is the highest seq that a pull has had from one start of a hub.
type pulled struct {
	instanceID string
	seq        uint64
}

func (r *receiver) notePulled(hub string, seq uint64) {
	r.pulled[hub] = pulled{r.pulled[hub].instanceID, max(r.pulled[hub].seq, seq)}
}

// unpulled counts the seqs between where pulls have come and where the hubs ended as the scan began.
func (r *receiver) unpulled(s *scan) (seqs uint64) {
	for _, hub := range s.hubs {
		if hub.PendingChunks > 0 {
			seqs += hub.LastSeq - min(hub.LastSeq, r.pulled[hub.HubID].seq)
		}
	}
	return seqs
}

func (r *receiver) beginScan(ctx context.Context) *scan {
	s := &scan{Scan: locked(r, r.streams.BeginScan)}
	s.hubs, s.reach = r.findHubs(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	var empty []string
	for _, hub := range s.hubs {
		if hub.PendingChunks == 0 {
			empty = append(empty, hub.HubID)
		}
		if r.pulled[hub.HubID].instanceID != hub.InstanceID { // it may have another ring
			r.pulled[hub.HubID] = pulled{instanceID: hub.InstanceID}
		}
	}
	s.NoteEmpty(empty)
	r.streams.Hubs = nil
	if s.reach.Every {
		r.streams.Hubs = s.reach.Hubs
	}
	return s
}

func (r *receiver) endScan(ctx context.Context, s *scan) error {
	return r.step(func() error {
		r.streams.EndScan(s.Scan, s.reach)
		return r.streams.Drain(ctx)
	})
}

// scanBesidePull returns what to do at each tick of a read by pull. That reports whether a scan of its own is needed.
func (r *receiver) scanBesidePull(ctx context.Context, lastScan time.Time) func() bool {
	var s *scan
	unpulledBefore, stuckTicks := uint64(0), 0
	return func() bool {
		if s == nil {
			if !locked(r, func() bool { return r.streams.WantsScan(lastScan) }) {
				return false
			}
			s, stuckTicks = r.beginScan(ctx), 0
		}
		if unpulled := locked(r, func() uint64 { return r.unpulled(s) }); unpulled > 0 {
			if stuckTicks++; unpulled != unpulledBefore {
				unpulledBefore, stuckTicks = unpulled, 0
			}
			return stuckTicks > pullIdleTicks
		}
		if locked(r, func() bool { return r.streams.WouldLose(s.Scan, s.reach) }) {
			return true
		}
		err := r.endScan(ctx, s)
		s, lastScan = nil, time.Now()
		return err != nil
	}
}

// scan reads all that the hubs hold, unless pulls have just done so.
func (r *receiver) scan(ctx context.Context) error {
	s := r.beginScan(ctx)
	if r.byPull && r.unpulled(s) == 0 && !r.streams.WouldLose(s.Scan, s.reach) && !r.streams.WantsRefused() {
		return r.endScan(ctx, s)
	}
	r.streams.ForgetRefusals() // this read offers those pieces again
	err := r.consume(ctx, true, true, func() bool {
		return locked(r, func() bool { return r.idleTicks > scanIdleTicks<<r.scansTimedOut })
	})
	switch {
	case errors.Is(err, errInterrupted):
		r.scansTimedOut = min(r.scansTimedOut+1, 4)
		return err
	case err != nil && (r.UntilDrained || r.failure != nil):
		return err
	case err != nil: // as for a chunk that a hub cannot read, which is no reason to stop receiving the others
		r.Hubs.Log.Warn("not all that the hubs hold could be read", "cause", err)
	}
	for _, hub := range s.hubs {
		// The consumer reads a hub to its end once it has reached it, and a delivery shows that it did.
		if hub.PendingChunks == 0 || err == nil && r.delivered[hub.HubID] {
			r.notePulled(hub.HubID, hub.LastSeq)
		} else {
			s.reach = stream.Reach{Hubs: slices.DeleteFunc(slices.Clone(s.reach.Hubs), func(id string) bool { return id == hub.HubID })}
		}
	}
	return r.endScan(ctx, s)
}

// scanByPushes is for a receiver that hubs dial. It cannot know of every hub, so a gap is lost only by GiveUpAfter.
// The caller holds the lock.
func (r *receiver) scanByPushes(_ context.Context, wanted func(*site) bool) {
	if wanted(r.site) {
		r.lastScan = time.Now()
		r.streams.EndScan(r.streams.BeginScan(), stream.Reach{Hubs: slices.Collect(maps.Keys(r.delivered))})
	}
}

// findHubs returns the hubs that answer. They are every hub if one answers at each endpoint, and each that was named does.
func (r *receiver) findHubs(ctx context.Context) (hubs []client.HubStatus, reach stream.Reach) {
	answers := make([][]client.HubStatus, len(r.endpoints))
	var asking sync.WaitGroup
	for i, endpoint := range r.endpoints {
		asking.Go(func() {
			one := r.Hubs
			one.Connect, one.Log = []string{endpoint}, nil
			answers[i], _ = client.Status(ctx, one) // the consumer logs why a hub does not answer
		})
	}
	asking.Wait()
	hubs = slices.Concat(answers...)
	for _, hub := range hubs {
		reach.Hubs = append(reach.Hubs, hub.HubID)
	}
	silent := slices.ContainsFunc(answers, func(answer []client.HubStatus) bool { return len(answer) == 0 })
	reach.Every = len(hubs) > 0 && !silent && !slices.ContainsFunc(r.Hubs.Hubs, func(named string) bool { return !slices.Contains(reach.Hubs, named) })
	return hubs, reach
}
