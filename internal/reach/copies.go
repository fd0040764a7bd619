// Telling hubs apart: one hub behind two endpoints, a hub that has restarted, and two running
// copies of one disk, which share their hub id and ring id.

package reach

import (
	"log/slog"
	"slices"
	"sync"
)

// runsRemembered is the most runs of one ring that are compared with a new one.
const runsRemembered = 16

// ranBeside reports whether two runs overlapped, which a hub and its own restart cannot.
func (s *Sighting) ranBeside(other *Sighting) bool {
	return s.Identity != other.Identity && s.startedBy.Before(other.AskedAt) && other.startedBy.Before(s.AskedAt)
}

// Replaces reports whether s is the hub of a lost run come back, restarted or with a new ring.
func (s *Sighting) Replaces(lost *Sighting) bool {
	sameEndpoint := s.Endpoint == lost.Endpoint
	switch {
	case s.Hub != lost.Hub:
		return false
	case s.Ring != lost.Ring:
		return sameEndpoint
	}
	// Where there are copies, only the endpoint says which of them has restarted.
	return !s.ranBeside(lost) && (sameEndpoint || !s.Endpoint.hubs.copies.copied(lost))
}

// A copyDetector watches for copies among the hubs behind all endpoints.
type copyDetector struct {
	log *slog.Logger

	mu    sync.Mutex
	rings map[ring]ringRuns
}

type ring struct{ hub, id string }

type ringRuns struct {
	latest []*Sighting // latest has one sighting of each run, the most recent last.
	copied bool
}

// note records a sighting, and warns the first time that its ring is seen to run twice.
func (c *copyDetector) note(seen *Sighting) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rings == nil || len(c.rings) > WatchedMax {
		c.rings = map[ring]ringRuns{}
	}
	runs := c.rings[ring{seen.Hub, seen.Ring}]
	if !runs.copied && slices.ContainsFunc(runs.latest, seen.ranBeside) {
		runs.copied = true
		c.log.Warn("two running hubs share an identity, as copies of one disk do: both are used, "+
			"but give one its own --hub-id and ring id", "hub", seen.Hub, "ring", seen.Ring)
	}
	runs.latest = slices.DeleteFunc(runs.latest, func(old *Sighting) bool { return old.Identity == seen.Identity })
	runs.latest = append(runs.latest[max(len(runs.latest)+1-runsRemembered, 0):], seen)
	c.rings[ring{seen.Hub, seen.Ring}] = runs
}

// copied reports whether the sighting's ring has been seen to run twice.
func (c *copyDetector) copied(seen *Sighting) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rings[ring{seen.Hub, seen.Ring}].copied
}
