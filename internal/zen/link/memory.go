// The memory that all links of a session share.
//
// A link that needs more than its own small buffer claims room for the whole message, and reads
// nothing until it has it, so TCP pushes back on the sender. Room is in two lanes, so that slow links
// hold up only each other: while anyone waits in the fast lane, a claim that has been open for long
// moves to the slow one, and that link's next claims start there.

package link

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// slowAfter is how long a claim may keep others waiting in the fast lane.
const slowAfter = 250 * time.Millisecond

// Memory bounds what links hold together.
type Memory struct {
	// queuedBytes is what waits in all send queues.
	queuedBytes    atomic.Int64
	queuedBytesMax int64

	mu         sync.Mutex
	fast, slow lane
}

// NewMemory allows receiveBytes of incoming messages, and queuedBytes of outgoing ones. Beyond that,
// each lane takes one message of any size while it is empty.
func NewMemory(receiveBytes, queuedBytes int) *Memory {
	fastBytes := receiveBytes * 3 / 8
	return &Memory{queuedBytesMax: int64(queuedBytes), fast: lane{limit: fastBytes}, slow: lane{limit: receiveBytes - fastBytes}}
}

// linkBytesMax bounds what one link holds in several messages at once, so that it cannot fill a lane by itself.
func (m *Memory) linkBytesMax() int { return m.fast.limit * 2 / 3 }

type lane struct {
	limit, used int
	waiting     []waiter
}

type waiter struct {
	size    int
	granted chan struct{}
}

func (l *lane) fits(size int) bool { return l.used == 0 || l.used+size <= l.limit }

// giveBack frees room, and serves those who wait in the order in which they came.
func (l *lane) giveBack(size int) {
	l.used -= size
	for len(l.waiting) > 0 && l.fits(l.waiting[0].size) {
		l.used += l.waiting[0].size
		close(l.waiting[0].granted)
		l.waiting = l.waiting[1:]
	}
}

// A claim is a buffer that counts against a lane. The zero value holds nothing.
type claim struct {
	*buffer
	lane  *lane
	since time.Time
}

// A wait says how long a claim may take. The zero value takes its room at once, even over the limit.
type wait struct {
	linkDone <-chan struct{}
	timeout  <-chan time.Time
	// replaces is a claim that the new one outgrows. If it is alone in its lane, there is nobody to wait for.
	replaces *claim
}

// claim returns the zero claim if the wait ends first.
func (m *Memory) claim(size int, slow bool, w wait) claim {
	_, size = sizeClass(size)
	in := &m.fast
	if slow {
		in = &m.slow
	}
	m.mu.Lock()
	alone := w.replaces != nil && w.replaces.lane == in && in.used == cap(w.replaces.bytes)
	if w.linkDone == nil || alone || len(in.waiting) == 0 && in.fits(size) {
		in.used += size
		m.mu.Unlock()
		return claim{newBuffer(size), in, time.Now()}
	}
	me := waiter{size, make(chan struct{})}
	in.waiting = append(in.waiting, me)
	m.mu.Unlock()

	select {
	case <-me.granted:
		return claim{newBuffer(size), in, time.Now()}
	case <-w.linkDone:
	case <-w.timeout:
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if at := slices.Index(in.waiting, me); at >= 0 {
		in.waiting, size = slices.Delete(in.waiting, at, at+1), 0
	}
	in.giveBack(size)
	return claim{}
}

func (m *Memory) release(c *claim) {
	if c.buffer == nil {
		return
	}
	size, in := cap(c.bytes), c.lane
	c.free()
	*c = claim{}
	m.mu.Lock()
	defer m.mu.Unlock()
	in.giveBack(size)
}

// review looks at a claim that has been open for longer than slowAfter. If it keeps others waiting
// it moves to the slow lane. It is in the way if there is no room there, or it has had its time there.
func (m *Memory) review(c *claim, age time.Duration) (slow, inTheWay bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	size := cap(c.bytes)
	switch {
	case c.lane == &m.slow:
		return true, len(m.slow.waiting) > 0 && age > messageTimeout
	case len(m.fast.waiting) == 0:
		return false, false
	case !m.slow.fits(size):
		return true, true
	}
	c.lane = &m.slow
	m.slow.used += size
	m.fast.giveBack(size)
	return true, false
}
