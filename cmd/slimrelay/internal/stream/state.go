// Package stream carries bytes, or Zenoh samples, in order. A stream has a name, and is made of
// runs: one for each start of its sender. The receiver writes each run in the order of its
// pieces, and the runs in the order in which they began. What comes early waits in the spool.
//
// The package imports format, outbound, store and ranges. Its caller's lock guards a Receiver.
package stream

import (
	"fmt"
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
}

type run struct {
	ID        format.RunID
	StartedNs int64
	FirstSeen time.Time
	Hubs      map[string]bool // those that have delivered a piece of it

	CameOrLost ranges.Set // the pieces that came or are lost
	Lost       ranges.Set
	AckedBelow uint64
	End        format.End // 0 until the last piece has come
	// Every gap below GapsBelow has been known since GapsSince, which is zero if there is none.
	GapsSince time.Time
	GapsBelow uint64

	Scanned    bool // a scan has ended since FirstSeen
	Begun      bool // no earlier run is still to be written, so this one may be
	Abandoned  bool // it has no end, and a later run no longer waits for one
	Next       uint64
	Offset     uint64 // where the next piece should begin
	TakenBytes int    // bytes at Next that the output has taken, when it took only some samples

	// These are not saved.
	emptyHubs []string // those that held nothing at some time since FirstSeen
	sampleEnd uint64   // the sample at Next is whole once every piece below this has come
	warned    bool     // of a gap that waits for a hub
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

// noteGaps starts the clock for the gaps that there are now, once the older ones have closed.
func (r *run) noteGaps() {
	if r.CameOrLost.FirstMissing(0) < r.GapsBelow {
		return
	}
	r.GapsSince, r.GapsBelow = time.Time{}, 0
	if r.hasGap() {
		r.GapsSince, r.GapsBelow = time.Now(), r.CameOrLost.End()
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
