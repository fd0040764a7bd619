// Durable ingest: of the store alone, and of the built hub over loopback TCP.

package bench

import (
	"cmp"
	"fmt"
	"os"
	"testing"

	"github.com/docker/go-units"

	"slimhub/bench/internal/rig"
	"slimhub/hub"
	"slimhub/internal/testing/hubproc"
)

// A run that outgrows the ring goes on at full speed, and includes the cost of eviction.
const capacityBytes = 4 << 30

func TestMain(m *testing.M) { hubproc.Main(m) }

func BenchmarkStore(b *testing.B) {
	atEachSize(b, func(b *testing.B, dir string, chunkBytes int) rig.Sender {
		b.ReportAllocs()
		return rig.OpenStore(dir, capacityBytes, rig.InFlight(chunkBytes), func(o *hub.Options) { o.SmallestChunkBytes = smallestChunkFor(chunkBytes) })
	})
}

func BenchmarkHub(b *testing.B) {
	atEachSize(b, func(b *testing.B, dir string, chunkBytes int) rig.Sender {
		built := rig.NewHub(hubproc.Program(b), dir, capacityBytes)
		built.Command = append(built.Command, fmt.Sprint("--smallest-chunk=", smallestChunkFor(chunkBytes)))
		b.Cleanup(built.Kill)
		built.Start(b.Context())
		return rig.Open(b.Context(), built, 1, rig.SenderOptions{ChunkBytes: chunkBytes, InFlight: rig.InFlight(chunkBytes), Fastest: true})[0]
	})
}

// smallestChunkFor makes a ring for a sensor's chunks, and otherwise the default one.
func smallestChunkFor(chunkBytes int) int64 {
	if chunkBytes < 1<<10 {
		return int64(chunkBytes)
	}
	return 4 << 10
}

// atEachSize counts to b.N itself, since b.Loop would stop the clock before the last ACKs.
func atEachSize(b *testing.B, open func(b *testing.B, dir string, chunkBytes int) rig.Sender) {
	for _, chunkBytes := range []int{256, 1 << 10, 8 << 10, 64 << 10} {
		b.Run(units.BytesSize(float64(chunkBytes)), func(b *testing.B) {
			dir := rig.Scratch(cmp.Or(os.Getenv("BENCH_DIR"), "../.run/bench"))
			b.Cleanup(func() { rig.Discard(dir) })
			sender := open(b, dir, chunkBytes)
			b.Cleanup(rig.Senders{sender}.Close)
			rig.Drive(b.Context(), rig.Load{ChunkBytes: chunkBytes, Chunks: 1}, sender)

			b.SetBytes(int64(chunkBytes))
			b.ResetTimer()
			rig.Drive(b.Context(), rig.Load{ChunkBytes: chunkBytes, Chunks: int64(b.N)}, sender)
			b.StopTimer()
		})
	}
}
