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
	// gaugeSpan is the least time over which a link can be found slower. Acknowledgements come in bunches.
	gaugeSpan = 2 * time.Second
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
	l.mu.Unlock()
	if l.cap != nil {
		l.cap.wait(l.done)
	}
	held := l.socket.awaitRoom()
	now, ok := l.socket.state()
	l.mu.Lock()
	if ok && l.gauge.update(now.acked, held) {
		l.limitUnsent()
	}
}

func (l *Link) limitUnsent() {
	if l.socket.tcp {
		_ = l.socket.raw.Control(func(fd uintptr) { limitUnsent(fd, max(l.gauge.carried, unsentBytesMin)) }) // it may be closed
	}
}
