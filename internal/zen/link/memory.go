// The memory that all links of a session share.
//
// A link that needs more than its own small buffer claims room, and reads nothing until it has it, so TCP
// pushes back on the sender. Room is in two lanes, so that slow links hold up only each other.
//
// The fast lane gives a whole message its room at once, in a buffer that is reused. While anyone waits
// there, a claim that has been open for long moves to the slow lane. A slow link's large messages start there.
//
// The slow lane gives room as bytes arrive, until it is half full. The other half is kept back for finishing:
// a message then gets all that it still needs, or waits its turn for that. So some always run to their end.

package link

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// slowAfter is how long a claim may keep others waiting in the fast lane.
	slowAfter = 250 * time.Millisecond
	// A link with a longer round trip than nearRoundTrip is taken for slow until a message has come quickly.
	nearRoundTrip = 10 * time.Millisecond
	// smallClaimBytes is the largest claim that is always whole, and starts in the fast lane. It holds any wire batch.
	smallClaimBytes = 64 << 10
	// A claim that gets its room as bytes arrive counts for one part in depositShare at least, which bounds the address space.
	depositShare = 8
	// Claims that leave the fast lane may overfill the slow one by one part in overfillShare.
	overfillShare = 8
	// A claim lags once it has used up its credit of time. It begins with lagCreditMin, and each byte adds slowestByteTime.
	lagCreditMin = 2 * time.Second
	lagCreditMax = 20 * time.Second
)

// Memory bounds what links hold together.
type Memory struct {
	// queuedBytes and parkedBytes are what waits in all send queues. queuedBytesMax bounds each.
	queuedBytes, parkedBytes atomic.Int64
	queuedBytesMax           int64

	mu         sync.Mutex
	fast, slow lane
}

// NewMemory allows fastBytes and slowBytes of incoming messages in the two lanes, and queuedBytes of outgoing ones,
// with as much again for those that are relayed to slow links. Beyond that, each lane can finish one message
// of any size, and a buffer in the fast lane may be a quarter larger than its message.
func NewMemory(fastBytes, slowBytes, queuedBytes int) *Memory {
	return &Memory{queuedBytesMax: int64(queuedBytes), fast: lane{limit: fastBytes}, slow: lane{limit: slowBytes}}
}

// linkBytesMax bounds what one link holds in several messages at once, so that it cannot fill a lane by itself.
func (m *Memory) linkBytesMax() int { return m.fast.limit * 2 / 3 }

type lane struct {
	limit, used int
	// whole counts the claims that have all their room.
	whole   int
	waiting []waiter
}

// A waiter wants size more bytes, which make its claim whole.
type waiter struct {
	size    int
	granted chan struct{}
}

func (l *lane) fits(size int) bool { return l.whole == 0 || l.used+size <= l.limit }

// serve grants the waiters' wishes, in the order in which they came.
func (l *lane) serve() {
	for len(l.waiting) > 0 && l.fits(l.waiting[0].size) {
		l.used, l.whole = l.used+l.waiting[0].size, l.whole+1
		close(l.waiting[0].granted)
		l.waiting = l.waiting[1:]
	}
}

// A claim is a buffer that counts against a lane. The zero value holds nothing.
type claim struct {
	*buffer
	lane *lane
	// size is that of the message, and room the part of it that may be filled. The claim is whole if they are equal.
	size, room int
	// since is when it first had room. From lagsAt on it lags, unless it has grown beyond seen bytes.
	since, lagsAt time.Time
	seen          int
}

// A wait says how long a claim may take. The zero value takes its room at once, even over the limit.
type wait struct {
	reader *receiver
	// timeout is 0 for a wait that ends only with the link.
	timeout time.Duration
	// replaces is a claim that the new one outgrows. If it is alone in its lane, there is nobody to wait for.
	replaces *claim
}

