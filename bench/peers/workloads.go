// The workloads: what is measured, and on which peers.

package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"slimhub/bench/internal/rig"
)

const (
	// capacityBytes is large enough that no sender meets Warning: a load ends early rather than fill the ring.
	capacityBytes = 4 << 30
	backlogBytes  = 256 << 20
	fleetPrefix   = "fleet"
	diskLimit     = "disk-limit"
	mutualTLS     = "tls-8k"
)

// The figures that targets or the plot refer to.
const (
	speed     = "MB/s"
	ownMemory = "peak anonymous MB"
	p50       = "ACK p50, ms"
	p99       = "p99, ms"
	cost      = "processor s/GB"
)

type workload struct {
	name       string
	chunkBytes int
	peers      []string
	measure    func(context.Context, cell)
}

var (
	ingesting = []string{slimhub, slimhubPlain, slimhubFull, jsSync, jsSyncBatch, jsDefault, jsDefaultBatch}
	crowded   = []string{slimhub, slimhubFull, jsDefault, jsDefaultBatch}
	// replaying has one JetStream, since a replay reads what was stored before, however that was sent.
	replaying = []string{slimhub, slimhubShared, slimhubFull, slimhubFullShared, jsDefault}
	relaying  = append(slices.Clone(replaying), jsDefaultBatch)
)

var fixedWorkloads = []workload{
	{"ingest-1k", 1 << 10, ingesting, ingest(1)},
	{"ingest-8k", 8 << 10, ingesting, ingest(1)},
	{"ingest-64k", 64 << 10, ingesting, ingest(1)},
	{diskLimit, 64 << 10, slices.Sorted(maps.Keys(bareLoops)), nil},
	{mutualTLS, 8 << 10, crowded, ingest(1)},
	{"senders-16", 8 << 10, crowded, ingest(16)},
	{"senders-128", 8 << 10, crowded, ingest(128)},
	{"consumer-8k", 8 << 10, relaying, relay},
	{"consumer-64k", 64 << 10, relaying, relay},
	{"replay-8k", 8 << 10, replaying, replayCold},
	{"replay-64k", 64 << 10, replaying, replayCold},
	{"latency", 8 << 10, []string{slimhub, slimhubFull, jsSync, jsDefault, bareSync}, oneInFlight},
}

// workloads adds a fleet of each size that the flags ask for.
func workloads() []workload {
	all := slices.Clone(fixedWorkloads)
	for _, size := range *fleetSizes {
		all = append(all, workload{fmt.Sprintf("%s-%d", fleetPrefix, size), 1 << 10, []string{slimhub, jsDefault}, fleet(size)})
	}
	return all
}

func ingest(senders int) func(context.Context, cell) {
	return func(ctx context.Context, c cell) {
		c.recordSpeedAndMemory(func() rig.Transfer { return rig.Ingest(ctx, c, c.load, senders, false) })
	}
}

func relay(ctx context.Context, c cell) {
	c.recordSpeedAndMemory(func() rig.Transfer { return rig.Relay(ctx, c, c.load) })
}

func (c cell) recordSpeedAndMemory(work func() rig.Transfer) {
	peak := c.PeakMemory(func() { c.recordWork(work) })
	c.record(ownMemory, peak.AnonymousMB)
}

func (c cell) recordWork(work func() rig.Transfer) {
	before := c.ProcessorTime()
	moved := work()
	c.recordTransfer(moved, c.ProcessorTime()-before)
}

func (c cell) recordTransfer(moved rig.Transfer, processor time.Duration) {
	c.record(speed, moved.MBPerSecond())
	c.record(cost, processor.Seconds()/(float64(moved.Bytes)/1e9))
}

func replayCold(ctx context.Context, c cell) {
	backlog := rig.Ingest(ctx, c, rig.Load{ChunkBytes: c.load.ChunkBytes, Chunks: backlogBytes / int64(c.load.ChunkBytes)}, 1, true)
	// The restart empties the server's own caches and maps. What it reads to start is then evicted too.
	c.Stop(ctx)
	rig.EvictFromCache(c.dir)
	c.Start(ctx)
	c.Stored(ctx) // it is ready once it answers
	rig.EvictFromCache(c.dir)
	c.recordWork(func() rig.Transfer { return rig.Replay(ctx, c, backlog.Chunks) })
}

func oneInFlight(ctx context.Context, c cell) {
	c.roundTrips(ctx, rig.Open(ctx, c, 1, rig.SenderOptions{ChunkBytes: c.load.ChunkBytes, InFlight: 1})[0])
}

// roundTrips sends the load one chunk at a time, and records the times to the ACKs.
func (c cell) roundTrips(ctx context.Context, sender rig.Sender) {
	var tripsMs []float64
	chunks := rig.NewChunks(c.load.ChunkBytes)
	for end := time.Now().Add(c.load.Duration); time.Now().Before(end) && int64(len(tripsMs)) < c.load.Chunks; {
		began := time.Now()
		rig.Must(chunks.RoundTrip(ctx, sender))
		tripsMs = append(tripsMs, time.Since(began).Seconds()*1e3)
	}
	c.recordTrips(tripsMs)
	rig.Must(sender.Close())
}

func (c cell) recordTrips(tripsMs []float64) {
	c.record(p50, rig.Quantile(tripsMs, 0.5))
	c.record(p99, rig.Quantile(tripsMs, 0.99))
}
