// The ring's two times: the running time, in which ages are counted, and the time of arrival.
//
// Arrival times follow the wall clock, but stand still while that is behind the last of them, since
// readers page by them. They go back only when the last one was plainly wrong: standing still would then
// make every later one wrong too, perhaps for years.

package segment

import (
	"log/slog"
	"time"

	"slimhub/internal/vfs"
)

const (
	nsPerMs = int64(time.Millisecond)
	day     = 24 * time.Hour
	// stepMin is the least jump of the wall clock that counts as a step.
	stepMin = 10 * time.Second
	// waitForSetClockMax is how far ahead of a clock that somebody has set arrival times may stand still.
	// It covers a wrong time zone.
	waitForSetClockMax = day
	// waitForFoundClockMax is the same for the clock as a start found it. It is long, since a machine
	// with no battery boots at the date of its software, and is told the time later.
	waitForFoundClockMax = 365 * day
	// believableFromNs is the start of 2026. A clock that says less has not been set.
	believableFromNs = 1767225600 * int64(time.Second)
)

// clocks belongs to the ring's writer.
type clocks struct {
	source vfs.Clock
	log    *slog.Logger
	// zero is the reading of source.Elapsed at which the running time was zero.
	zero time.Duration
	// running and wallNs are the last readings.
	running time.Duration
	wallNs  int64
	// waitMax is waitForFoundClockMax until the wall clock steps, and then waitForSetClockMax.
	waitMax time.Duration

	// lastNs is when the newest chunk arrived, and floorNs the earliest that the next one should.
	lastNs, floorNs int64
	// highestNs is the latest arrival time ever given. It is above lastNs if they have gone back.
	highestNs int64
}

// start goes on from the times that recovery found.
func (c *clocks) start(runningMs, lastNs, highestNs int64) {
	c.running = time.Duration(runningMs) * time.Millisecond
	c.zero, c.wallNs, c.waitMax = c.source.Elapsed()-c.running, c.source.WallNs(), waitForFoundClockMax
	c.lastNs, c.highestNs = lastNs, highestNs
	c.closeMillisecond() // whether the last one was closed is not stored
	if behind := time.Duration(lastNs - c.wallNs); behind >= stepMin {
		c.warn("the wall clock is behind the last arrival", behind)
	}
}

func (c *clocks) read() {
	running, wallNs := c.source.Elapsed()-c.zero, c.source.WallNs()
	step := time.Duration(wallNs-c.wallNs) - (running - c.running)
	c.running, c.wallNs = running, wallNs
	if step.Abs() >= stepMin {
		c.waitMax = waitForSetClockMax
		c.warn("the wall clock has stepped", step)
	}
}

func (c *clocks) warn(message string, by time.Duration) {
	text := func(ns int64) string { return time.Unix(0, ns).UTC().Format(time.RFC3339) }
	c.log.Warn(message, "by", by.Round(time.Second).String(), "clock", text(c.wallNs), "next_arrival", text(c.nextArrivalNs()))
}

func (c *clocks) runningMs() int64 { return c.running.Milliseconds() }

func (c *clocks) nextArrivalNs() int64 {
	if c.wallNs >= believableFromNs && time.Duration(c.floorNs-c.wallNs) > c.waitMax {
		return c.wallNs
	}
	return max(c.floorNs, c.wallNs)
}

func (c *clocks) stamp(seq uint64) Stamp {
	c.lastNs = c.nextArrivalNs()
	c.floorNs, c.highestNs = c.lastNs, max(c.highestNs, c.lastNs)
	return Stamp{Seq: seq, ArrivalNs: c.lastNs, RunningMs: c.runningMs()}
}

func (c *clocks) closeMillisecond() { c.floorNs = (c.lastNs/nsPerMs + 1) * nsPerMs }

// ReadClocks sets the times that the next appends are stamped with, and returns the running time.
func (r *Ring) ReadClocks() (runningMs int64) {
	r.clocks.read()
	return r.clocks.runningMs()
}

// CloseMillisecond makes the next chunk arrive in another millisecond than the last: a later one,
// unless arrival times go back.
func (r *Ring) CloseMillisecond() { r.clocks.closeMillisecond() }

// Retracted reports whether the ring may have given a time, and has gone back from it since, so that
// new chunks arrive before it.
func (r *Ring) Retracted(arrivalMs int64) bool {
	return arrivalMs <= r.clocks.highestNs/nsPerMs && arrivalMs >= r.clocks.nextArrivalNs()/nsPerMs
}
