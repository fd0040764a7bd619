// Known kinds of failure: a wall clock that is wrong, and is set right.

package fuzz

import (
	"math"
	"strings"
	"testing"
	"time"

	"slimhub/internal/testing/simhub"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// follower reads by snapshots, and passes the last arrival back.
type follower struct{ sinceMs int64 }

func (f *follower) poll(r *simhub.Rig) (got []int) {
	for chunk, err := range r.Snapshot(f.sinceMs) {
		r.Must(err)
		got, f.sinceMs = append(got, simhub.Number(chunk.ID)), chunk.ArrivalNs/1e6
	}
	return got
}

func TestArrivalTimesGoBackOnlyToAClockThatIsPlainlyRight(t *testing.T) {
	for name, c := range map[string]struct {
		ahead, back     time.Duration
		stopped, follow bool
	}{
		"ten years ahead":                {ahead: 10 * year, back: 10 * year, follow: true},
		"two days ahead":                 {ahead: 2 * day, back: 2 * day, follow: true},
		"ten years ahead, until a start": {ahead: 10 * year, back: 10 * year, stopped: true, follow: true},
		"a wrong time zone":              {ahead: 14 * time.Hour, back: 14 * time.Hour},
		"set to 1970":                    {back: 57 * year},
		"a boot in 1970":                 {back: 57 * year, stopped: true},
		"a boot at its software's date":  {back: 300 * day, stopped: true},
	} {
		t.Run(name, func(t *testing.T) {
			r, reader := simulated(t).Open(), follower{}
			r.Clock.Wall += int64(c.ahead)
			first := r.Send(100, 1)[0].ArrivalNs
			r.Expect("the first snapshot", reader.poll(r), 1)
			if c.stopped {
				r.Stop()
			}
			r.Clock.Wall -= int64(c.back)
			r.Logs.Reset()
			if c.stopped {
				r.Open()
			}
			r.Pass(time.Hour)
			if s := r.Status(); s.OldestPendingRealAge != time.Hour || s.OldestPendingAge != time.Hour {
				t.Errorf("the real age is %v, and the running age %v", s.OldestPendingRealAge, s.OldestPendingAge)
			}
			second := r.Send(100, 2)[0].ArrivalNs
			if want := map[bool]int64{true: r.Clock.Wall, false: first + 1e6}[c.follow]; second != want || strings.Count(r.Logs.String(), "the wall clock") != 1 {
				t.Errorf("it arrived at %d, not %d, with this log:\n%s", second, want, &r.Logs)
			}
			r.Pass(time.Second)
			r.CutPower()
			r.Open().Send(100, 3)
			r.Expect("missed by the reader", without([]int{2, 3}, reader.poll(r)))
			r.Settle(1)
			r.Send(100, 4)
			r.Expect("the next snapshot", reader.poll(r), 4)
			r.Expect("a snapshot from a time that was never given", (&follower{math.MaxInt64}).poll(r))
		})
	}
}

func TestAStepAheadAndBackWithNoChunkBetweenLeavesNoTrace(t *testing.T) {
	r := simulated(t).Open()
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		r.Clock.Wall += int64(step)
		r.Pass(time.Second)
	}
	if got := r.Send(100, 1)[0].ArrivalNs; got != r.Clock.Wall {
		t.Errorf("it arrived %v late", time.Duration(got-r.Clock.Wall))
	}
}

func TestTheRealAgeIncludesAnOutage(t *testing.T) {
	r := simulated(t).Open()
	r.Send(100, 1)
	r.Stop()
	r.Clock.Advance(day)
	if s := r.Open().Status(); s.OldestPendingRealAge != day || s.OldestPendingAge != 0 {
		t.Errorf("%+v", s)
	}
}
