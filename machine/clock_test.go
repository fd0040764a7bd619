//go:build machine

// This file has the case of a clock that is stepped.

package machine

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"slimhub/client"
)

func setClock(t *testing.T, to time.Time) {
	when := unix.NsecToTimespec(to.UnixNano())
	must(t, unix.ClockSettime(unix.CLOCK_REALTIME, &when))
}

func clockStepsCostNothing(t *testing.T) {
	began := time.Now()
	trueTime := func() time.Time { return began.Add(time.Since(began)) }
	t.Cleanup(func() { setClock(t, trueTime()) })
	dir := t.TempDir()
	hub := serve(t, dir, "--ttl=1h")
	logged := func() int { return strings.Count(hub.said(), "the wall clock has stepped") }

	// sendNext adds a chunk, and checks the hub once it has had time to expire the older ones.
	sent := 0
	sendNext := func(when string) {
		before := time.Now()
		mustSend(t, sent)
		after := time.Now()
		sent++
		uptime := status(t).UptimeS
		s := statusWhen(t, "the hub to run on", func(s client.HubStatus) bool { return s.UptimeS >= uptime+2 })
		if s.ExpiredTotal > 0 || s.OldestPendingAgeS <= 0 || s.OldestPendingRealAgeS < s.OldestPendingAgeS {
			t.Errorf("%s: %d expired, the running age is %g s and the real age %g s", when, s.ExpiredTotal, s.OldestPendingAgeS, s.OldestPendingRealAgeS)
		}
		arrivals := wantHeld(t, numbers(0, sent)...)
		if before.Year() == 1970 { // the hub does not believe this clock, and keeps to the last time that it did
			before, after = arrivals[sent-2], trueTime().Round(0)
		}
		if arrival := arrivals[sent-1]; arrival.Before(before) || arrival.After(after) {
			t.Errorf("%s: a chunk sent at %v arrived at %v", when, before.Round(0), arrival)
		}
	}
	step := func(when string, to time.Time) {
		before := logged()
		setClock(t, to)
		sendNext(when)
		if logged() == before {
			t.Errorf("%s: the step is not logged", when)
		}
	}

	sendNext("at first")
	step("ten years ahead", trueTime().AddDate(10, 0, 0))
	step("back again", trueTime())
	step("in 1970", time.Unix(24*3600, 0))

	hub.stop()
	setClock(t, trueTime().AddDate(10, 0, 0))
	hub = serve(t, dir, "--ttl=1h")
	sendNext("started ten years ahead")
	hub.stop()
	setClock(t, trueTime())
	hub = serve(t, dir, "--ttl=1h")
	sendNext("started at the true time")
}
