// The delivery window: which pushed chunks are out, and when each is given up on.
//
// A link delivers in order, so a chunk is not late while those sent before it are still being
// confirmed: each such confirmation restarts its timer. That keeps a slow link free of repeats.

package hub

import (
	"sync"
	"sync/atomic"
	"time"

	"slimhub/internal/vfs"
)

// outChunk is a node in the list of what is out, in the order of sending.
type outChunk struct {
	id    ID
	seq   uint64
	size  int64
	again bool
	// since is when it was sent, or when a chunk before it was last confirmed.
	since      time.Duration
	prev, next *outChunk
}

// load is an amount of the window.
type load struct {
	chunks int
	bytes  int64
}

func (l *load) add(chunks int, bytes int64) { l.chunks, l.bytes = l.chunks+chunks, l.bytes+bytes }

// within reports whether one more chunk keeps the load within a share of the limit.
func (l load) within(limit load, divisor int, size int64) bool {
	return l.chunks < limit.chunks/divisor && l.bytes+size <= limit.bytes/int64(divisor)
}

type window struct {
	clock   vfs.Clock
	limit   load
	timeout time.Duration
	wake    chan struct{}

	// matched is changed under mu.
	matched atomic.Bool

	mu sync.Mutex
	// restarts voids what the pusher decided before delivery started over.
	restarts   uint64
	freshAfter uint64 // the seq of the last chunk that was sent for the first time
	retries    retries

	out        map[ID]*outChunk
	list       outChunk // the ends of a circular list
	unused     *outChunk
	all, again load
}

func newWindow(o Options, clock vfs.Clock) *window {
	w := &window{clock: clock, limit: load{o.WindowChunks, o.WindowBytes}, timeout: o.RedeliverAfter, wake: make(chan struct{}, 1), out: map[ID]*outChunk{}}
	w.list.prev, w.list.next = &w.list, &w.list
	return w
}

func (w *window) wakePusher() {
	if w.matched.Load() {
		signal(w.wake)
	}
}

func (w *window) state() (matched bool, chunks int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.matched.Load(), w.all.chunks
}

// SetConsumer says whether anybody is listening. When somebody is, after nobody was, delivery starts
// from the oldest pending chunk.
func (h *Hub) SetConsumer(matched bool) {
	w := h.window
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.matched.Swap(matched) != matched {
		w.restart()
	}
}

// Replay starts delivery again from the oldest pending chunk.
func (h *Hub) Replay() {
	h.window.mu.Lock()
	defer h.window.mu.Unlock()
	h.window.restart()
}

func (w *window) restart() {
	for w.all.chunks > 0 {
		w.remove(w.list.next)
	}
	w.restarts++
	w.freshAfter, w.retries = 0, retries{}
	w.wakePusher()
}

// fits lets one chunk out whatever its size.
func (w *window) fits(size int64) bool { return w.all.chunks == 0 || w.all.within(w.limit, 1, size) }

func (w *window) insert(chunk outChunk) {
	if earlier := w.out[chunk.id]; earlier != nil { // its copy was damaged, and stored anew
		w.remove(earlier)
	}
	c := w.unused
	if c == nil {
		c = new(outChunk)
	}
	w.unused, *c = c.next, chunk
	c.prev, c.next = w.list.prev, &w.list
	c.prev.next, w.list.prev = c, c
	w.out[c.id] = c
	w.count(c, 1)
}

func (w *window) remove(c *outChunk) {
	c.next.since = max(c.next.since, c.since)
	c.prev.next, c.next.prev = c.next, c.prev
	delete(w.out, c.id)
	w.count(c, -1)
	c.next, w.unused = w.unused, c
}

func (w *window) count(c *outChunk, sign int) {
	w.all.add(sign, int64(sign)*c.size)
	if c.again {
		w.again.add(sign, int64(sign)*c.size)
	}
}

// confirm frees a chunk's place. Its seq is zero if it was not pending.
func (w *window) confirm(id ID, seq uint64, now time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c := w.out[id]; c != nil {
		c.since = now
		w.remove(c)
	} else if w.retries.covers(seq) {
		// It was given up on too soon, so the others that were may be on their way as well.
		w.list.next.since = now
		w.retries.heldUntil = now + w.timeout
	}
}

// dropThrough frees the places of chunks that were evicted or have expired.
func (w *window) dropThrough(seq uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for c := w.list.next; c != &w.list; {
		next := c.next
		if c.seq <= seq {
			w.remove(c)
		}
		c = next
	}
	w.wakePusher()
}

// lapse gives up on the chunks that have been out too long.
func (w *window) lapse(now time.Duration) {
	for c := w.list.next; c != &w.list && now-c.since >= w.timeout; c = w.list.next {
		w.retries.owe(c.seq, c.again, now)
		w.remove(c)
	}
}
