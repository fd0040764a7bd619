// Delivery by take: each take gets a lease on chunks that are out with nobody else.
//
// A take holds either fresh chunks or repeats, so that fresh ones never share the fate of a chunk
// that always fails.

package delivery

import (
	"container/list"
	"time"
)

const (
	// takeChunksMax bounds one take.
	takeChunksMax = 1024
	// leasedChunksMax bounds all leases together, at about 4 MB of memory.
	leasedChunksMax = 32768
	// roomDivisor limits a take to that fraction of the room that is left. Takes shrink as the room does, so
	// that it needs well over a hundred unconfirmed ones to use it up.
	roomDivisor = 16
	// isolationShift is how often each repeat that a chunk has had halves the size of its next take. A
	// chunk that makes its worker crash is soon alone, and its neighbours get through.
	isolationShift = 4
)

// A Lease is the chunks of one take that are still out. It ends when all are confirmed, or when
// none has been for the timeout.
type Lease struct {
	chunks chunkList
	// leaving says that its chunks are still being sent, so that it cannot time out.
	leaving bool
	// since is when the lease began or left, or when one of its chunks was last confirmed.
	since  time.Duration
	leftAt time.Duration
	// element is its place in Delivery.leases, while it has left and has a chunk.
	element *list.Element

	// kind, limit and taken describe the take while it is being filled.
	kind  choice
	limit Limit
	taken load
}

// Limit bounds one take. Each chunk counts as its size plus HeaderBytes, and the first always fits.
type Limit struct{ Chunks, Bytes, HeaderBytes int }

// A Taker receives the chunks of one take.
type Taker interface {
	// Room returns where the next payload is to be read to.
	Room(size int) []byte
	// Add says that the last Room now holds this chunk. Without it, that room is free again.
	Add(Chunk)
}

// Take leases due chunks. The lease is nil if none is due, and else needs Left or Release. An error ends the take early, and what it
// has by then is good.
func (d *Delivery) Take(from Cursors, limit Limit, to Taker) (*Lease, error) {
	lease := &Lease{limit: limit, leaving: true}
	lease.chunks.init()
	now, room := d.options.Now(), to.Room
	for added := 0; ; added++ {
		chunk, ok, err := d.next(from, lease, now, room)
		if !ok && added == 0 {
			return nil, err
		}
		if !ok {
			return lease, err
		}
		to.Add(chunk)
	}
}

// AnyDue reports whether a take would find a chunk. It leases none.
func (d *Delivery) AnyDue(from Cursors) bool {
	for now := d.options.Now(); ; {
		a := attempt{lease: &Lease{limit: Limit{Chunks: 1}}, now: now}
		if !d.begin(&a) || d.look(&a, from) != nil {
			return false
		}
		d.mu.Lock()
		moved := a.version != d.version || d.skipStale(&a)
		d.mu.Unlock()
		if !moved {
			return a.hasFresh || a.hasRepeat
		}
	}
}

// HandBack makes leased chunks due at once, since their worker has not begun them. It counts as no repeat.
// Other seqs are ignored.
func (d *Delivery) HandBack(seqs []uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, seq := range seqs {
		if c := d.out[seq]; c != nil && c.lease != nil {
			d.repeats.add(seq, -1)
			d.takeBack(c, false, 0)
		}
	}
	d.wake()
}

func (d *Delivery) beginTake(a *attempt) bool {
	lease, room := a.lease, leasedChunksMax-d.leasedChunks
	d.takersUntil = a.now + d.options.Timeout
	if lease.taken.chunks == 0 {
		lease.limit.Chunks = min(lease.limit.Chunks, max(room/roomDivisor, 1))
	}
	a.wantsFresh = lease.kind != sendRepeat
	if lease.kind != sendFresh {
		a.repeats = d.retries.due(a.now, d.options.Timeout)
	}
	return room > 0 && lease.taken.chunks < lease.limit.Chunks
}

func (d *Delivery) chooseForTake(a *attempt) choice {
	lease := a.lease
	kind, e := sendFresh, a.fresh
	switch {
	case a.hasRepeat && (!a.hasFresh || d.freshTakes >= repeatShareBusy-1):
		kind, e = sendRepeat, a.repeat
	case !a.hasFresh:
		return nothing
	}
	size := int64(e.Size + lease.limit.HeaderBytes)
	// Repeats of one chunk set the limit for the whole take.
	limit := max(takeChunksMax>>(isolationShift*d.repeats.of(e.Seq)), 1)
	switch {
	case lease.taken.chunks > 0:
		if lease.taken.chunks >= limit || lease.taken.bytes+size > int64(lease.limit.Bytes) {
			return nothing
		}
	case kind == sendRepeat:
		d.freshTakes = 0
	default:
		d.freshTakes++
	}
	lease.kind, lease.limit.Chunks = kind, min(lease.limit.Chunks, limit)
	lease.taken = load{lease.taken.chunks + 1, lease.taken.bytes + size}
	return kind
}

// renew restarts a lease's timer.
func (d *Delivery) renew(lease *Lease, now time.Duration) {
	lease.since = max(lease.since, now)
	switch {
	case lease.leaving:
	case lease.element == nil:
		lease.element = d.leases.PushBack(lease)
	default:
		d.leases.MoveToBack(lease.element)
	}
}

func (d *Delivery) endLateLeases(now time.Duration) {
	for d.leases.Len() > 0 {
		lease := d.leases.Front().Value.(*Lease)
		if now-lease.since < d.options.Timeout {
			return
		}
		c := lease.chunks.first()
		d.takeBack(c, c.retry, now)
	}
}
