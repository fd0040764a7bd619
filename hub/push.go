// Chunks on their way out, by push and by take. The delivery package chooses them; this file lends
// it the ring.

package hub

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"slimhub/hub/internal/delivery"
	"slimhub/segment"
)

// An outlet is what one way of delivery reads with. Pushes and takes each have their own, so that a
// push that is stuck on the network holds up no take.
type outlet struct {
	mu             sync.Mutex
	fresh, repeats deliveryCursor
	buffer         []byte
	closed         bool
}

func (o *outlet) open(h *Hub) { o.fresh.cursor, o.repeats.cursor = h.newCursor(), h.newCursor() }

func (o *outlet) cursors() delivery.Cursors {
	return delivery.Cursors{Fresh: &o.fresh, Repeats: &o.repeats}
}

func (o *outlet) room(size int) []byte {
	o.buffer = slices.Grow(o.buffer[:0], size)[:size]
	return o.buffer
}

func (o *outlet) close() {
	// A Deliver that is stuck in send, or waits for the writer, keeps its files until the process ends.
	if o.mu.TryLock() {
		defer o.mu.Unlock()
		o.fresh.cursor.Close()
		o.repeats.cursor.Close()
		o.closed = true
	}
}

// deliveryCursor is a cursor as the delivery package wants it.
type deliveryCursor struct {
	cursor cursor
	entry  segment.Entry
}

func (c *deliveryCursor) Next(afterSeq uint64) (_ delivery.Entry, ok bool, err error) {
	c.entry, ok, err = c.cursor.peek(afterSeq)
	return delivery.Entry{ID: c.entry.ID, Seq: c.entry.Seq, Size: c.entry.Size}, ok, err
}

func (c *deliveryCursor) Read(payload []byte) (arrivalNs int64, ok bool, err error) {
	for seq := c.entry.Seq; ; {
		chunk, ok, err := c.cursor.read(c.entry, &payload)
		if ok || err != nil {
			return chunk.ArrivalNs, ok, err
		}
		// A merge may have moved it.
		c.entry, ok, err = c.cursor.peek(seq - 1)
		if !ok || c.entry.Seq != seq {
			return 0, false, err
		}
	}
}

// SetConsumer says whether anybody is listening. When somebody is, after nobody was, delivery starts
// from the oldest pending chunk.
func (h *Hub) SetConsumer(matched bool) { h.delivery.SetSubscribed(matched) }

// Replay starts delivery again from the oldest pending chunk that is not leased.
func (h *Hub) Replay() { h.delivery.Replay() }

// Push calls send for each chunk that is due, until ctx ends. send may block: only pushes wait.
func (h *Hub) Push(ctx context.Context, send func(Chunk)) {
	ticker := time.NewTicker(min(max(h.options.RedeliverAfter/4, time.Millisecond), monitorInterval))
	defer ticker.Stop()
	for ctx.Err() == nil {
		sent, err := h.Deliver(send)
		h.logFailedDelivery(err)
		if !sent {
			select {
			case <-h.delivery.PushDue():
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	}
}

func (h *Hub) logFailedDelivery(err error) {
	if err != nil && !errors.Is(err, errStopped) {
		h.board.readLog.Do(func() { h.log.Error("cannot read the next chunk to deliver; will try again", "error", err) })
	}
}

// Deliver sends one chunk, if one is due. Push calls it.
func (h *Hub) Deliver(send func(Chunk)) (sent bool, err error) {
	p := &h.pusher
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false, nil
	}
	chunk, ok, err := h.delivery.Push(p.cursors(), p.room)
	if ok {
		h.board.delivered.Add(1)
		send(Chunk(chunk))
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
	h.taker.mu.Lock()
	defer h.taker.mu.Unlock()
	if h.taker.closed {
		return nil, errStopped
	}
	counted := &countingTaker{Taker: to}
	lease, err := h.delivery.Take(h.taker.cursors(), delivery.Limit(limit), counted)
	h.logFailedDelivery(err)
	if lease == nil {
		return nil, err
	}
	h.board.delivered.Add(counted.added)
	return func() { h.delivery.Release(lease) }, err
}

// TakeDue gets a token when a Take that found nothing is worth another try. It serves one reader,
// who must poll as well: a lease that times out gives no token.
func (h *Hub) TakeDue() <-chan struct{} { return h.delivery.TakeDue() }
