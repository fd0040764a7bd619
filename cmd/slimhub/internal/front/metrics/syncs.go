// The histograms of the committer's syncs.

package metrics

import (
	"io"
	"slices"
	"sync"
	"time"

	"slimhub/internal/figures"
)

// Syncs records how long syncs take and how much each one covers. Its zero value is ready for use.
type Syncs struct {
	mu     sync.Mutex // mu is never held while writing to a scraper, since the committer takes it.
	counts [len(histograms)]histogramCounts
}

const bucketCount = 12

var histograms = [...]struct {
	name, help string
	bounds     [bucketCount]float64
}{
	{"sync_duration_seconds", "Time taken by each commit's sync.",
		[...]float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5}},
	{"batch_chunks", "Chunks covered by each sync.",
		[...]float64{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096}},
	{"batch_bytes", "Bytes covered by each sync.",
		[...]float64{1 << 10, 4 << 10, 16 << 10, 32 << 10, 64 << 10, 128 << 10, 256 << 10, 512 << 10, 1 << 20, 2 << 20, 4 << 20, 16 << 20}},
}

type histogramCounts struct {
	buckets [bucketCount + 1]uint64 // buckets are not cumulative. The last counts what is beyond every bound.
	sum     float64
}

// Observe records one sync, and allocates nothing. It fits hub.Options.OnSync.
func (s *Syncs) Observe(took time.Duration, chunks, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, value := range [len(histograms)]float64{took.Seconds(), float64(chunks), float64(bytes)} {
		bucket, _ := slices.BinarySearch(histograms[i].bounds[:], value)
		s.counts[i].buckets[bucket]++
		s.counts[i].sum += value
	}
}

func (s *Syncs) write(w io.Writer) {
	s.mu.Lock()
	counts := s.counts
	s.mu.Unlock()
	for i, h := range histograms {
		name := figures.Prefix + h.name
		figures.WriteHeaderOf(w, "histogram", name, h.help)
		var total uint64
		for bucket, n := range counts[i].buckets {
			total += n
			bound := "+Inf"
			if bucket < bucketCount {
				bound = figures.Number(h.bounds[bucket])
			}
			figures.WriteSample(w, name+"_bucket", float64(total), figures.Label("le", bound))
		}
		figures.WriteSample(w, name+"_sum", counts[i].sum)
		figures.WriteSample(w, name+"_count", float64(total))
	}
}
