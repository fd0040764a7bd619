// The comparison is only as good as its set-up and its arithmetic. `make test-bench-peers` builds the servers.

package main

import (
	"context"
	"encoding/xml"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"slimhub/bench/internal/rig"
)

func TestEveryStoreIgnoresARepeatedIDAndDeliversTheRest(t *testing.T) {
	for _, p := range peers {
		if p.name == bareSync {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			server, err := p.prepare(place{"../../bin/static/" + runtime.GOARCH + "/slimhub", "../../.deps/bench", t.TempDir(), smallRing})
			must(t, err)
			must(t, server.Start(ctx))
			defer server.Kill()
			sender, err := server.Connect(ctx, rig.Link{ChunkBytes: 100, InFlight: 8})
			must(t, err)
			defer func() { must(t, sender.Close()) }()

			// 21 leaves a batch open for Flush to commit.
			_, err = rig.Drive(ctx, rig.Load{ChunkBytes: 100, Chunks: 21}, sender)
			must(t, err)
			id, payload := rig.NewChunks(100).Next()
			for range 2 {
				must(t, sender.Send(ctx, id, payload))
				_ = sender.Flush(ctx) // some peers report the repeat; the count below is what matters
			}
			if stored, err := server.Stored(ctx); stored != 22 {
				t.Fatalf("stored %d chunks, want 22: %v", stored, err)
			}
			if got, err := rig.Replay(ctx, server, 22); got.Bytes != 2200 {
				t.Fatalf("delivered %+v, want 2200 bytes: %v", got, err)
			}
		})
	}
}

func TestTargetsAreRatiosOfMediansAndLeaveOutWhatWasNotMeasured(t *testing.T) {
	results := &rig.Results{Samples: map[string]map[string][]float64{
		"ingest-8k": {slimhub: {900, 300, 10}, slimhubFull: {600}, jsDefault: {100}, jsDefaultBatch: {500}},
		"replay-8k": {slimhub: {300}, jsDefault: {200}},
		latency:     {slimhub: {0.75}, jsSync: {0.5}},
	}}
	want := `
| Target | Measured | Goal | Verdict |
|---|---|---|---|
| Ingest at 8 KiB | 0.6× | at least 1.25× | **missed** |
| Cold replay, 8 KiB | 1.5× | at least 1.25× | met |
| Full edition, ingest at 8 KiB | 1.2× | at least 1× | met |
| One chunk in flight, p50, against JetStream syncing always | 1.5× | at most 1× | **missed** |
`
	if got := targets(results).String(); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}

	path := filepath.Join(t.TempDir(), "plot.svg")
	must(t, plot(path, results))
	svg, err := os.ReadFile(path)
	must(t, err)
	must(t, xml.Unmarshal(svg, new(struct{})))
	if !strings.Contains(string(svg), `<rect width="210"`) {
		t.Errorf("no bar that is 300/600 of the longest, 420:\n%s", svg)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
