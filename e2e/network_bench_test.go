// What a troubled network costs a hub, in memory and in time. make bench-network runs these.

package e2e

import (
	"sync"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

// A chunk of 3.9 MiB is over the default --max-chunk, so it is refused.
func BenchmarkNetworkMemoryWith64LinksAtOnce(b *testing.B) {
	for name, bytes := range map[string]int{"1MiB": 1 << 20, "3.9MiB": 39 << 20 / 10} {
		b.Run(name, func(b *testing.B) {
			h := hubproc.Start(b, "hub-a", "--capacity=256MiB")
			var sessions []*zen.Session
			for range 64 {
				sessions = append(sessions, networkOpen(b, h.Endpoint))
			}
			idle, payload, sent := h.Memory().AllMB, hubproc.Chunks{MinBytes: bytes}.Payload(0), 0
			for b.Loop() {
				var senders sync.WaitGroup
				for _, session := range sessions {
					sent++
					key := []byte("slim/hub-a/in/" + probeID(sent))
					senders.Go(func() { _ = session.Put(key, payload, nil, zen.QoS{Block: true}) })
				}
				senders.Wait()
				h.WaitFor("every chunk to be answered", func(s client.HubStatus) bool { return int(s.StoredTotal+s.RejectedTotal) >= sent })
			}
			b.ReportMetric(idle, "idle-MB")
			b.ReportMetric(h.Memory().PeakMB, "peak-MB")
			b.ReportMetric(float64(h.Status().StoredTotal), "stored")
		})
	}
}

func BenchmarkNetworkMemoryWith16MiBChunks(b *testing.B) {
	h := hubproc.Start(b, "hub-a", "--capacity=1GiB", "--max-chunk=16MiB")
	o, sent := client.Options{Connect: []string{h.Endpoint}}, 0
	idle := h.Memory().AllMB
	for b.Loop() {
		networkStore(b, o, hubproc.Chunks{MinBytes: 16 << 20}, sent, sent+4)
		sent += 4
	}
	stored := h.Memory().PeakMB
	if err := client.Consume(b.Context(), client.ConsumerOptions{Options: o, UntilDrained: true}, func([]client.Chunk) error { return nil }); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(idle, "idle-MB")
	b.ReportMetric(stored, "peak-MB-storing")
	b.ReportMetric(h.Memory().PeakMB, "peak-MB-then-delivering")
}

func BenchmarkNetworkWaitAfterDeaths(b *testing.B) {
	for name, trial := range map[string]func(testing.TB) time.Duration{
		"ack_after_8_pullers":   networkACKAfterPullersDie,
		"delivery_after_pushed": func(tb testing.TB) time.Duration { return networkDeliveryAfterConsumerDies(tb, false) },
		"delivery_after_shared": func(tb testing.TB) time.Duration { return networkDeliveryAfterConsumerDies(tb, true) },
	} {
		b.Run(name, func(b *testing.B) {
			var worst time.Duration
			for b.Loop() {
				worst = max(worst, trial(b))
			}
			b.ReportMetric(worst.Seconds(), "worst-s")
		})
	}
}
