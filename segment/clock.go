// The ring's two times: the running clock, which ages count, and arrival times, which never decrease.

package segment

import "time"

const nsPerMs = int64(time.Millisecond)

// startClocks goes on from the last stamp that recovery found.
func (r *Ring) startClocks() {
	r.clockStart = r.clock.Elapsed() - time.Duration(r.last.RunningMs)*time.Millisecond
	// Whether the last millisecond was closed is not stored: a start always closes it.
	r.CloseMillisecond()
}

// ReadClocks sets the times that the next appends are stamped with, and returns the running time.
func (r *Ring) ReadClocks() (runningMs int64) {
	r.last.RunningMs = (r.clock.Elapsed() - r.clockStart).Milliseconds()
	r.arrivalFloor = max(r.arrivalFloor, r.clock.WallNs())
	return r.last.RunningMs
}

// CloseMillisecond makes every later chunk arrive in a later millisecond than all chunks so far.
func (r *Ring) CloseMillisecond() {
	r.arrivalFloor = max(r.arrivalFloor, (r.last.ArrivalNs/nsPerMs+1)*nsPerMs)
}
