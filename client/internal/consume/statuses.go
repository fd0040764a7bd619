// When a consumer asks a watched hub for its status. One that is idle, or steadily at work, never does.

package consume

import (
	"time"

	"slimhub/internal/reach"
)

// statusTrips keeps statuses to a fiftieth of a slow link while a backlog crosses it.
const statusTrips = 50

func (f *feed) askIfDue(now time.Time) {
	run := f.Runs[len(f.Runs)-1]
	if !run.Watched {
		return
	}
	if pause, wanted := f.statusPause(run); wanted && now.Sub(run.AskedAt) >= pause {
		f.AskAgain()
	}
}

func (f *feed) statusPause(run *reach.Sighting) (pause time.Duration, wanted bool) {
	status := &run.Status
	if f.consumer.options.UntilDrained {
		longest := min(statusTrips*f.Trip, reach.Seldom)
		if f.cameSinceStatus < status.PendingChunks-int64(status.InFlightChunks) {
			return longest, true
		}
		return min(max(run.AskedAt.Sub(f.DeliveredAt), 2*f.Trip), longest), true
	}
	switch {
	case f.lastConfirmed != nil && f.mayConfirm.inDoubt(), f.mayRead.inDoubt() && status.PendingChunks > 0:
		return reach.Regularly, true
	case f.mayRead.inDoubt() && (f.way != ByPush || !status.ConsumerMatched):
		return max(reach.Regularly, run.AskedAt.Sub(f.foundAt)), true // which doubles it each time
	}
	return 0, false
}
