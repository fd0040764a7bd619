// What the user is told about streams: as the receiver ends, and in the status while it runs.

package stream

import (
	"cmp"
	"time"

	"slimhub/cmd/slimrelay/internal/status"
)

// TellMissing calls tell for each stream that is held up. With wantEnds, it does so for each that has not ended too.
// A followed log needs no end.
func (rc *Receiver) TellMissing(tell func(format string, args ...any), wantEnds bool) {
	for name, r := range rc.state.all() {
		switch {
		case r.over() && r.Begun:
		case r.hasGap():
			r.tellGap(name, tell)
		case r.refused || wantEnds && !r.written():
			tell("%s is incomplete: it is written up to byte %d, and the rest waits in the spool or on the hubs", r.describe(name), r.Offset)
		case wantEnds && r.Log == nil:
			tell("%s has no end after %d bytes: its sender is still at work or was killed, or a hub is away", r.describe(name), r.Offset)
		}
	}
}

func (r *run) tellGap(name string, tell func(format string, args ...any)) {
	from, unit := uint64(0), "chunks"
	if r.Log != nil {
		from, unit = 1, "bytes"
	}
	end := r.CameOrLost.End()
	tell("%s is incomplete: %d %s have not come, and what follows them waits in the spool", r.describe(name), end-from-r.CameOrLost.Count(from, end), unit)
}

// Report returns an item for each stream, and calls tell for each that has been held up for a while.
func (rc *Receiver) Report(tell func(format string, args ...any)) (items []status.Item) {
	for name, runs := range rc.state.Runs {
		item := status.Item{Name: name}
		for _, r := range runs {
			item.DoneBytes += int64(r.Offset)
			if r.Log != nil {
				item.DoneBytes += int64(r.Log.FoldedBytes)
			}
			item.WaitingBytes += int64(r.spooledBytes())
			if r.hasGap() && time.Since(cmp.Or(r.GapsSince, r.LastSeen)) >= gapPatience {
				r.tellGap(name, tell)
			}
			if r.refused {
				tell("%s waits on the hubs, since the spool is full", r.describe(name))
			}
		}
		items = append(items, item)
	}
	if rc.folder != nil {
		rc.folder.tellHeld(tell)
	}
	return items
}
