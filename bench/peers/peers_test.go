// The comparison is only as good as its set-up and its arithmetic. `make test-bench-peers` builds the servers.

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/xml"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"slimhub/bench/internal/rig"
)

func TestEveryStoreIgnoresARepeatedIDAndDeliversTheRest(t *testing.T) {
	for _, p := range peers {
		if p.prepare == nil {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			server := p.prepare(testPlace(t))
			defer server.Kill()
			server.Start(ctx)
			sender := server.Connect(ctx, rig.SenderOptions{ChunkBytes: 100, InFlight: 8})
			defer func() { must(t, sender.Close()) }()

			// 21 leaves a batch open for Flush to commit.
			rig.Drive(ctx, rig.Load{ChunkBytes: 100, Chunks: 21}, sender)
			id, payload := rig.NewChunks(100).Next()
			for range 2 {
				must(t, sender.Send(ctx, id, payload))
				_ = sender.Flush(ctx) // some peers report the repeat; the count below is what matters
			}
			if stored := server.Stored(ctx); stored != 22 {
				t.Fatalf("stored %d chunks, want 22", stored)
			}
			if got := rig.Replay(ctx, server, 22); got.Bytes != 2200 {
				t.Fatalf("delivered %+v, want 2200 bytes", got)
			}
		})
	}
}

func testPlace(t *testing.T) place {
	return place{slimhub: "../../bin/static/" + runtime.GOARCH + "/slimhub", tools: "../../.deps/bench", dir: t.TempDir()}
}

func TestUnderMutualTLSOnlyAClientWithACertificateGetsIn(t *testing.T) {
	for _, prepare := range []func(place) server{hubPeer(rig.Ways{}), jetStreamPeer(false, singly)} {
		ctx, at := t.Context(), testPlace(t)
		at.tls = issueCertificates(t.TempDir())
		server := prepare(at)
		server.Serve(ctx, func() {
			rig.Ingest(ctx, server, rig.Load{ChunkBytes: 100, Chunks: 10}, 1, false)
			conn := rig.Get(net.Dial("tcp", server.Addr))
			defer func() { _ = conn.Close() }()
			if _, isNATS := server.Server.(*jetStream); isNATS {
				rig.Get(bufio.NewReader(conn).ReadString('\n')) // it greets before TLS begins
			}
			_, err := tls.Client(conn, &tls.Config{InsecureSkipVerify: true}).Read(make([]byte, 1))
			if err == nil || !strings.Contains(err.Error(), "certificate required") {
				t.Errorf("%s answers a client that has no certificate with: %v", server.Command[0], err)
			}
		})
	}
}

func TestTargetsAreRatiosOfMediansAndLeaveOutWhatWasNotMeasured(t *testing.T) {
	results := slices.Concat(
		rounds("ingest-8k", slimhub, speed, 900, 300, 10), rounds("ingest-8k", slimhubFull, speed, 600),
		rounds("ingest-8k", jsDefault, speed, 100), rounds("ingest-8k", jsDefaultBatch, speed, 500),
		rounds("replay-8k", slimhub, speed, 300), rounds("replay-8k", jsDefault, speed, 200),
		rounds("ingest-64k", slimhub, speed, 450), rounds(diskLimit, bareBuffered, speed, 300), rounds(diskLimit, bareDirect, speed, 500),
		rounds("latency", slimhub, p99, 3), rounds("latency", bareSync, p99, 2),
		rounds("latency", slimhub, p50, 0.75), rounds("latency", jsSync, p50, 0.5),
	)
	want := `
| Target | Measured | Goal | Verdict |
|---|---|---|---|
| Ingest at 8 KiB | 0.6× | at least 1.5× | **missed** |
| or the same, as a share of the disk's limit | 90% | at least 85% | met |
| Cold replay, 8 KiB | 1.5× | at least 1.5× | met |
| Full edition, ingest at 8 KiB | 1.2× | at least 1× | met |
| One chunk in flight, p50, against JetStream syncing always | 1.5× | at most 1× | **missed** |
| One chunk in flight, p99, against a bare write and sync | 1.5× | at most 2× | met |
`
	if got := targets(results); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}

	path := filepath.Join(t.TempDir(), "plot.svg")
	plot(path, results)
	svg, err := os.ReadFile(path)
	must(t, err)
	must(t, xml.Unmarshal(svg, new(struct{})))
	if !strings.Contains(string(svg), `<rect width="210"`) {
		t.Errorf("no bar that is 300/600 of the longest, 420:\n%s", svg)
	}
}

func TestRatiosToAnotherCommitPairTheRounds(t *testing.T) {
	results := slices.Concat(
		rounds("ingest-8k", slimhub, speed, 100, 400, 90), rounds("ingest-8k", otherCommit(slimhub), speed, 50, 500, 100),
		rounds("ingest-8k", jsDefault, speed, 1, 2, 3),
	)
	if got := ratios(results); !strings.HasSuffix(got, "---|\n| ingest-8k | slimhub | MB/s | 0.9 (0.8–2) | 1 of 3 |\n") {
		t.Errorf("got %s", got)
	}
}

func rounds(workload, peer, figure string, values ...float64) (results rig.Results) {
	for _, value := range values {
		results = append(results, rig.Sample{Workload: workload, Peer: peer, Figure: figure, Value: value})
	}
	return results
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
