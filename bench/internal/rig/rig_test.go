// A wrong figure looks like a right one, so the counting is tested.

package rig

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"
)

func TestQuantile(t *testing.T) {
	for q, want := range map[float64]float64{0: 1, 0.5: 3, 0.75: 5.5, 1: 10} {
		if got := Quantile([]float64{10, 1, 4, 2}, q); got != want {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
	if got := Quantile(nil, 0.5); !math.IsNaN(got) {
		t.Errorf("the median of nothing is %v", got)
	}
}

func TestDriveCountsWhatTheStoreHolds(t *testing.T) {
	store := openSmallStore(t)
	sent := Drive(t.Context(), Load{ChunkBytes: 1000, Chunks: 300}, store)
	status := store.Hub.Status()
	if sent.Bytes != 300_000 || status.PendingChunks != 300 {
		t.Errorf("sent %+v, and %d are pending", sent, status.PendingChunks)
	}
}

func TestARefusalFailsTheLoad(t *testing.T) {
	err := Try(func() { Drive(t.Context(), Load{ChunkBytes: 2 << 20, Chunks: 1}, openSmallStore(t)) })
	if err == nil || !strings.Contains(err.Error(), "too-large") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestFlushWaitsForTheLastChunk(t *testing.T) {
	window := NewWindow(2)
	if err := window.Enter(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := window.Flush(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with a chunk in flight, Flush returned %v", err)
	}
}

func TestAServerThatExitsIsReportedWithItsLog(t *testing.T) {
	process := Process{Addr: FreeAddr(), Command: []string{"sh", "-c", "echo no disk; exit 3"}}
	err := Try(func() { process.Serve(t.Context(), func() {}) })
	if err == nil || !strings.Contains(err.Error(), "exit status 3\nthe server's log ends:\nno disk") {
		t.Errorf("got %v", err)
	}
}

func openSmallStore(t *testing.T) *Store {
	store := OpenStore(t.TempDir(), 64<<20, 16)
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	return store
}

func TestProgramBytesLeaveOutTheRingAndAnonymousPages(t *testing.T) {
	smaps := `00400000-00800000 r-xp 00000000 fe:00 12 /bin/slimhub
Rss:                3000 kB
Anonymous:           100 kB
VmFlags: rd ex
7f0000000000-7f0000200000 r--s 00000000 fe:00 13 /ring/segment-00001.slim
Rss:                2048 kB
Anonymous:             0 kB
c000000000-c000400000 rw-p 00000000 00:00 0
Rss:                4096 kB
Anonymous:          4096 kB
`
	if got := programBytes(smaps); got != 2900<<10 {
		t.Errorf("got %d", got)
	}
}

func TestTablesGiveEachFigureItsMedianAndRange(t *testing.T) {
	results := Results{{"load", "a", "MB/s", 1}, {"load", "b", "MB/s", 5}, {"load", "b", "MB", 7}, {"load", "a", "MB/s", 3}, {"idle", "a", "MB", 2}}
	want := `
| load | MB/s | MB |
|---|---|---|
| a | 2 (1–3) |  |
| b | 5 | 7 |

| idle | MB |
|---|---|
| a | 2 |
`
	if got := results.Tables(); got != want {
		t.Errorf("got %s", got)
	}
}
