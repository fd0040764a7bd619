// The measures. Each starts from a full ring, a cold cache and a new process.
// A full ring evicts, and a sender that paced itself at Warning would hide the hub, so none does.

package main

import (
	"context"
	"time"

	"slimhub/bench/internal/rig"
	"slimhub/hub"
)

// The figures that targets refer to, or that several measures have.
const (
	coldRead  = "reading every file, s"
	afterStop = "start to first ACK after SIGTERM, s"
	afterKill = "start to first ACK after SIGKILL, s"
	ownMemory = "peak anonymous MB"
	lessRing  = "peak `VmRSS` less the mapped segments, MB"
	resident  = "peak `VmRSS`, MB"
	sent      = "sent, MB/s"
	delivered = "delivered, MB/s"
)

const furtherSenders = 128

// trial is one measure in one round.
type trial struct {
	run          *rig.Run
	large, small *ring
	measure      string
	round        int
}

func (t trial) record(r *ring, figure string, value float64) {
	t.run.Add(rig.Sample{Workload: t.measure, Peer: r.name, Figure: figure, Value: value})
}

var measures = []struct {
	name string
	take func(trial, context.Context)
}{
	{"ingest", trial.ingest},
	{"restart", trial.restart},
	{"senders", trial.senders},
	{"replay", trial.replay},
	{"memory", underLoad(chunkBytes, rig.InFlight(chunkBytes))},
	// A flood has far more in flight than the hub can stage.
	{"flood-16b", underLoad(16, 1<<16)},
	{"flood-1m", underLoad(1<<20, 64)},
}

func (t trial) ingest(ctx context.Context) {
	rings := []*ring{t.large, t.small}
	for turn := range rings {
		r := rings[(turn+t.round)%len(rings)]
		r.serveFull(ctx, func(hub.Status) {
			t.record(r, sent, rig.Ingest(ctx, r, rig.Load{ChunkBytes: chunkBytes, Duration: t.run.Duration}, 1, true).MBPerSecond())
		})
	}
}

func (t trial) restart(ctx context.Context) {
	r := t.large
	startToFirstACK := func(figure string) {
		rig.EvictFromCache(r.dir)
		began := time.Now()
		r.Start(ctx)
		r.Status(ctx) // waiting here keeps the sender's own backoff out of the figure
		senders := rig.Open(ctx, r, 1, rig.SenderOptions{ChunkBytes: chunkBytes, InFlight: 1, Fastest: true})
		t.record(r, figure, time.Since(began).Seconds())
		senders.Close()
	}
	r.serveFull(ctx, func(filled hub.Status) {
		t.record(r, "pending chunks", float64(filled.PendingChunks))
		t.record(r, "usage, %", float64(filled.UsagePct))
		r.Stop(ctx)
		t.record(r, coldRead, rig.ReadCold(ctx, r.dir).Seconds())
		startToFirstACK(afterStop)
		r.Kill()
		startToFirstACK(afterKill)
	})
}

// senders compares one sender with many that share the same number in flight.
func (t trial) senders(ctx context.Context) {
	r := t.large
	load := rig.Load{ChunkBytes: chunkBytes, Duration: t.run.Duration / 2}
	r.serveFull(ctx, func(hub.Status) {
		one := r.PeakMemory(func() { rig.Ingest(ctx, r, load, 1, true) })
		before := r.Memory()
		senders := rig.Open(ctx, r, furtherSenders, rig.SenderOptions{ChunkBytes: chunkBytes, InFlight: rig.InFlight(chunkBytes) / furtherSenders, Fastest: true})
		t.record(r, "each further sender, connected, kB", (r.Memory().AnonymousMB-before.AnonymousMB)*1e3/furtherSenders)
		many := r.PeakMemory(func() { rig.DriveAndCheck(ctx, r, load, senders) })
		t.record(r, "each further sender, sending, kB", (many.AnonymousMB-one.AnonymousMB)*1e3/(furtherSenders-1))
		senders.Close()
	})
}

func (t trial) replay(ctx context.Context) {
	r := t.large
	r.serveFull(ctx, func(filled hub.Status) {
		r.Status(ctx)
		t.recordMemory(func() { t.record(r, delivered, rig.Replay(ctx, r, filled.PendingChunks).MBPerSecond()) })
	})
}

// underLoad watches memory while a sender and a consumer both go at full speed.
func underLoad(sizeBytes, inFlight int) func(trial, context.Context) {
	return func(t trial, ctx context.Context) {
		r := t.large
		r.serveFull(ctx, func(hub.Status) {
			senders := rig.Open(ctx, r, 1, rig.SenderOptions{ChunkBytes: sizeBytes, InFlight: inFlight, Fastest: true})
			t.recordMemory(func() {
				rig.WithConsumer(ctx, r, func(ctx context.Context, tally *rig.Tally) {
					t.record(r, sent, rig.DriveAndCheck(ctx, r, rig.Load{ChunkBytes: sizeBytes, Duration: t.run.Duration}, senders).MBPerSecond())
					t.record(r, delivered, tally.Await(ctx, 1).MBPerSecond())
				})
			})
			senders.Close()
		})
	}
}

// recordMemory records the peaks of the large ring's hub while work runs.
func (t trial) recordMemory(work func()) {
	peak := t.large.PeakMemory(work)
	t.record(t.large, ownMemory, peak.AnonymousMB)
	t.record(t.large, lessRing, peak.AnonymousMB+float64(t.large.ProgramBytes())/1e6)
	t.record(t.large, resident, peak.PeakMB)
}
