package reach

import (
	"log/slog"
	"testing"
	"time"
)

func TestALostHubIsReplacedByItsRestartAndNotByItsCopy(t *testing.T) {
	hubs := &Hubs{copies: copyDetector{log: slog.New(slog.DiscardHandler)}}
	here, there := &Endpoint{hubs: hubs}, &Endpoint{hubs: hubs}
	// run was seen to be up from one second to another.
	run := func(e *Endpoint, hub, ring, instance string, from, to int64) *Sighting {
		return &Sighting{Identity: Identity{hub, ring, instance}, Endpoint: e, startedBy: time.Unix(from, 0), AskedAt: time.Unix(to, 0)}
	}
	lost, copied := run(here, "a", "ring", "1", 0, 10), run(there, "a", "ring", "2", 5, 20)
	for name, c := range map[string]struct {
		next                 *Sighting
		alone, besideItsCopy bool
	}{
		"itself at another endpoint":     {run(there, "a", "ring", "1", 0, 20), true, false},
		"a restart":                      {run(here, "a", "ring", "3", 11, 20), true, true},
		"a restart at another endpoint":  {run(there, "a", "ring", "3", 11, 20), true, false},
		"a new ring":                     {run(here, "a", "new", "3", 11, 20), true, true},
		"a namesake at another endpoint": {run(there, "a", "new", "3", 11, 20), false, false},
		"another hub":                    {run(here, "b", "ring", "3", 11, 20), false, false},
		"its copy":                       {copied, false, false},
	} {
		hubs.copies.rings = nil
		hubs.copies.note(lost)
		alone := c.next.Replaces(lost)
		hubs.copies.note(copied)
		if beside := c.next.Replaces(lost); alone != c.alone || beside != c.besideItsCopy {
			t.Errorf("%s replaces it: %v, and beside a copy %v", name, alone, beside)
		}
	}
}
