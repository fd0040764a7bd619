// Durable ingest: of the store alone, and of the built hub over loopback TCP.

package bench

import (
	"cmp"
	"fmt"
	"os"
	"testing"

	"slimhub/bench/internal/rig"
	"slimhub/internal/testing/hubproc"
)

// A run that outgrows the ring goes on at full speed, and includes the cost of eviction.
const capacityBytes = 4 << 30

func TestMain(m *testing.M) { hubproc.Main(m) }

func BenchmarkStore(b *testing.B) {
	atEachSize(b, func(b *testing.B, dir string, chunkBytes int) rig.Sender {
		store, err := rig.OpenStore(dir, capacityBytes, rig.InFlight(chunkBytes))
		must(b, err)
		b.ReportAllocs()
		return store
	})
}

func BenchmarkHub(b *testing.B) {
	atEachSize(b, func(b *testing.B, dir string, chunkBytes int) rig.Sender {
		hub, err := rig.NewHub(hubproc.Program(b), dir, capacityBytes)
		must(b, err)
		must(b, hub.Start(b.Context()))
		b.Cleanup(hub.Kill)
		senders, err := rig.Open(b.Context(), hub, 1, rig.Link{ChunkBytes: chunkBytes, InFlight: rig.InFlight(chunkBytes), Fastest: true})
		must(b, hub.Explain(err))
		return senders[0]
	})
}

// atEachSize counts to b.N itself, since b.Loop would stop the clock before the last ACKs.
func atEachSize(b *testing.B, open func(b *testing.B, dir string, chunkBytes int) rig.Sender) {
	for _, kib := range []int{1, 8, 64} {
		b.Run(fmt.Sprintf("%dKiB", kib), func(b *testing.B) {
			dir, err := rig.Scratch(cmp.Or(os.Getenv("BENCH_DIR"), "../.run/bench"))
			must(b, err)
			b.Cleanup(func() { must(b, rig.Discard(dir)) })
			sender := open(b, dir, kib<<10)
			b.Cleanup(func() { must(b, sender.Close()) })
			_, err = rig.Drive(b.Context(), rig.Load{ChunkBytes: kib << 10, Chunks: 1}, sender)
			must(b, err)

			b.SetBytes(int64(kib << 10))
			b.ResetTimer()
			_, err = rig.Drive(b.Context(), rig.Load{ChunkBytes: kib << 10, Chunks: int64(b.N)}, sender)
			b.StopTimer()
			must(b, err)
		})
	}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
