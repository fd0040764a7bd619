// Delivery by push: how much may be out, who gets the room, and when a chunk is given up on.
//
// A link delivers in order, so a chunk is not late while those sent before it are still being
// confirmed: each such confirmation restarts its timer. That keeps a slow link free of repeats.

package delivery

import (
	"time"

	"slimhub/internal/gauge"
)

// repeatShareBusy gives repeats up to a quarter of the window while fresh chunks wait, and
// repeatShareIdle gives them up to half otherwise.
// So chunks that nobody confirms neither starve the rest nor are starved by them.
const (
	repeatShareBusy = 4
	repeatShareIdle = 2
)

type window struct {
	subscribed bool
	chunks     chunkList
	// all is the load of all chunks in the window, and retried that of the repeats among them.
	all, retried load
	// limit is the most that the window holds now, by the options and the gauge.
	limit load
	gauge gauge.Gauge
	// freshPushes counts the fresh chunks since the last repeat.
	freshPushes int
	// silent says that a pushed chunk has timed out, and that none has been confirmed since.
	silent bool
}

// load is an amount of the window.
type load struct {
	chunks int
	bytes  int64
}

func (w *window) count(c *outChunk, sign int) {
	w.all.chunks += sign
	w.all.bytes += int64(sign) * int64(c.size)
	if c.retry {
		w.retried.chunks += sign
		w.retried.bytes += int64(sign) * int64(c.size)
	}
}

// Push returns the next chunk for the subscribers, if one is due and the window has room for it.
// The payload is read into the slice that room returns. Call Pushed once it has left. After an error the chunk stays pending.
func (d *Delivery) Push(from Cursors, room func(size int) []byte) (chunk Chunk, ok bool, err error) {
	return d.next(from, nil, d.options.Now(), room)
}

// Postpone takes pushed chunks out of the window, since a subscriber has them and will not confirm them.
// They are due again after a pause. Other seqs are ignored.
func (d *Delivery) Postpone(seqs []uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := d.options.Now()
	for _, seq := range seqs {
		c := d.out[seq]
		if c == nil || c.lease != nil {
			continue
		}
		if !c.retry && d.retries.paused.empty() {
			d.retries.doublings = 0
		}
		c.since, d.window.silent = now, false
		d.takeBack(c, true, now)
	}
	d.wake()
}

func (d *Delivery) beginPush(a *attempt) bool {
	w := &d.window
	a.wantsFresh = true
	w.limit = load{d.options.WindowChunks, d.options.WindowBytes}
	if chunks, bytes := w.gauge.Needs(); d.options.WindowGrows {
		w.limit = load{max(w.limit.chunks, chunks), max(w.limit.bytes, bytes)}
	}
	if w.silent && a.now < d.takersUntil {
		// The subscriber may be frozen, and takers are at work. One fresh chunk at a time finds out.
		return w.subscribed && w.all.chunks == 0
	}
	if a.now >= d.retries.heldUntil {
		a.repeats = d.retries.due(a.now, d.options.Timeout)
	}
	return w.subscribed && w.all.chunks < w.limit.chunks
}

func (d *Delivery) chooseForPush(a *attempt) choice {
	w := &d.window
	switch {
	case a.hasRepeat && d.repeatHasItsTurn(a):
		if d.fitsWindow(a.repeat) {
			w.freshPushes = 0
			return sendRepeat
		}
	case a.hasFresh && d.fitsWindow(a.fresh):
		w.freshPushes++
		return sendFresh
	}
	return nothing
}

func (d *Delivery) repeatHasItsTurn(a *attempt) bool {
	w, limitBytes := &d.window, d.window.limit.bytes
	if !a.hasFresh {
		return w.retried.chunks == 0 || d.withinShare(w.retried, repeatShareIdle, a.repeat)
	}
	if d.withinShare(w.retried, repeatShareBusy, a.repeat) && int64(a.fresh.Size) <= limitBytes-limitBytes/repeatShareBusy {
		return true
	}
	// Where a quarter of the window is too little for it, a repeat gets every fourth turn.
	return w.retried.chunks == 0 && w.freshPushes >= repeatShareBusy-1
}

// fitsWindow lets one chunk out whatever its size.
func (d *Delivery) fitsWindow(e Entry) bool {
	return d.window.all.chunks == 0 || d.withinShare(d.window.all, 1, e)
}

// withinShare reports whether one more chunk keeps a load within the window over divisor.
func (d *Delivery) withinShare(l load, divisor int, e Entry) bool {
	return l.chunks < d.window.limit.chunks/divisor && l.bytes+int64(e.Size) <= d.window.limit.bytes/int64(divisor)
}

func (d *Delivery) endLatePushes(now time.Duration) {
	w := &d.window
	for !w.chunks.empty() && !w.chunks.first().leaving && now-w.chunks.first().since >= d.options.Timeout {
		c := w.chunks.first()
		w.silent = true
		d.takeBack(c, c.retry, now)
	}
}
