// Chunks on their way out, by push and by take. The delivery package chooses them; this file lends
// it the ring.

package hub

import (
	"context"
	"slices"
	"sync"
	"time"

	"slimhub/hub/internal/delivery"
)

// pauseAfterFailedRead keeps a short outage from putting a whole backlog off until its next turn.
const pauseAfterFailedRead = 10 * time.Millisecond

// An outlet is what one way of delivery reads with. Pushes and takes each have their own, so that a
// push that is stuck on the network holds up no take.
type outlet struct {
	mu             sync.Mutex
	fresh, repeats *cursor
	closed         bool
}

func newOutlet(w *writer) *outlet { return &outlet{fresh: newCursor(w), repeats: newCursor(w)} }

func (o *outlet) cursors() delivery.Cursors {
	return delivery.Cursors{Fresh: o.fresh, Repeats: o.repeats}
}

func (o *outlet) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.fresh.reader.Close()
	o.repeats.reader.Close()
	o.closed = true
}

// A pusher sends one chunk at a time. Its lock, and not the outlet's, is held while a send blocks.
type pusher struct {
	sync.Mutex
	outlet *outlet
	buffer []byte
}

func (p *pusher) next(from *delivery.Delivery) (delivery.Chunk, bool, error) {
	o := p.outlet
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return delivery.Chunk{}, false, nil
	}
	return from.Push(o.cursors(), p.room)
}

func (p *pusher) room(size int) []byte {
	p.buffer = slices.Grow(p.buffer[:0], size)[:size]
	return p.buffer
}

// Postpone says that a subscriber has got the chunks with these seqs, and leaves them pending. They
// make room in the window at once, and come again after RedeliverAfter, with backoff.
func (h *Hub) Postpone(seqs []uint64) { h.delivery.Postpone(seqs) }

// Push calls send for each chunk that is due, until ctx ends. send may block: only pushes wait, and a
// chunk's RedeliverAfter begins when it returns.
func (h *Hub) Push(ctx context.Context, send func(Chunk)) {
	ticker := time.NewTicker(min(max(h.options.RedeliverAfter/4, time.Millisecond), monitorInterval))
	defer ticker.Stop()
	for ctx.Err() == nil {
		sent, err := h.Deliver(send)
		if err != nil { // the store has logged it
			time.Sleep(pauseAfterFailedRead)
		}
		if !sent {
			select {
			case <-h.delivery.PushDue():
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	}
}

// Deliver sends one chunk, if one is due. Push calls it. A chunk that cannot be read is the error, and
// has its turn again later, like one that was not confirmed.
func (h *Hub) Deliver(send func(Chunk)) (sent bool, err error) {
	h.pusher.Lock()
	defer h.pusher.Unlock()
	chunk, ok, err := h.pusher.next(h.delivery)
	if ok {
		h.board.delivered.Add(1)
		send(Chunk(chunk))
		h.delivery.Pushed(chunk.Seq)
	}
	return ok, err
}

// A Taker receives the chunks of one Take, which reads each payload straight to where it is wanted.
type Taker interface {
	// Room returns a slice of this size, for the next payload.
	Room(size int) []byte
	// Add says that the last Room now holds this chunk. Without it, that room is free again.
	Add(Chunk)
}

// countingTaker is a Taker as the delivery package wants it.
type countingTaker struct {
	Taker
	added uint64
}

func (t *countingTaker) Add(c delivery.Chunk) {
	t.added++
	t.Taker.Add(Chunk(c))
}

// TakeLimit bounds one Take. Each chunk counts as its size plus HeaderBytes, and the first always fits.
type TakeLimit struct{ Chunks, Bytes, HeaderBytes int }

// Take leases up to 1,024 due chunks that are out with nobody else. It does not wait for any.
//
// The lease ends when RedeliverAfter passes with none of its chunks confirmed. release ends it at
// once, for chunks that could not be sent, and is nil if none was due. An error, which is logged,
// ends the take early; the chunks before it are leased all the same.
func (h *Hub) Take(limit TakeLimit, to Taker) (release func(), err error) {
	lease, err := h.Lease(limit, to)
	if lease == nil {
		return nil, err
	}
	lease.Sent(true)
	return lease.Release, err
}

// A Lease is the chunks of one take while they are being sent. It cannot run out until Sent or Release is called.
type Lease struct {
	delivery *delivery.Delivery
	lease    *delivery.Lease
}

// Sent starts the lease's time if its chunks have left, and ends it if their link was lost first.
func (l *Lease) Sent(left bool) {
	if left {
		l.delivery.Left(l.lease)
	} else {
		l.delivery.Release(l.lease, true)
	}
}

// Release ends a lease whose chunks cannot have arrived.
func (l *Lease) Release() { l.delivery.Release(l.lease, false) }

// Lease is Take for a link that may be slow. It returns nil if no chunk was due.
func (h *Hub) Lease(limit TakeLimit, to Taker) (*Lease, error) {
	h.taker.mu.Lock()
	defer h.taker.mu.Unlock()
	if h.taker.closed {
		return nil, errStopped
	}
	counted := &countingTaker{Taker: to}
	lease, err := h.delivery.Take(h.taker.cursors(), delivery.Limit(limit), counted)
	if lease == nil {
		return nil, err
	}
	h.board.delivered.Add(counted.added)
	return &Lease{h.delivery, lease}, err
}

// AnyDue reports whether a take would find a chunk now. It leases none.
func (h *Hub) AnyDue() bool {
	h.taker.mu.Lock()
	defer h.taker.mu.Unlock()
	return !h.taker.closed && h.delivery.AnyDue(h.taker.cursors())
}

// HoldTimers says that a delivery which has left is still crossing a slow link further on. It starts
// RedeliverAfter again for the chunks that have been out for under 40 minutes.
func (h *Hub) HoldTimers() { h.delivery.Hold() }

// HandBack says that a worker has not begun the leased chunks with these seqs. They are due again at once.
func (h *Hub) HandBack(seqs []uint64) { h.delivery.HandBack(seqs) }

// TakeDue gets a token when a Take that found nothing is worth another try. It serves one reader,
// who must poll as well: a lease that times out gives no token.
func (h *Hub) TakeDue() <-chan struct{} { return h.delivery.TakeDue() }
