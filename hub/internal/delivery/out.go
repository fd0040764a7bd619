// The chunks that are out. Each is in Delivery.out, and in one list: the window's or a lease's.

package delivery

import (
	"time"

	"slimhub/internal/gauge"
)

type outChunk struct {
	seq  uint64
	size int32
	// retry says that it went out after a timeout, and not in its first turn.
	retry bool
	// leaving says that a pushed chunk is still being sent, and tookToLeave how long that took.
	leaving     bool
	tookToLeave time.Duration
	departure   gauge.Departure
	// since is when a pushed chunk began to leave or left, or when one before it was last confirmed.
	since time.Duration
	// lease is nil for a pushed chunk.
	lease      *Lease
	prev, next *outChunk
}

// chunkList is circular, and in the order of sending. Its nodes are reused, so sending allocates nothing.
type chunkList struct{ ends outChunk }

func (l *chunkList) init()            { l.ends.prev, l.ends.next = &l.ends, &l.ends }
func (l *chunkList) empty() bool      { return l.ends.next == &l.ends }
func (l *chunkList) first() *outChunk { return l.ends.next }

func (d *Delivery) insert(chunk outChunk) {
	c := d.unused
	if c == nil {
		c = new(outChunk)
	}
	d.unused, *c = c.next, chunk
	d.out[c.seq] = c

	ends := &d.window.chunks.ends
	if c.lease != nil {
		ends = &c.lease.chunks.ends
		d.leasedChunks++
		d.renew(c.lease, c.since)
	} else {
		c.leaving, c.departure = true, gauge.Depart(c.since, int64(c.size), d.window.all.bytes)
		d.window.count(c, 1)
	}
	c.prev, c.next = ends.prev, ends
	c.prev.next, ends.prev = c, c
}

func (d *Delivery) remove(c *outChunk) {
	c.next.since = max(c.next.since, c.since)
	c.prev.next, c.next.prev = c.next, c.prev
	delete(d.out, c.seq)
	if c.lease == nil {
		d.window.count(c, -1)
	} else {
		d.leasedChunks--
		if c.lease.chunks.empty() && c.lease.element != nil {
			d.leases.Remove(c.lease.element)
			c.lease.element = nil
		}
	}
	*c = outChunk{next: d.unused}
	d.unused = c
}

// takeBack makes a chunk that is out due again: at once, or after a pause.
func (d *Delivery) takeBack(c *outChunk, pause bool, now time.Duration) {
	if c.seq <= d.freshAfter { // after a replay, a later one still has its first turn to come
		d.retries.schedule(seqRange{c.seq - 1, c.seq}, pause, now)
	}
	d.remove(c)
}
