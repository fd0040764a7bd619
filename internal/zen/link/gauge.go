// How much to write at a time. What has been written can no longer be overtaken, so a turn at the socket
// is about half a second of the link, and the kernel is left no more than that unsent.
//
// A low guess costs only system calls, since the kernel still asks for more in time. So a link begins at the least.

package link

import "time"

const (
	turnTime = 500 * time.Millisecond
	// turnBytesMin keeps the framing, and TLS's, under 2%.
	turnBytesMin = 2 << 10
	turnBytesMax = 512 << 10
	// unsentBytesMin wakes the writer while two full packets are still unsent.
	unsentBytesMin = 6 << 10
	// unsentBytesMax is what the kernel's own largest buffer holds by default.
	unsentBytesMax = 4 << 20
	// gaugeSpan is the least time over which a link can be found slower. Acknowledgements come in bunches.
	gaugeSpan = 2 * time.Second
	// retriesPerRoundTrip is how often a write to a long, fast link looks for room.
	retriesPerRoundTrip = 32
)

// Link.mu guards a gauge.
type gauge struct {
	// carried is what the other side acknowledges in turnTime.
	carried int
	// unseen counts the bytes that were written since the last look at the kernel.
	unseen int
	// The present span began at since, with acked bytes acknowledged. held says that the link has kept
	// the writer waiting in it, so that it shows the link's speed and not only the sender's.
	since time.Time
	acked int64
	held  bool
}

// update reports whether carried has changed.
func (g *gauge) update(acked int64, held bool) bool {
	was, elapsed := g.carried, time.Since(g.since)
	carried := int(min(float64(acked-g.acked)*float64(turnTime)/float64(max(elapsed, turnTime)), 1<<30))
	g.unseen, g.held = 0, g.held || held
	if carried > g.carried+g.carried/8 || elapsed >= gaugeSpan && g.held {
		g.carried = carried
	}
	if elapsed >= gaugeSpan {
		g.since, g.acked, g.held = time.Now(), acked, false
	}
	return g.carried != was
}

func (g *gauge) unsentMax() int { return min(max(g.carried, unsentBytesMin), unsentBytesMax) }

func (l *Link) turnBytes() int {
	bytes := int64(min(l.gauge.carried, turnBytesMax))
	if l.cap != nil {
		bytes = min(bytes, l.cap.BytesPerSecond/8) // short bursts leave room for the site's other traffic
	}
	return max(int(bytes), turnBytesMin)
}

// mayWriteNow reports whether a turn can begin without awaitTurn.
func (l *Link) mayWriteNow() bool { return l.cap == nil && l.gauge.unseen < l.turnBytes()/2 }

// awaitTurn waits until the link can take more, and lets go of mu meanwhile.
func (l *Link) awaitTurn() {
	unsentMax := l.gauge.unsentMax()
	l.mu.Unlock()
	if l.cap != nil {
		l.cap.wait(l.done)
	}
	// The kernel also calls a socket unwritable while its send buffer is two thirds full. A long, fast link
	// needs all of that buffer for what is in flight, so there a write neither asks first nor waits to be woken.
	now, ok := l.socket.state()
	held := (!l.socket.tcp || now.unsent >= unsentMax/2) && l.socket.awaitRoom()
	if held {
		now, ok = l.socket.state()
	}
	l.mu.Lock()
	if !ok || !l.gauge.update(now.acked, held || now.unsent > 0) || !l.socket.tcp {
		return
	}
	l.limitUnsent()
	l.socket.retryAfter = 0
	if l.gauge.carried >= turnBytesMax && now.roundTripMin > nearRoundTrip {
		l.socket.retryAfter = now.roundTripMin / retriesPerRoundTrip
		l.socket.enlarged.Do(func() { _ = l.socket.raw.Control(enlargeSendBuffer) }) // it may be closed
	}
}

func (l *Link) limitUnsent() {
	if l.socket.tcp {
		_ = l.socket.raw.Control(func(fd uintptr) { limitUnsent(fd, l.gauge.unsentMax()) }) // it may be closed
	}
}
