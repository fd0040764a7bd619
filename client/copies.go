// Telling hubs apart: one hub behind two links, a hub that has restarted, and two running
// copies of one disk, which share their hub id and ring id.

package client

import (
	"log/slog"
	"slices"
	"sync"
	"time"
)

// An identity names one run of one hub: one process, from its start to its end.
// On a hub of the first release, instance is empty.
type identity struct{ hub, ring, instance string }

// A sighting is one status, and what it proves by this machine's clock: the
// hub had started by startedBy, and was still running at askedAt or later.
type sighting struct {
	identity
	status             HubStatus
	startedBy, askedAt time.Time
}

// newSighting is for a status that has just come.
func newSighting(status HubStatus, askedAt time.Time) *sighting {
	return &sighting{
		identity: identity{status.HubID, status.RingID, status.InstanceID}, status: status,
		startedBy: time.Now().Add(-time.Duration(status.UptimeS * float64(time.Second))), askedAt: askedAt,
	}
}

// ranBeside reports whether two runs overlapped, which a hub and its own restart cannot.
func (s *sighting) ranBeside(other *sighting) bool {
	return s.identity != other.identity && s.startedBy.Before(other.askedAt) && other.startedBy.Before(s.askedAt)
}

// runsRemembered bounds what is kept for one ring.
const runsRemembered = 16

// A copyDetector watches for copies among the hubs behind all the links of one client.
type copyDetector struct {
	log *slog.Logger

	mu    sync.Mutex
	rings map[identity]*ringRuns // with no instance in the key
}

type ringRuns struct {
	latest []*sighting // of each run, the most recently seen last
	copied bool
}

// note records a sighting, and warns the first time that its ring is seen to run twice.
func (c *copyDetector) note(seen *sighting) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rings == nil || len(c.rings) > hubsMax {
		c.rings = map[identity]*ringRuns{}
	}
	ring := identity{hub: seen.hub, ring: seen.ring}
	runs := c.rings[ring]
	if runs == nil {
		runs = &ringRuns{}
		c.rings[ring] = runs
	}
	if !runs.copied && slices.ContainsFunc(runs.latest, seen.ranBeside) {
		runs.copied = true
		c.log.Warn("two running hubs share an identity, as copies of one disk do: both are used, "+
			"but give one its own --hub-id and ring id", "hub", seen.hub, "ring", seen.ring)
	}
	runs.latest = slices.DeleteFunc(runs.latest, func(old *sighting) bool { return old.identity == seen.identity })
	runs.latest = append(runs.latest[max(len(runs.latest)+1-runsRemembered, 0):], seen)
}

// copied reports whether the ring of id has been seen to run twice.
func (c *copyDetector) copied(id identity) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	runs := c.rings[identity{hub: id.hub, ring: id.ring}]
	return runs != nil && runs.copied
}
