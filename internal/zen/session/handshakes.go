// The connections that are not links yet. They have a bound, and at it the slow give way to the new.

package session

import (
	"net"
	"slices"
	"sync"
	"time"
)

// While all places are taken, a handshake is cut once it has had this long. One whose first message has
// come gets longer: cutting a fleet that is only busy would have it dial again and again.
const (
	silentGrace  = 2 * time.Second
	greetedGrace = 8 * time.Second
)

func handshakesMax() int { return min(1024, filesMax()/4) }

type handshakes struct {
	mu sync.Mutex
	// pending has the oldest first.
	pending []handshake
}

type handshake struct {
	conn  net.Conn
	since time.Time
	grace time.Duration
}

func (h *handshakes) makeRoom(limit int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.pending) < limit {
		return true
	}
	now := time.Now()
	at := slices.IndexFunc(h.pending, func(p handshake) bool { return now.Sub(p.since) > p.grace })
	if at >= 0 {
		_ = h.pending[at].conn.Close() // its goroutine counts it
		h.pending = slices.Delete(h.pending, at, at+1)
	}
	return at >= 0
}

func (h *handshakes) add(conn net.Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pending = append(h.pending, handshake{conn, time.Now(), silentGrace})
}

func (h *handshakes) greeted(conn net.Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if at := h.find(conn); at >= 0 {
		h.pending[at].grace = greetedGrace
	}
}

// remove reports whether conn still had its place.
func (h *handshakes) remove(conn net.Conn) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := h.find(conn)
	if at >= 0 {
		h.pending = slices.Delete(h.pending, at, at+1)
	}
	return at >= 0
}

func (h *handshakes) find(conn net.Conn) int {
	return slices.IndexFunc(h.pending, func(p handshake) bool { return p.conn == conn })
}

func (h *handshakes) closeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.pending {
		_ = p.conn.Close()
	}
}
