//go:build !cgo || purego || goengine

// A fleet's cost and scale, with a real process for every node. `make bench-fleet` runs these.

package e2e

import (
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/slowlink"
)

var (
	fleetNodes = flag.Int("fleet-nodes", 1000, "how many nodes BenchmarkSlimfleetAtScale starts; each needs some 10 MB of memory and of disk")
	fleetIdle  = flag.Duration("fleet-idle", 30*time.Minute, "how long BenchmarkSlimfleetIdleNode counts, best a multiple of 15m")
)

const (
	// Each node drains this backlog over an uplink of 64 kbit/s, which takes 66 s at best.
	fleetBacklogChunks     = 8
	fleetChunkBytes        = 64 << 10
	fleetUplinkBytesPerSec = 8000
)

func BenchmarkSlimfleetAtScale(b *testing.B) {
	var names []string
	for n := range *fleetNodes {
		names = append(names, fmt.Sprintf("edge-%04d", n+1))
	}
	f := newSlimfleet(b, names...)
	f.serve()
	uplinks := slowUplinks(b, f.address)
	chunks := hubproc.Chunks{Seed: 1, MinBytes: fleetChunkBytes}
	for _, name := range names {
		h, _ := f.edge(name, "--connect", uplinks, "--capacity", "8MiB", "--max-chunk", "64KiB", "--on-full", "reject", "--ttl", "0")
		sendBacklog(b, h, chunks)
	}
	linked := func() bool { return f.metric(`slimfleet_links{role="edge"}`) == float64(len(names)) }
	timeUntil(b, "every node to link", linked)

	inbox := b.TempDir()
	var received lineCounter
	recv := exec.Command(hubproc.Program(b), "recv", "--shared", "--creds", f.creds("office"), inbox)
	recv.Stdout = &received
	consumer := hubproc.Spawn(b, recv)
	total := int64(len(names) * fleetBacklogChunks)
	drained := timeUntil(b, "the backlog", func() bool { return received.Load() >= total })
	for n := range int(total) {
		path := filepath.Join(inbox, names[n/fleetBacklogChunks], fmt.Sprintf("%x", chunks.ID(n%fleetBacklogChunks)))
		if got, err := os.ReadFile(path); err != nil || string(got) != string(chunks.Payload(n%fleetBacklogChunks)) {
			b.Fatalf("%s is not what was sent: %v", path, err)
		}
	}
	routerMB := f.router.Memory().PeakMB
	b.ReportMetric(drained.Seconds(), "drain-s")
	b.ReportMetric(sumOfMetric(f, "slimfleet_node_in_bytes_total")/float64(total*fleetChunkBytes), "uplink-bytes/byte")

	f.router.Kill()
	began := time.Now()
	f.serve()
	timeUntil(b, "every node to link again", linked)
	b.ReportMetric(time.Since(began).Seconds(), "relinked-s")
	timeUntil(b, "every node's status", func() bool {
		return sumOfMetric(f, "slimhub_confirmed_total") == float64(total) && linked()
	})
	b.ReportMetric(max(routerMB, f.router.Memory().PeakMB), "router-MB")
	b.ReportMetric(consumer.Memory().PeakMB, "consumer-MB")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkSlimfleetIdleNode counts the packets on a real link between two network namespaces, so it needs root.
func BenchmarkSlimfleetIdleNode(b *testing.B) {
	link, err := slowlink.New(slowlink.Shape{BitsPerSecond: 64_000, RoundTrip: 600 * time.Millisecond})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = link.Close() })
	f, router := newSlimfleet(b, "edge-1"), "tls/"+link.BackEnd.IP+":7447"
	f.router = hubproc.Spawn(b, link.BackEnd.Command(f.command("serve").Path, "serve", f.dir, "--listen", router, "--http", "9448", "--state", f.state))
	f.awaitLog("msg=ready")
	hubproc.Spawn(b, link.Node.Command(hubproc.Program(b), "serve", "--creds", f.creds("edge-1"), "--connect", router, "--data-dir", b.TempDir(), "--capacity", "64MiB"))
	f.awaitLog("edge-1#1")
	worker := hubproc.Spawn(b, link.BackEnd.Command(hubproc.Program(b), "recv", "--shared", "--creds", f.creds("office"), "--connect", router, b.TempDir()))
	time.Sleep(20 * time.Second) // the handshake and the first questions are no part of a day's cost
	before := link.Traffic().IPBytes
	time.Sleep(*fleetIdle)
	b.ReportMetric(float64(link.Traffic().IPBytes-before)/1e6*24/fleetIdle.Hours(), "IP-MB/day")
	b.ReportMetric(0, "ns/op")

	// A worker that had gone, or that never woke, would be cheap too.
	id, err := link.Node.Command(hubproc.Program(b), "send", "--creds", f.creds("edge-1"), filepath.Join(f.dir, "router", "members.json")).Output()
	if err != nil {
		b.Fatal(err)
	}
	hubproc.Eventually(b, "the next chunk", func() bool { return strings.Contains(worker.Log(), string(id[:32])) })
}

func sendBacklog(b *testing.B, h *hubproc.Hub, chunks hubproc.Chunks) {
	sender, err := client.NewSender(client.SenderOptions{Options: client.Options{Connect: []string{h.Endpoint}}})
	for n := 0; err == nil && n < fleetBacklogChunks; n++ {
		err = sender.Send(b.Context(), chunks.ID(n), chunks.Payload(n))
	}
	if err == nil {
		err = sender.Flush(b.Context())
	}
	if err != nil {
		b.Fatal(err)
	}
	_ = sender.Close() // all is ACKed
}

// slowUplinks returns an endpoint that leads to address, and limits what each connection sends there.
func slowUplinks(b *testing.B, address string) (endpoint string) {
	listener, err := net.Listen("tcp", hubproc.FreeAddress(b))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for node, err := listener.Accept(); err == nil; node, err = listener.Accept() {
			router, err := net.Dial("tcp", address)
			if err != nil {
				_ = node.Close()
				continue
			}
			carry := func(to io.WriteCloser, from io.Reader) {
				_, _ = io.Copy(to, from) // however it ends, the link is over
				_ = to.Close()
			}
			go carry(router, slowReader{node})
			go carry(node, router)
		}
	}()
	return "tls/" + listener.Addr().String()
}

type slowReader struct{ from io.Reader }

func (r slowReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into[:min(len(into), 4096)])
	time.Sleep(time.Duration(n) * time.Second / fleetUplinkBytesPerSec)
	return n, err
}

type lineCounter struct{ atomic.Int64 }

func (c *lineCounter) Write(text []byte) (int, error) {
	c.Add(int64(strings.Count(string(text), "\n")))
	return len(text), nil
}

// timeUntil has more patience than a test, since a miss is to be reported with its size.
func timeUntil(b *testing.B, what string, condition func() bool) time.Duration {
	began := time.Now()
	for ; !condition(); time.Sleep(time.Second) {
		if time.Since(began) > 15*time.Minute {
			b.Fatalf("gave up waiting for %s", what)
		}
	}
	return time.Since(began)
}

func sumOfMetric(f *slimfleet, name string) (sum float64) {
	for _, match := range regexp.MustCompile(`\n`+name+`\{.*\} (\S+)`).FindAllStringSubmatch(f.fetch("/metrics"), -1) {
		var value float64
		if _, err := fmt.Sscan(match[1], &value); err != nil {
			f.t.Fatal(err)
		}
		sum += value
	}
	return sum
}
