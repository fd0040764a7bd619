// NHSP's speed and memory, measured on the built programs. MB is a million bytes of chunks.
// `make bench-nhsp` runs them.

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

// startNHSPBenchHub has the default settings but for its capacity.
func startNHSPBenchHub(b *testing.B, flags ...string) *nhspHub {
	h := newNHSPHub(b, "bench")
	h.Flags = append(flags, "--capacity=2GiB", "--nhsp", h.address)
	h.Start()
	return h
}

func nhspWatchMemory(b *testing.B, name string, p *hubproc.Process) (report func()) {
	highest := p.WatchMemory()
	return func() { b.ReportMetric(highest().AnonymousMB, name+"-peak-MB") }
}

// BenchmarkNHSPBacklog reads 1 GiB in each way, from the hub that took it in over Zenoh.
func BenchmarkNHSPBacklog(b *testing.B) {
	const backlogBytes = 1 << 30
	for _, size := range []int{8 << 10, 1 << 20} {
		b.Run(fmt.Sprintf("%dKiB", size>>10), func(b *testing.B) {
			h, count := startNHSPBenchHub(b), backlogBytes/size
			h.send(hubproc.Chunks{Seed: 1, MinBytes: size}, 0, count)
			measure := func(name string, read func(*testing.B)) {
				b.Run(name, func(b *testing.B) {
					b.SetBytes(backlogBytes)
					defer nhspWatchMemory(b, "hub", h.Process)()
					for b.Loop() {
						read(b)
					}
				})
			}
			measure("events", func(b *testing.B) { nhspReadEvents(b, h, count) })
			measure("snapshot", func(b *testing.B) { nhspMust(b, h.do("GET", "/sync/snapshot", nil, io.Discard)) })
			measure("collector", func(b *testing.B) {
				c := newNHSPCollector(b, "--once", "--node", h.url())
				c.start()
				defer nhspWatchMemory(b, "collector", c.Process)()
				for !c.Exited() {
					time.Sleep(10 * time.Millisecond)
				}
				nodes, err := c.status()
				if c.Wait() != 0 || err != nil || nodes[0].Records != int64(count) {
					b.Fatalf("collected %+v, %v:\n%s", nodes, err, c.Log())
				}
			})
		})
	}
}

// nhspReadEvents pages through every event. It looks only for each seq, so as to time the hub and not a JSON parser.
func nhspReadEvents(b *testing.B, h *nhspHub, count int) {
	var page bytes.Buffer
	seen := 0
	for since, more := "0", true; more; {
		page.Reset()
		nhspMust(b, h.do("GET", "/sync/events?since="+since, nil, &page))
		more = false
		for event := range bytes.SplitSeq(page.Bytes(), []byte("{")) {
			if rest, ok := bytes.CutPrefix(event, []byte(`"seq":`)); ok {
				since, more, seen = string(rest[:bytes.IndexByte(rest, ',')]), true, seen+1
			}
		}
	}
	if seen != count {
		b.Fatalf("read %d of %d events", seen, count)
	}
}

// BenchmarkNHSPPosts stores 256 MiB by 64 POSTs at a time.
func BenchmarkNHSPPosts(b *testing.B) {
	const totalBytes, clients = 256 << 20, 64
	for _, size := range []int{8 << 10, 64 << 10, 1 << 20} {
		b.Run(fmt.Sprintf("%dKiB", size>>10), func(b *testing.B) {
			metrics := hubproc.FreeAddress(b)
			h, chunks := startNHSPBenchHub(b, "--http", metrics), hubproc.Chunks{Seed: 1, MinBytes: size}
			template, err := json.Marshal(nhspRecord{wire.FormatID(chunks.ID(0)), chunks.Payload(0)})
			nhspMust(b, err)
			var posted atomic.Int64
			b.SetBytes(totalBytes)
			defer nhspWatchMemory(b, "hub", h.Process)()
			for b.Loop() {
				var group errgroup.Group
				for range clients {
					group.Go(func() (err error) {
						for i := 0; i < totalBytes/size/clients && err == nil; i++ {
							body := bytes.Clone(template)
							wire.AppendID(body[:len(`{"id":"`)], chunks.ID(int(posted.Add(1))))
							err = h.do("POST", "/record", body, io.Discard)
						}
						return err
					})
				}
				nhspMust(b, group.Wait())
			}
			if stored := h.Status().StoredTotal; int64(stored) != posted.Load() {
				b.Fatalf("%d of %d were stored", stored, posted.Load())
			}
			b.ReportMetric(float64(posted.Load())/nhspSyncs(b, h, metrics), "chunks/sync")
		})
	}
}

func nhspSyncs(b *testing.B, h *nhspHub, metrics string) (syncs float64) {
	response, err := h.http.Get("http://" + metrics + "/metrics")
	nhspMust(b, err)
	defer func() { _ = response.Body.Close() }()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if _, err := fmt.Sscanf(lines.Text(), "slimhub_batch_chunks_count %g", &syncs); err == nil {
			return syncs
		}
	}
	b.Fatal("the hub's metrics count no syncs")
	return 0
}
