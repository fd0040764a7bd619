//go:build cgo && !purego

package zenohc

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/internal/zen/api"
)

// freezer forwards one connection to address. Once frozen it reads nothing more
// in either direction, and keeps its sockets open, like a stopped process.
func freezer(t *testing.T, address string) (endpoint string, frozen *atomic.Bool) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	frozen = new(atomic.Bool)
	forward := func(to, from net.Conn) {
		defer func() { _ = from.Close() }()
		for buffer := make([]byte, 4096); !frozen.Load(); {
			n, err := from.Read(buffer)
			if _, _ = to.Write(buffer[:n]); err != nil {
				return
			}
		}
		<-t.Context().Done()
	}
	go func() {
		defer func() { _ = listener.Close() }()
		in, out := must(listener.Accept()), must(net.Dial("tcp", address))
		go forward(in, out)
		go forward(out, in)
	}()
	return "tcp/" + listener.Addr().String(), frozen
}

func TestAFrozenPeerIsLetGoOnBothSides(t *testing.T) {
	t.Parallel()
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = free.Close()
	listening := open(t, api.Options{Listen: []string{"tcp/" + free.Addr().String()}})
	endpoint, frozen := freezer(t, free.Addr().String())
	connecting := open(t, api.Options{Connect: []string{endpoint}})
	subscribe(t, listening, connecting, "a", func(api.Sample) {})
	subscribe(t, connecting, listening, "a", func(api.Sample) {})
	frozen.Store(true)
	gone := make(chan bool)
	for _, s := range []*Session{listening, connecting} {
		go func() {
			for payload := make([]byte, 1<<20); s.Network().Connections > 0; time.Sleep(time.Millisecond) {
				_ = s.Put([]byte("a"), payload, nil, api.QoS{Block: true})
			}
			gone <- true
		}()
	}
	next(t, gone) // Zenoh alone would hold each put for 30 s
	next(t, gone)
}

func TestZenohHasSpareSendAndReceiveThreads(t *testing.T) {
	pair(t)
	threads := map[string]int{}
	for deadline := time.Now().Add(patience); threads["tx"] < 4 || threads["rx"] < 4; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the threads are %v", threads)
		}
		clear(threads)
		for _, path := range must(filepath.Glob("/proc/self/task/*/comm")) {
			name, _ := os.ReadFile(path)
			pool, _, _ := strings.Cut(string(name), "-")
			threads[pool]++
		}
	}
}
