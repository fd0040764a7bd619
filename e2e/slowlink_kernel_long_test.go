//go:build long && linux

// The single file under examples/dial-out, over the kernel's own TCP: make check-slow-links, which needs root.
// These wait for minutes, and hardly use the processor.

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/slowlink"
	"slimhub/internal/wire"
)

const (
	kernelRouter = "tls/192.0.2.2:7447"
	asConsumer   = " --zenoh-config /etc/slimhub/consumer.json5 --connect " + kernelRouter
	checkEdge    = "slimhub status --check --hub edge-1 --timeout 5s" + asConsumer
)

// A kernelSite is edge-1 at one end of a link, and its router at the other.
type kernelSite struct {
	*manualShell
	*slowlink.Link
	edge *hubproc.Process
}

// behindEachRouter runs test behind the single file, and behind zenohd.
func behindEachRouter(t *testing.T, shape slowlink.Shape, edgeFlags string, test func(*testing.T, *kernelSite)) {
	t.Parallel()
	const serve = "slimhub serve --capacity=64MiB --min-free=0 "
	for name, router := range map[string]string{
		"slimhub": serve + "--hub-id=router --data-dir=router --zenoh-config /etc/slimhub/router.json5",
		"zenohd":  zenohd(t) + " --config /etc/slimhub/router.json5",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			link, err := slowlink.New(shape)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = link.Close() })
			s := &kernelSite{manualShell: newEdgeShell(t, kernelRouter), Link: link}
			s.start(on(s.BackEnd, router))
			s.edge = s.start(on(s.Node, serve+"--hub-id=edge-1 --data-dir=edge -c /etc/slimhub/hub.toml "+edgeFlags))
			hubproc.Eventually(t, "the uplink", func() bool { return strings.Contains(s.edge.Log(), "uplink is up") })
			hubproc.Eventually(t, "the router to know the hub", func() bool { return s.try(on(s.BackEnd, checkEdge)).status == 0 })
			test(t, s)
		})
	}
}

func on(host *slowlink.Host, line string) string { return strings.Join(host.Command(line).Args, " ") }

// files makes count new files, and returns a pattern for them.
func (s *kernelSite) files(count, bytes int) string {
	s.run(fmt.Sprintf("rm -f new*; for i in $(seq %d); do head -c %d /dev/urandom >new$i; done", count, bytes))
	return "new*"
}

// awaitInbox returns how long it took for the consumer to have count chunks.
func (s *kernelSite) awaitInbox(count int, patience time.Duration) time.Duration {
	s.t.Helper()
	began := time.Now()
	for ; time.Since(began) < patience; time.Sleep(50 * time.Millisecond) {
		if entries, _ := os.ReadDir(s.dir + "/inbox"); len(entries) >= count && !strings.HasPrefix(entries[0].Name(), ".") {
			return time.Since(began)
		}
	}
	s.t.Fatalf("%d chunks have not come in %v", count, patience)
	return 0
}

func (s *kernelSite) edgeStatus() (status wire.Status) {
	printed := s.run(on(s.Node, "slimhub status --json --hub edge-1"))
	if err := json.Unmarshal([]byte(strings.Trim(printed, "[] \n")), &status); err != nil {
		s.t.Fatal(err, printed)
	}
	return status
}

func (s *kernelSite) wantOnce(before slowlink.Traffic, bytes int) {
	cost := float64(s.Traffic().PayloadBytes-before.PayloadBytes) / float64(bytes)
	s.t.Logf("%.3f bytes on the link for each", cost)
	if cost > 1.05 || strings.Count(s.edge.Log(), "uplink is up") != 1 {
		s.t.Error("that is too many, or the link did not stay up")
	}
}

func TestKernelStatusPassesABacklog(t *testing.T) {
	behindEachRouter(t, slowlink.Shape{BitsPerSecond: 64e3, RoundTrip: 600 * time.Millisecond}, "", func(t *testing.T, s *kernelSite) {
		s.run(on(s.Node, "slimhub send "+s.files(1, 1<<20)))
		before := s.Traffic()
		s.start(on(s.BackEnd, "slimhub recv inbox --shared"+asConsumer))
		for range 5 {
			time.Sleep(15 * time.Second)
			began := time.Now()
			s.run(on(s.BackEnd, checkEdge))
			t.Logf("the status took %v", time.Since(began))
		}
		s.awaitInbox(1, 2*time.Minute)
		s.wantOnce(before, 1<<20)
	})
}