// claim returns the zero claim if the wait ends first.
func (m *Memory) claim(size int, slow bool, w wait) claim {
	c := claim{lane: &m.slow, size: size}
	if !slow || size <= smallClaimBytes {
		c.lane = &m.fast
	}
	if !m.extend(&c, size/depositShare+1, w) {
		return claim{}
	}
	if c.lane == &m.slow {
		c.buffer = mapBuffer(size)
	} else {
		c.buffer = newBuffer(size)
	}
	c.since = time.Now()
	c.lagsAt = c.since.Add(lagCreditMin)
	return c
}

// extend gives c room for length bytes at least, and reports false if the wait ends first.
func (m *Memory) extend(c *claim, length int, w wait) bool {
	if length <= c.room {
		return true
	}
	in, rest := c.lane, c.size-c.room
	m.mu.Lock()
	alone := w.replaces != nil && w.replaces.lane == in && in.used == w.replaces.room
	switch free := len(in.waiting) == 0; {
	case in == &m.slow && free && length < c.size && in.used+length-c.room <= in.limit/2:
		in.used, c.room = in.used+length-c.room, length
	case w.reader == nil || alone || free && in.fits(rest):
		in.used, in.whole, c.room = in.used+rest, in.whole+1, c.size
	default:
		m.await(c, w)
	}
	m.mu.Unlock()
	return length <= c.room
}

// await makes c whole, unless the wait ends first. It lets go of mu meanwhile.
func (m *Memory) await(c *claim, w wait) {
	in, me := c.lane, waiter{c.size - c.room, make(chan struct{})}
	in.waiting = append(in.waiting, me)
	m.mu.Unlock()

	var timeout <-chan time.Time
	if w.timeout > 0 {
		timeout = time.After(w.timeout)
	}
	began, link := time.Now(), w.reader.link
	link.socket.waitingSince.Store(0) // this is not the other side's silence
	w.reader.awaitsMemory.Store(true)
	select {
	case <-me.granted:
	case <-link.done:
	case <-timeout:
	}
	w.reader.awaitsMemory.Store(false)
	c.lagsAt = c.lagsAt.Add(time.Since(began))

	m.mu.Lock()
	if at := slices.Index(in.waiting, me); at >= 0 {
		in.waiting = slices.Delete(in.waiting, at, at+1)
		in.serve()
	} else {
		c.room = c.size
	}
}

// leave is for a caller that holds mu.
func (c *claim) leave() {
	c.lane.used -= c.room
	if c.room == c.size {
		c.lane.whole--
	}
	c.lane.serve()
}

func (m *Memory) release(c *claim) {
	if c.buffer == nil {
		return
	}
	c.free()
	m.mu.Lock()
	defer m.mu.Unlock()
	c.leave()
	*c = claim{}
}

// isInTheWay moves a claim that keeps others waiting in the fast lane to the slow one. It reports whether the
// claim should be given up, as one whose room others need, and that lags or is large and finds no room to move to.
func (m *Memory) isInTheWay(c *claim) bool {
	if c.buffer == nil || time.Since(c.since) < slowAfter {
		return false
	}
	credit := time.Until(c.lagsAt) + time.Duration(len(c.bytes)-c.seen)*slowestByteTime
	c.lagsAt, c.seen = time.Now().Add(min(max(credit, 0), lagCreditMax)), len(c.bytes)
	m.mu.Lock()
	defer m.mu.Unlock()
	if overfull := c.lane == &m.slow && m.slow.used > m.slow.limit; len(c.lane.waiting) == 0 && !overfull {
		return false
	}
	large, room := c.size > smallClaimBytes, c.size
	if large {
		room = min(max(len(c.bytes)+smallClaimBytes, c.size/depositShare), c.size) // with the fragment that is being read
	}
	if c.lane == &m.slow || m.slow.used+room > m.slow.limit+m.slow.limit/overfillShare {
		return credit <= 0 || large && c.lane == &m.fast
	}
	if large && !c.mapped {
		moved := mapBuffer(c.size)
		moved.bytes = append(moved.bytes, c.bytes...)
		c.free()
		c.buffer = moved
	}
	c.leave()
	c.lane, c.room = &m.slow, room
	m.slow.used += room
	if room == c.size {
		m.slow.whole++
	}
	return false
}
