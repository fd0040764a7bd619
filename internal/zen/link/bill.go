// Links that cost money: counting their bytes, and capping their rate.

package link

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Each packet has this many bytes of IP header, and of TCP header with timestamps.
	headerBytesIPv4 = 20 + 32
	headerBytesIPv6 = 40 + 32
	// packetBytes is the size of a full packet on most links.
	packetBytes = 1500
)

// A Bill adds up the IP bytes of connections, handshakes included, with an estimate of the headers.
// An open link adds its share every few seconds.
type Bill struct{ InBytes, OutBytes atomic.Uint64 }

// traffic is a connection's counts since it began. Those of packets wrap around.
type traffic struct {
	bytesIn, bytesOut     uint64
	packetsIn, packetsOut uint32
}

func (b *Bill) add(was, is traffic, headerBytes int) {
	b.InBytes.Add(is.bytesIn - was.bytesIn + uint64(headerBytes)*uint64(is.packetsIn-was.packetsIn))
	b.OutBytes.Add(is.bytesOut - was.bytesOut + uint64(headerBytes)*uint64(is.packetsOut-was.packetsOut))
}

// capCredit is how far a Cap lets links catch up, so that a late timer costs them nothing.
const capCredit = 50 * time.Millisecond

// A Cap bounds the IP bytes that some links send together. They wait before they choose what to send,
// so an urgent message passes a backlog here as it does on a slow link.
type Cap struct {
	BytesPerSecond int64

	mu sync.Mutex
	// paidAt is when all that was sent will have had its time.
	paidAt time.Time
}

func (c *Cap) wait(linkDone <-chan struct{}) {
	c.mu.Lock()
	left := time.Until(c.paidAt)
	c.mu.Unlock()
	if left > 0 {
		select {
		case <-time.After(left):
		case <-linkDone:
		}
	}
}

func (c *Cap) spend(bytes int64, headerBytes int) {
	bytes += (bytes/int64(packetBytes-headerBytes) + 1) * int64(headerBytes)
	c.mu.Lock()
	defer c.mu.Unlock()
	if earliest := time.Now().Add(-capCredit); c.paidAt.Before(earliest) {
		c.paidAt = earliest
	}
	c.paidAt = c.paidAt.Add(time.Duration(bytes) * time.Second / time.Duration(c.BytesPerSecond))
}
