// When UntilDrained is done, and when waiting longer is of no use.

package consume

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slimhub/internal/reach"
)

// turnedAwayPatience allows for a hub that is starting, or a proxy before it, which may also turn a connection away.
const turnedAwayPatience = 3 * time.Second

// drained reports whether UntilDrained should end, and with what. A hub that
// cannot be drained is the error, but only once there is nothing to get from the others.
func (c *Consumer) drained() (done bool, err error) {
	if !c.foundAny {
		err = c.keptOut()
		return err != nil, err
	}
	for _, f := range c.feeds {
		for _, run := range f.Runs {
			drained, fault := f.source.Drained(run)
			if cause := cmp.Or(f.forbidden(), fault); cause != nil {
				err = fmt.Errorf("hub %s at %s: %w", f.ID, f.endpoint.Name, cause)
			} else if !drained || f.source.Waiting() {
				return false, nil
			}
		}
	}
	return len(c.awaited) == 0 && c.inbox.isEmpty(), err
}

// keptOut names an endpoint that has for some time turned the consumer away. One that lets it in and
// shows no hub may be a router whose hubs are yet to come, so that is only logged.
func (c *Consumer) keptOut() error {
	for _, e := range c.hubs.Endpoints {
		if problem := e.TurnedAway(turnedAwayPatience); problem != nil {
			return fmt.Errorf("%w at %s: %w", reach.ErrNoHub, e.Name, problem)
		}
	}
	return nil
}

// forgetReplaced stops waiting for each lost hub that has come back.
func (c *Consumer) forgetReplaced() {
	c.awaited = slices.DeleteFunc(c.awaited, func(lost *reach.Sighting) bool {
		replaces := func(run *reach.Sighting) bool { return run.Replaces(lost) }
		return slices.ContainsFunc(c.feeds, func(f *feed) bool { return slices.ContainsFunc(f.Runs, replaces) })
	})
}
