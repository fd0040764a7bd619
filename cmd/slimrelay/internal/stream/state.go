// Package stream carries bytes, or Zenoh samples, in order. A stream has a name, and is made of
// runs: one for each start of its sender, or for each epoch of a followed log. The receiver writes each run in the order of its
// pieces, and the runs in the order in which they began. What comes early waits in the spool.
//
// The package imports format, outbound, store, ranges, status and vfs/tree. Its caller's lock guards a Receiver.
package stream

import (
	"fmt"
	"iter"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/ranges"
)

// State is what a receiver of streams remembers from one start to the next.
type State struct {
	// Runs has the runs of each stream, the earliest first.
	Runs map[string][]*run
	// Lengths has the files that are being appended to, by the name of their stream.
	Lengths map[string]length
	// Tails has, for each stream into a folder, the start of a line that is not in its file yet.
	Tails map[string][]byte
}

// all yields each run, with the name of its stream.
func (s *State) all() iter.Seq2[string, *run] {
	return func(yield func(string, *run) bool) {
		for name, runs := range s.Runs {
			for _, r := range runs {
				if !yield(name, r) {
					return
				}
			}
		}
	}
}

type run struct {
	ID        format.RunID
	StartedNs int64
	// Sender is the counter of its pieces, or 0.
	Sender uint32
	// Log is nil unless the run is an epoch of a followed log.
	Log *epoch
	// FirstSeen and LastSeen are when its first and its latest piece came.
	FirstSeen, LastSeen time.Time
	// Hubs has the ids of the hubs that have delivered a piece of the run.
	Hubs map[string]bool

	// Lost has the numbers of the pieces that were given up. CameOrLost has those, and the ones that came.
	CameOrLost, Lost ranges.Set
	// AckedBelow is the highest that any piece has stated, and End is 0 until the last piece has come.
	AckedBelow uint64
	End        format.End
	// Every gap below GapsBelow has been known since GapsSince, which is zero if there is none.
	GapsSince time.Time
	GapsBelow uint64

	// Scanned means that a scan has ended since FirstSeen.
	Scanned bool
	// Begun means that no earlier run is still to be written, so this one may be.
	Begun bool
	// Abandoned means that the run has no end, and a later run no longer waits for one.
	Abandoned bool
	// Next is the number of the piece whose turn it is, and Offset is where that should begin in the stream.
	Next, Offset uint64
	// TakenBytes is how much of that piece the output has taken, if it took only a part.
	TakenBytes int

	// emptyHubs has the hubs that held nothing at some time since FirstSeen. Like the fields below, it is not saved.
	emptyHubs []string
	// sampleEnd is the number below which every piece must have come before the sample at Next is whole.
	sampleEnd uint64
	// refused means that pieces from refusedFrom on were left on their hubs, since the spool was full.
	refused     bool
	refusedFrom uint64
	// warned means that the log has told of a gap that waits for a hub.
	warned bool
}

func (r *run) hasGap() bool { return r.CameOrLost.FirstMissing(0) < r.CameOrLost.End() }

// written reports whether the output has all that came.
func (r *run) written() bool { return r.Next >= r.CameOrLost.End() }

// over reports whether a later run may follow this one.
// One that was abandoned may end with part of a sample, which is never written.
func (r *run) over() bool {
	return r.End != 0 && r.written() || r.Abandoned && (r.written() || !r.hasGap() && r.sampleEnd > r.CameOrLost.End())
}

// describe names a run for the user.
func (r *run) describe(name string) string {
	return fmt.Sprintf("stream %q (sent from %s)", name, time.Unix(0, r.StartedNs).UTC().Format(time.RFC3339))
}

func (r *run) cannotBeWritten(name string, cause error) error {
	return fmt.Errorf("%s waits in the spool, and cannot be written: %w", r.describe(name), cause)
}

// noteGaps starts the clock for the gaps that there are now, once the older ones have closed.
func (r *run) noteGaps() {
	r.refused = r.refused && !r.CameOrLost.Has(r.refusedFrom)
	if r.CameOrLost.FirstMissing(0) < r.GapsBelow {
		return
	}
	r.GapsSince, r.GapsBelow = time.Time{}, 0
	end := r.CameOrLost.End()
	if r.Log != nil { // a follower sends again what was not ACKed, however long it is away
		end = min(end, r.AckedBelow)
	}
	if r.CameOrLost.FirstMissing(0) < end {
		r.GapsSince, r.GapsBelow = time.Now(), end
	}
}

// loseBelow gives up the pieces below end that have not come.
func (r *run) loseBelow(end uint64) {
	for _, gap := range r.CameOrLost.Gaps(end) {
		r.Lost.Add(gap.From, gap.To)
	}
	r.CameOrLost.Add(0, end)
	r.noteGaps()
}
