// Chunks that are still leaving. On a slow link that takes longer than any timeout, so a chunk's timer starts
// only once it has left. If the link is lost first, the attempt was cut short, which lowers the ceiling.

package delivery

import "time"

// holdMax is what a router's queue of 4 MiB takes at 16 kbit/s. Nothing says whose chunk is still
// coming, so without a bound a slow consumer could keep a dead one's chunks from coming again.
const holdMax = 40 * time.Minute

// Pushed says that the chunk which Push last returned has left.
func (d *Delivery) Pushed(seq uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.out[seq]; c != nil && c.leaving {
		now := d.options.Now()
		c.leaving, c.tookToLeave, c.since = false, now-c.since, now
	}
}

// Left starts a lease's timer.
func (d *Delivery) Left(lease *Lease) {
	d.mu.Lock()
	defer d.mu.Unlock()
	lease.leaving, lease.leftAt = false, d.options.Now()
	if !lease.chunks.empty() {
		d.renew(lease, lease.leftAt)
	}
}

// Hold restarts the timers of the chunks that have left, since some are still on their way.
func (d *Delivery) Hold() {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := d.options.Now()
	if c := d.window.chunks.first(); !d.window.chunks.empty() && !c.leaving && now-c.departure.At < holdMax {
		c.since = now // the others take it over
	}
	next := d.leases.Front()
	for range d.leases.Len() {
		lease := next.Value.(*Lease)
		if next = next.Next(); now-lease.leftAt < holdMax {
			d.renew(lease, now)
		}
	}
}

// Release ends a lease that could not be sent, and makes its chunks due at once. That counts as a repeat only
// if they may have arrived, since one of them may then be what ended the worker.
func (d *Delivery) Release(lease *Lease, mayHaveArrived bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var largest int32
	for !lease.chunks.empty() {
		c := lease.chunks.first()
		largest = max(largest, c.size)
		if !mayHaveArrived {
			d.repeats.add(c.seq, -1)
		}
		d.takeBack(c, false, 0)
	}
	d.cutShort(largest, d.options.Now()-lease.since)
	d.wake()
}

// cutPushShort is for when the last subscriber has gone. The oldest chunk in the window is the one that was crossing.
func (d *Delivery) cutPushShort() {
	switch c := d.window.chunks.first(); {
	case d.window.chunks.empty():
	case c.leaving:
		d.cutShort(c.size, d.options.Now()-c.since)
	default:
		d.cutShort(c.size, c.tookToLeave)
	}
}

func (d *Delivery) cutShort(size int32, lasted time.Duration) {
	if now := d.options.Now(); d.ceiling.Cut(now, int64(size), lasted) && d.options.OnCut != nil {
		d.options.OnCut(int(size), lasted, d.ceiling.Pause(now, int64(size)))
	}
}