func TestKernelLargeChunksReachASlowNode(t *testing.T) {
	behindEachRouter(t, slowlink.Shape{BitsPerSecond: 192e3, RoundTrip: 600 * time.Millisecond}, "", func(t *testing.T, s *kernelSite) {
		before := s.Traffic()
		send := s.start(on(s.BackEnd, "slimhub send --hub edge-1 --zenoh-config /etc/slimhub/sender.json5 --connect "+kernelRouter+" "+s.files(3, 1<<20)))
		for began := time.Now(); !send.Exited() && time.Since(began) < 5*time.Minute; {
			time.Sleep(time.Second)
		}
		if send.Wait() != 0 {
			t.Error("the send failed")
		}
		s.wantOnce(before, 3<<20)
	})
}

func TestKernelAnIdleLinkIsCheapAndComesBackFromTheDark(t *testing.T) {
	behindEachRouter(t, slowlink.Shape{BitsPerSecond: 2e6, RoundTrip: 80 * time.Millisecond}, "", func(t *testing.T, s *kernelSite) {
		const metered = 2 * time.Minute
		s.start(on(s.BackEnd, "slimhub recv inbox --shared"+asConsumer))
		time.Sleep(15 * time.Second)
		before := s.Traffic()
		time.Sleep(metered)
		crossed := s.Traffic().IPBytes
		daily := (crossed - before.IPBytes) * int64(24*time.Hour/metered)
		status := s.edgeStatus()
		billed := int64(status.UplinkInBytesTotal + status.UplinkOutBytesTotal)
		t.Logf("%d IP bytes a day; %d have crossed, and %d are on the bill", daily, crossed, billed)
		if daily > 1_500_000 || billed < crossed*9/10 || billed > crossed*11/10 {
			t.Error("that is too many, or the bill is wrong")
		}
		for i, resets := range []bool{true, false} {
			s.Drop(2*time.Second, resets)
			s.run(on(s.Node, "slimhub send --hub edge-1 "+s.files(1, 1000)))
			took := s.awaitInbox(i+1, time.Minute) - 2*time.Second
			if t.Logf("resets %v: the chunk came %v after the link", resets, took); took > 5*time.Second {
				t.Error("that is too late")
			}
			time.Sleep(10 * time.Second)
		}
	})
}

func TestKernelTheUplinkKeepsToItsRate(t *testing.T) {
	const rate = 50 << 10
	behindEachRouter(t, slowlink.Shape{BitsPerSecond: 2e6, RoundTrip: 80 * time.Millisecond}, "--uplink-rate=50KiB", func(t *testing.T, s *kernelSite) {
		s.run(on(s.Node, "slimhub send "+s.files(40, 64<<10)))
		s.start(on(s.BackEnd, "slimhub recv inbox"+asConsumer))
		s.awaitInbox(4, time.Minute)
		began, before := time.Now(), s.edgeStatus()
		s.awaitInbox(40, 2*time.Minute)
		got := float64(s.edgeStatus().UplinkOutBytesTotal-before.UplinkOutBytesTotal) / time.Since(began).Seconds()
		if t.Logf("%.0f bytes a second", got); got < rate*0.9 || got > rate*1.03 {
			t.Errorf("want %d", rate)
		}
	})
}

func TestKernelFortySlowSendersMoveAtOnce(t *testing.T) {
	t.Parallel()
	const senders = 40
	h, chunks := hubproc.Start(t, "a", "--capacity=256MiB"), hubproc.Chunks{MinBytes: 1 << 20}
	var sending sync.WaitGroup
	began := time.Now()
	for i := range senders {
		link := newSlowLink(t, h, 320_000, 20*time.Millisecond)
		sending.Go(func() {
			networkStore(t, client.Options{Connect: []string{link.endpoint}}, chunks, i, i+1)
			if link.up.Load() > 1<<20*105/100 {
				t.Errorf("%d bytes crossed", link.up.Load())
			}
		})
	}
	highest := h.WatchMemory()
	sending.Wait()
	took, peak := time.Since(began), highest()
	if t.Logf("%v, with %.1f MB of anonymous memory, and %.1f in all", took, peak.AnonymousMB, peak.PeakMB); took > 30*time.Second || peak.AnonymousMB > 64 {
		t.Error("that is too long, or too much")
	}
}
