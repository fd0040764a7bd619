package hub_test

import (
	"strings"
	"testing"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
)

const fillsByCount = "a lower --smallest-chunk"

// fill puts chunks until one is refused, and returns how many were ACKed.
func fill(r *simhub.Rig, chunkBytes int) (acked int) {
	payload := make([]byte, chunkBytes)
	for n := 0; acked == n; {
		var answers simhub.Receipts
		for range min(4000, 1<<20/chunkBytes) {
			r.Put(simhub.ID(n), payload, &answers)
			n++
		}
		r.Must(r.Commit())
		for _, answer := range answers {
			if answer.Refusal == "" {
				acked++
			}
		}
	}
	return acked
}

func TestARingMadeForSmallChunksHoldsThemDensely(t *testing.T) {
	for _, c := range []struct {
		smallest    int64
		least, most int
		warnings    int
	}{{0, 14_337, 14_337, 1}, {256, 140_000, 64 << 20 / 356, 0}} {
		r := simhub.InDir(t, t.TempDir())
		o := &r.Options
		o.CapacityBytes, o.SegmentBytes, o.MaxChunkBytes, o.SmallestChunkBytes, o.OnFull = 64<<20, 0, 1<<20, c.smallest, hub.Reject
		planned, _, err := o.Plan()
		r.Must(err)
		acked := fill(r.Open(), 256)
		if acked < c.least || acked > c.most || acked > int(planned) || acked < int(planned)*99/100 {
			t.Errorf("%+v: %d chunks were ACKed, and %d planned", c, acked, planned)
		}
		if got := strings.Count(r.Logs.String(), fillsByCount); got != c.warnings {
			t.Errorf("%+v: %d warnings:\n%s", c, got, &r.Logs)
		}
		r.Stop()
		o.SmallestChunkBytes = 0
		if got := r.Open().Status().PendingChunks; got != int64(acked) {
			t.Errorf("%+v: %d of %d chunks are pending after a restart", c, got, acked)
		}
	}
}

func TestARingThatFillsByBytesDoesNotBlameTheCount(t *testing.T) {
	for _, chunkBytes := range []int{2100, 8000} {
		r := simhub.InDir(t, t.TempDir())
		r.Options.CapacityBytes, r.Options.SegmentBytes, r.Options.OnFull = 4<<20, 128<<10, hub.Reject
		if fill(r.Open(), chunkBytes); strings.Contains(r.Logs.String(), fillsByCount) {
			t.Errorf("chunks of %d bytes:\n%s", chunkBytes, &r.Logs)
		}
	}
}
