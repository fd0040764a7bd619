// Telling late from lost.
//
// A scan reads all that the hubs hold. A piece is lost if some hub had ACKed it before a scan
// of every hub began, and it has still not come. Any other gap is late, until GiveUpAfter has
// passed and a scan of the hubs in reach has not filled it.
//
// A run with no end holds up the next by the same rule, but for one case. If it has no gap, then to go
// on loses nothing. It then waits only for the hubs that its stream has used, and not for every hub.

package stream

import (
	"slices"
	"time"
)

// Most gaps close within gapPatience, and most runs begin within runPatience, with no scan.
const (
	gapPatience = 5 * time.Second
	runPatience = 300 * time.Millisecond
)

// A Scan is what was known of each run before the hubs were read.
type Scan struct {
	began time.Time
	runs  []scannedRun
}

type scannedRun struct {
	name string
	run  *run
	// before is a copy of the run's counters and times, and end is where its pieces ended.
	before        run
	end           uint64
	followedSince time.Time
}

// followedSince is when the run after runs[i] was first seen, if runs[i] has no end and keeps that one waiting.
func followedSince(runs []*run, i int) time.Time {
	if runs[i].End != 0 || runs[i].Abandoned || i == len(runs)-1 {
		return time.Time{}
	}
	return runs[i+1].FirstSeen
}

// WantsScan reports whether something has waited long enough, given when the last scan ended.
func (rc *Receiver) WantsScan(last time.Time) bool {
	waited := func(since time.Time, patience time.Duration) bool {
		return !since.IsZero() && time.Since(since) >= patience && time.Since(last) >= patience
	}
	for _, runs := range rc.state.Runs {
		for i, r := range runs {
			isNew := !r.Begun && !r.Scanned && (r.Log == nil || r.Log.Seen) && (!rc.noEarlierRunOnHubs(r) || i > 0 && !followedSince(runs, i-1).IsZero())
			patience := min(gapPatience, max(rc.GiveUpAfter, runPatience))
			if isNew && waited(r.FirstSeen, runPatience) || waited(r.GapsSince, patience) || waited(followedSince(runs, i), patience) {
				return true
			}
		}
	}
	return false
}

// WantsRefused reports whether it is the turn of a piece that was left on its hub for want of room.
func (rc *Receiver) WantsRefused() bool {
	for name, r := range rc.state.all() {
		if r.refused && r.Begun && r.Next >= r.refusedFrom && !rc.Output.Waits(name) {
			return true
		}
	}
	return false
}

// Undecided reports whether a scan could change anything.
func (rc *Receiver) Undecided() bool {
	for _, r := range rc.state.all() {
		if !r.Begun || r.hasGap() || r.refused {
			return true
		}
	}
	return false
}

// ForgetRefusals comes before a read of all that the hubs hold, which shows whether they still have those pieces.
func (rc *Receiver) ForgetRefusals() {
	for _, r := range rc.state.all() {
		r.refused = false
	}
}

// BeginScan must come before the hubs are asked anything.
func (rc *Receiver) BeginScan() Scan {
	scan := Scan{began: time.Now()}
	for name, runs := range rc.state.Runs {
		for i, r := range runs {
			scan.runs = append(scan.runs, scannedRun{name, r, *r, r.CameOrLost.End(), followedSince(runs, i)})
		}
	}
	return scan
}

// NoteEmpty names the hubs that were found to hold nothing.
func (s Scan) NoteEmpty(hubs []string) {
	for _, scanned := range s.runs {
		scanned.run.emptyHubs = hubs
	}
}

// A Reach says which hubs a scan has read.
type Reach struct {
	// Hubs has their ids, and Every means that no hub is known to be missing from them.
	Hubs  []string
	Every bool
}

func (reach Reach) missesAHubOf(r *run) bool {
	for hub := range r.Hubs {
		if !slices.Contains(reach.Hubs, hub) {
			return true
		}
	}
	return false
}

// judge says below which number the run's gaps are lost, and whether the next run is to go on without its end.
func (rc *Receiver) judge(scan Scan, scanned scannedRun, reach Reach) (lostBelow uint64, abandoned bool) {
	overdue := func(since time.Time) bool { return !since.IsZero() && scan.began.Sub(since) >= rc.GiveUpAfter }
	r := scanned.run
	certain := reach.Every && !reach.missesAHubOf(r)
	if certain {
		lostBelow = scanned.before.AckedBelow
	}
	if overdue(scanned.before.GapsSince) {
		lostBelow = max(lostBelow, scanned.before.GapsBelow)
	}
	if r.refused {
		return min(lostBelow, r.refusedFrom), false
	}
	if r.End != 0 || scanned.followedSince.IsZero() {
		return lostBelow, false
	}
	if certain || overdue(scanned.followedSince) || !r.hasGap() && !slices.ContainsFunc(rc.state.Runs[scanned.name], reach.missesAHubOf) {
		return max(lostBelow, scanned.end), true
	}
	return lostBelow, false
}

// WouldLose reports whether EndScan would give up a piece.
func (rc *Receiver) WouldLose(scan Scan, reach Reach) bool {
	return slices.ContainsFunc(scan.runs, func(scanned scannedRun) bool {
		lostBelow, _ := rc.judge(scan, scanned, reach)
		return scanned.run.CameOrLost.FirstMissing(0) < lostBelow
	})
}

// EndScan follows the reading of the hubs.
func (rc *Receiver) EndScan(scan Scan, reach Reach) {
	for _, scanned := range scan.runs {
		r := scanned.run
		if r.Begun && r.over() {
			continue
		}
		lostBelow, abandoned := rc.judge(scan, scanned, reach)
		r.loseBelow(lostBelow)
		r.Scanned, rc.store.Changed = true, true
		r.Abandoned = r.Abandoned || abandoned
		if abandoned && r.Log == nil { // of a log, the next epoch tells what there is to tell
			rc.store.Problem("%s has no end, so its last bytes may be lost: its sender was killed, or two senders share the name", r.describe(scanned.name))
		}
		if r.hasGap() && (!reach.Every || reach.missesAHubOf(r)) && !r.warned {
			r.warned = true
			rc.store.Log.Warn(r.describe(scanned.name)+" waits at a gap while a hub is away", "give_up_after", rc.GiveUpAfter)
		}
	}
}
