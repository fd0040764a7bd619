// A TCP proxy on loopback that throttles, delays and counts.

package e2e

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
)

type slowLink struct {
	endpoint      string
	bitsPerSecond int           // each way; 0 is no limit
	delay         time.Duration // each way

	up, down    atomic.Int64 // bytes to and from the hub
	connections atomic.Int64
	muted       atomic.Bool // what the hub says is thrown away
}

func newSlowLink(t *testing.T, hub *hubproc.Hub, bitsPerSecond int, delay time.Duration) *slowLink {
	t.Helper()
	listener, err := net.Listen("tcp", hubproc.FreeAddress(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	link := &slowLink{endpoint: "tcp/" + listener.Addr().String(), bitsPerSecond: bitsPerSecond, delay: delay}
	address := strings.TrimPrefix(hub.Endpoint, "tcp/")
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", address)
			if err != nil {
				_ = near.Close()
				continue
			}
			link.connections.Add(1)
			go link.carry(near, far, &link.up, new(atomic.Bool))
			go link.carry(far, near, &link.down, &link.muted)
		}
	}()
	return link
}

// carry copies one way. It reads no faster than the rate, so that TCP pushes back as a real link would.
func (link *slowLink) carry(from, to net.Conn, count *atomic.Int64, muted *atomic.Bool) {
	type packet struct {
		bytes []byte
		due   time.Time
	}
	// The kernel would otherwise take in megabytes at once, and then nothing for many seconds.
	_ = from.(*net.TCPConn).SetReadBuffer(64 << 10)
	inFlight := make(chan packet, 1024)
	defer close(inFlight)
	go func() {
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.bytes) // if it has closed, the other direction ends both
		}
		_ = to.Close()
	}()
	for free := time.Now(); ; {
		bytes := make([]byte, 4096)
		size, err := from.Read(bytes)
		if err != nil {
			return
		}
		count.Add(int64(size))
		if link.bitsPerSecond > 0 {
			if time.Since(free) > 10*time.Millisecond { // it was idle, and did not merely oversleep
				free = time.Now()
			}
			free = free.Add(time.Duration(size) * 8 * time.Second / time.Duration(link.bitsPerSecond))
			time.Sleep(time.Until(free))
		}
		if !muted.Load() {
			inFlight <- packet{bytes[:size], time.Now().Add(link.delay)}
		}
	}
}
