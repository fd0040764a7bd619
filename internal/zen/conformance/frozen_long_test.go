//go:build long

// A peer that stops reading, as a stopped process does. This waits out the real timeout, on real
// sockets: make check-frozen-links. Package session has the same test in synctest's time.

package conformance

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/internal/zen/api"
)

// freezer forwards one connection to endpoint. Once frozen it reads nothing more
// in either direction, and keeps its sockets open.
func freezer(t *testing.T, endpoint []string) (front []string, frozen *atomic.Bool) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	frozen = new(atomic.Bool)
	forward := func(to, from net.Conn) {
		defer func() { _ = from.Close() }()
		for buffer := make([]byte, 4096); !frozen.Load(); {
			n, err := from.Read(buffer)
			_, _ = to.Write(buffer[:n])
			if err != nil {
				return
			}
		}
		<-t.Context().Done()
	}
	go func() {
		defer func() { _ = listener.Close() }()
		in, out := must(listener.Accept()), must(net.Dial("tcp", strings.TrimPrefix(endpoint[0], "tcp/")))
		go forward(in, out)
		go forward(out, in)
	}()
	return []string{"tcp/" + listener.Addr().String()}, frozen
}

// What happens after the freeze is each side's own affair, so one pairing for each engine is enough.
func TestAFrozenPeerHoldsUpOnlyItsOwnQueueAndIsLetGo(t *testing.T) {
	eachEngine(t, func(t *testing.T, e engine) {
		// The lease is long, so that it is the stuck write that ends the link.
		endpoint, file := tcp(t), transport(t, "link: {tx: {lease: 21000}}")
		hub := e.open(t, api.Options{Listen: endpoint, File: file})
		front, frozen := freezer(t, endpoint)
		client := e.open(t, api.Options{Mode: "client", Connect: front, File: file})
		subscribe(t, hub, client, "a", ignore)
		subscribe(t, client, hub, "a", ignore)
		eventually(t, "the hub to count its client", func() bool { return hub.Network().Connections == 1 })

		gone := make(chan bool, 2)
		for _, s := range []api.Session{hub, client} {
			changes, _ := watch(s, "a")
			wantChange(t, changes, true)
			go func() {
				for !frozen.Load() {
					time.Sleep(time.Millisecond)
				}
				for payload := make([]byte, 1<<20); len(changes) == 0; time.Sleep(time.Millisecond) {
					_ = s.Put([]byte("a"), payload, nil, api.QoS{Priority: api.Bulk, Block: true})
				}
				gone <- true
			}()
		}
		frozen.Store(true)
		healthy := e.open(t, api.Options{Mode: "client", Connect: endpoint})
		exchange(t, "meanwhile", hub, healthy)
		check(t, hub.Put([]byte("a"), nil, nil, api.QoS{Priority: api.Urgent, Block: true}))
		if len(gone) > 0 {
			t.Error("other messages waited until the frozen link was closed")
		}
		next(t, gone) // Zenoh alone would hold each put for 30 s
		next(t, gone)
	})
}
