// Package delivery decides which pending chunk goes out next, and remembers which are out: pushed
// to subscribers within a window, or leased to a take. A chunk is out in one place at a time, and
// one that is not confirmed in time comes again. Nothing here is stored, and nothing names a consumer.
//
// Of slimhub it imports only internal/gauge and internal/wakeup. It starts no goroutine, and tells the time by Options.Now.
//
// Delivery.mu guards all of its state, and is never held while a [Cursor] reads or a caller's
// function runs, but for Options.OnCut.
package delivery

import (
	"container/list"
	"sync"
	"time"

	"slimhub/internal/gauge"
	"slimhub/internal/wakeup"
)

// ID is a blind id.
type ID = [16]byte

// Options configure a Delivery.
type Options struct {
	// WindowChunks and WindowBytes bound what is pushed and not yet confirmed.
	WindowChunks int
	WindowBytes  int64
	// WindowGrows lets a long link have more than that, as far as it needs.
	WindowGrows bool
	// Timeout is how long a chunk may be out with no sign of progress.
	Timeout time.Duration
	// Now tells the time, which must never go back.
	Now func() time.Duration
	// OnCut, if set, is told of a large chunk whose link was lost under it, and for how long such chunks now wait.
	// It must not call the Delivery.
	OnCut func(size int, lasted, pause time.Duration)
}

// Delivery is safe for concurrent use.
type Delivery struct {
	options          Options
	pushDue, takeDue chan struct{}

	mu sync.Mutex
	// version rises whenever a choice that was prepared without mu may have become wrong.
	version uint64
	// freshAfter is how far delivery has come since it last started from the oldest chunk, and
	// sentThrough the farthest that it has ever come.
	freshAfter, sentThrough uint64
	retries                 retries
	repeats                 repeatCounts
	ceiling                 gauge.Ceiling

	// out holds the chunks that are pushed or leased, by seq: one id may be pending twice.
	out map[uint64]*outChunk
	// unused is a chain of nodes to be reused.
	unused *outChunk
	window window

	// leases holds each *Lease that has a chunk, with the first to time out in front.
	leases       list.List
	leasedChunks int
	// freshTakes counts the takes of fresh chunks since the last take of repeats.
	freshTakes int
	// takersUntil is when takers count as gone, unless another take comes.
	takersUntil time.Duration
}

// New returns a Delivery with nothing out, and no subscriber.
func New(o Options) *Delivery {
	d := &Delivery{options: o, pushDue: make(chan struct{}, 1), takeDue: make(chan struct{}, 1), out: map[uint64]*outChunk{}, repeats: repeatCounts{}}
	d.window.chunks.init()
	return d
}

// PushDue gets a token when Push may have something to send. Timeouts give none, so poll as well.
func (d *Delivery) PushDue() <-chan struct{} { return d.pushDue }

// TakeDue gets a token when Take may find something. Timeouts give none, so poll as well.
func (d *Delivery) TakeDue() <-chan struct{} { return d.takeDue }

// Wake says that there are new chunks, or that confirmations have made room.
func (d *Delivery) Wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wake()
}

func (d *Delivery) wake() {
	if d.window.subscribed {
		wakeup.Send(d.pushDue)
	}
	wakeup.Send(d.takeDue)
}

// State reports whether anybody subscribes, and how many chunks are out.
func (d *Delivery) State() (subscribed bool, outChunks int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endLateLeases(d.options.Now()) // with no taker left, nothing else would
	return d.window.subscribed, len(d.out)
}

// SetSubscribed says whether anybody listens to pushes. A change acts as Replay does.
func (d *Delivery) SetSubscribed(subscribed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.window.subscribed != subscribed {
		d.window.subscribed = subscribed
		d.cutPushShort()
		d.restart()
	}
}

// Replay empties the window, and starts again from the oldest pending chunk. Leases go on.
func (d *Delivery) Replay() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.restart()
}

func (d *Delivery) restart() {
	for !d.window.chunks.empty() {
		d.remove(d.window.chunks.first())
	}
	d.version++
	d.freshAfter, d.retries, d.window.silent = 0, retries{}, false
	d.wake()
}

// Confirmed frees the room that a confirmed chunk took.
// Call it once cursors no longer find the chunk, and Wake after the last of a series.
func (d *Delivery) Confirmed(seq uint64, now time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.repeats, seq)
	switch c := d.out[seq]; {
	case c == nil:
		d.version++
		if d.retries.covers(seq) {
			// It had timed out, and was only late. The others that timed out may be on their way too, so
			// hold their repeats back.
			d.window.chunks.first().since = now
			d.retries.heldUntil = now + d.options.Timeout
		}
	case c.lease != nil:
		d.ceiling.Crossed(int64(c.size))
		d.renew(c.lease, now)
		d.remove(c)
	default:
		d.ceiling.Crossed(int64(c.size))
		d.window.gauge.Land(now, c.departure, 1, int64(c.size))
		c.since, d.window.silent = now, false
		d.remove(c)
	}
}

// Lost forgets a chunk that is no longer pending, although nobody confirmed it.
func (d *Delivery) Lost(seq uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.repeats, seq)
	if c := d.out[seq]; c != nil {
		d.remove(c)
	}
	d.version++
	d.wake()
}

// LostThrough forgets every chunk up to and including a seq, none of which is pending any more.
func (d *Delivery) LostThrough(seq uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.repeats.forgetThrough(seq)
	for _, c := range d.out {
		if c.seq <= seq {
			d.remove(c)
		}
	}
	d.version++
	d.wake()
}

// Repeats is how often a chunk has gone out again after its first time.
func (d *Delivery) Repeats(seq uint64) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.repeats.of(seq)
}
