// What a receiver reports about files as it ends: what is incomplete, and what never came.

package files

import (
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/status"
)

// TellMissing calls tell once for each thing that is missing.
func (r *Receiver) TellMissing(tell func(format string, args ...any)) error {
	defer r.walker.closeLast()
	r.dropPartials(r.state.Filerelay, false) // these were repeats, or slimrelay has sent them since
	tellPartials(r.state.Filerelay, tell)
	if len(r.state.Parked) > 0 {
		tell("%d chunks of files have come, and are written at the next start", len(r.state.Parked))
	}
	for _, t := range r.state.Transfers {
		if t.Done {
			continue
		}
		r.dropPartials(t.Partials, t.Replaced)
		if !t.Reported {
			if err := r.tellTransfer(t, tell); err != nil {
				return err
			}
		}
		if t.Replaced { // sending again cannot mend what is left, so it is told only once
			t.Reported, t.List = true, nil
		}
	}
	for id, w := range r.state.Watchers {
		w.tellGaps(id.Source, tell)
		w.ToldBelow = w.Over.End()
	}
	return nil
}

func timeOf(ns int64) string { return time.Unix(0, ns).UTC().Format(time.RFC3339) }

// tellGaps is all that can be said of a round of which nothing came.
func (w *watcher) tellGaps(source string, tell func(string, ...any)) {
	for _, gap := range w.Over.Gaps(w.Over.End()) {
		if gap.To > w.ToldBelow {
			tell("files that were sent from %q between %s and %s have not all come", source, timeOf(int64(gap.From)), timeOf(int64(gap.To)))
		}
	}
}

// Report returns an item for each file that is on its way. It calls tell for each transfer that has stood still for a while.
func (r *Receiver) Report(tell func(format string, args ...any)) (items []status.Item) {
	for _, t := range r.state.Transfers {
		for v, file := range t.Partials {
			came := file.Bytes.Count(0, v.Size)
			items = append(items, status.Item{Name: v.Path, DoneBytes: int64(came), WaitingBytes: int64(v.Size - came)})
		}
		if !t.Done && !t.Replaced && time.Since(t.lastSeen) > time.Minute {
			tell("the transfer of %s from %q is incomplete, and nothing of it has come lately", timeOf(t.StartedNs), t.Source)
		}
	}
	for id, w := range r.state.Watchers {
		w.tellGaps(id.Source, tell)
	}
	return items
}

func tellPartials(partials map[version]*partial, tell func(string, ...any)) {
	for v, file := range partials {
		tell("%q is incomplete: %d of its %d bytes came", v.Path, file.Bytes.Count(0, v.Size), v.Size)
	}
}

func (r *Receiver) tellTransfer(t *transfer, tell func(string, ...any)) error {
	tellPartials(t.Partials, tell)
	err := r.eachListed(t, func(e *format.Entry) error {
		came := t.Seen.FirstMissing(e.FirstPiece) >= e.EndPiece && e.Type != format.Unsent
		if came || t.Partials[versionOf(e)] != nil {
			return nil
		}
		if exists, same := r.walker.stat(versionOf(e)); !same && (!exists || !t.Replaced) {
			tell("%q never came", e.Path)
		}
		return nil
	})
	if t.Replaced {
		return err
	}
	began, came := timeOf(t.StartedNs), t.Seen.Count(0, t.Seen.End())
	if t.Pieces == 0 {
		tell("the transfer of %s from %q has no end after %d chunks, so more may be missing: its sender is still at work or was stopped, or a hub is away",
			began, t.Source, came)
	} else {
		tell("the transfer of %s from %q lacks %d of its %d chunks, which may also have named more files: send it again",
			began, t.Source, t.Pieces-t.Seen.Count(0, t.Pieces), t.Pieces)
	}
	return err
}
