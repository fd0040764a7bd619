// The hub's speed and memory while many workers take at once:
//
//	go test -run '^$' -bench Takers -benchtime 1x ./e2e

package e2e

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func BenchmarkTakers(b *testing.B) {
	for _, chunkBytes := range []int{1 << 10, 8 << 10, 1 << 20} {
		b.Run(fmt.Sprint(chunkBytes>>10, "KiB"), func(b *testing.B) { benchmarkTakers(b, chunkBytes) })
	}
}

func benchmarkTakers(b *testing.B, chunkBytes int) {
	const workers, takesEach = 64, 4
	h := hubproc.Start(b, "hub-a", "--capacity=1GiB", "--ack-slots=1048576")
	count := min(512<<20/chunkBytes, 128<<10)
	sessions := make([]*zen.Session, workers)
	for i := range sessions {
		session, err := zen.Open(zen.Options{Mode: "client", Connect: []string{h.Endpoint}})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _ = session.Close() })
		sessions[i] = session
	}
	key, payload, chunks := wire.AppendBatchKey(nil, h.ID, wire.NewToken()), make([]byte, chunkBytes), hubproc.Chunks{}
	var batch []byte
	for n := range count {
		batch = wire.AppendBatchChunk(batch, chunks.ID(n), payload)
		if len(batch) >= 256<<10 || n == count-1 {
			if err := sessions[0].Put(key, batch, nil, zen.QoS{Block: true}); err != nil {
				b.Fatal(err)
			}
			batch = batch[:0]
		}
	}
	hubproc.Eventually(b, "the backlog", func() bool { return int(h.Status().StoredTotal) == count })

	start, highest := time.Now(), h.WatchMemory()
	var running sync.WaitGroup
	for i := range workers * takesEach {
		running.Go(func() { takeUntilEmpty(b, sessions[i%workers], h.ID) })
	}
	running.Wait()
	s := h.Status()
	b.ReportMetric(float64(s.DeliveredTotal)*float64(chunkBytes)/1e6/time.Since(start).Seconds(), "MB/s")
	b.ReportMetric(highest().AnonymousMB, "anonymous-MB")
	b.ReportMetric(float64(s.DeliveredTotal)/float64(count), "deliveries/chunk")
}

func takeUntilEmpty(b *testing.B, session *zen.Session, hub string) {
	for {
		var ids []byte
		err := session.Get(b.Context(), zen.Request{Key: wire.TakeKey(hub), Parameters: "limit=1024", Borrow: true}, func(r zen.Reply) {
			taken, err := wire.ParseTaken(r.Payload)
			if err != nil {
				b.Errorf("a take is answered %.40q", r.Payload)
			}
			for chunk := range taken.All() {
				ids = wire.AppendConfirmation(ids, chunk.ID)
			}
		})
		if err == nil && ids != nil {
			err = session.Put([]byte(wire.ConsumedKey(hub)), ids, nil, zen.QoS{Block: true})
		}
		if err != nil {
			b.Error(err)
		}
		if err != nil || ids == nil {
			return
		}
	}
}
