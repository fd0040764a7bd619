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
		b.ReportAllocs()
		return rig.OpenStore(dir, capacityBytes, rig.InFlight(chunkBytes))
	})
}

func BenchmarkHub(b *testing.B) {
	atEachSize(b, func(b *testing.B, dir string, chunkBytes int) rig.Sender {
		hub := rig.NewHub(hubproc.Program(b), dir, capacityBytes)
		b.Cleanup(hub.Kill)
		hub.Start(b.Context())
		return rig.Open(b.Context(), hub, 1, rig.SenderOptions{ChunkBytes: chunkBytes, InFlight: rig.InFlight(chunkBytes), Fastest: true})[0]
	})
}

// atEachSize counts to b.N itself, since b.Loop would stop the clock before the last ACKs.
func atEachSize(b *testing.B, open func(b *testing.B, dir string, chunkBytes int) rig.Sender) {
	for _, kib := range []int{1, 8, 64} {
		b.Run(fmt.Sprintf("%dKiB", kib), func(b *testing.B) {
			dir := rig.Scratch(cmp.Or(os.Getenv("BENCH_DIR"), "../.run/bench"))
			b.Cleanup(func() { rig.Discard(dir) })
			sender := open(b, dir, kib<<10)
			b.Cleanup(rig.Senders{sender}.Close)
			rig.Drive(b.Context(), rig.Load{ChunkBytes: kib << 10, Chunks: 1}, sender)

			b.SetBytes(int64(kib << 10))
			b.ResetTimer()
			rig.Drive(b.Context(), rig.Load{ChunkBytes: kib << 10, Chunks: int64(b.N)}, sender)
			b.StopTimer()
		})
	}
}
