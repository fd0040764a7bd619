// The workloads: what is measured, and on which peers unless the flags choose.

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"slimhub/bench/internal/rig"
)

const (
	// ringBytes is large enough that no sender meets Warning: a load ends early rather than fill it.
	ringBytes     = 4 << 30
	smallRing     = 128 << 20
	laps          = 4
	backlogBytes  = 256 << 20
	latency, p99  = "latency", " p99"
	lapsCompleted = " laps"
)

type workload struct {
	name          string
	chunkBytes    int
	capacityBytes int64
	needsStore    bool
	peers         []string
	measure       func(context.Context, cell) error
}

// cell is one workload on one started server.
type cell struct {
	server
	dir    string
	load   rig.Load
	record func(suffix string, value float64)
}

var (
	everyServer = []string{slimhub, jsSync, jsSyncBatch, jsDefault, jsDefaultBatch, ceiling, ceilingZen}
	stores      = []string{slimhub, jsSync, jsDefault}
	// With many senders, or one chunk in flight, there is little to make a batch of.
	unbatched = []string{slimhub, jsSync, jsDefault, ceiling}
)

var workloads = []workload{
	{"ingest-1k", 1 << 10, ringBytes, false, everyServer, ingest(1)},
	{"ingest-8k", 8 << 10, ringBytes, false, everyServer, ingest(1)},
	{"ingest-64k", 64 << 10, ringBytes, false, everyServer, ingest(1)},
	{"senders-16", 8 << 10, ringBytes, false, unbatched, ingest(16)},
	{"senders-128", 8 << 10, ringBytes, false, unbatched, ingest(128)},
	{"consumer-8k", 8 << 10, ringBytes, true, append(stores, jsSyncBatch), relay},
	{"consumer-64k", 64 << 10, ringBytes, true, append(stores, jsSyncBatch), relay},
	{"replay-8k", 8 << 10, ringBytes, true, stores, replayCold},
	{"replay-64k", 64 << 10, ringBytes, true, stores, replayCold},
	{"evicting", 8 << 10, smallRing, true, append(stores, slimhubUnpaced), evicting},
	{latency, 8 << 10, ringBytes, false, append(unbatched, ceilingZen, bareSync), oneInFlight},
}

func ingest(senders int) func(context.Context, cell) error {
	return func(ctx context.Context, c cell) error {
		return c.recordSpeed(rig.Ingest(ctx, c, c.load, senders, false))
	}
}

func relay(ctx context.Context, c cell) error { return c.recordSpeed(rig.Relay(ctx, c, c.load)) }

func replayCold(ctx context.Context, c cell) error {
	backlog, err := c.fill(ctx, backlogBytes)
	if err != nil {
		return err
	}
	// The restart empties the server's own caches and maps. What it reads to start is then evicted too.
	if err := c.Stop(ctx); err != nil {
		return err
	}
	if err := rig.EvictFromCache(c.dir); err != nil {
		return err
	}
	if err := c.Start(ctx); err != nil {
		return err
	}
	if _, err := c.Stored(ctx); err != nil { // it is ready once it answers
		return err
	}
	if err := rig.EvictFromCache(c.dir); err != nil {
		return err
	}
	return c.recordSpeed(rig.Replay(ctx, c, backlog.Chunks))
}

// evicting starts from a full store. A slow peer is stopped before its last lap.
func evicting(ctx context.Context, c cell) error {
	if _, err := c.fill(ctx, smallRing); err != nil {
		return err
	}
	c.load.Chunks, c.load.Duration = laps*smallRing/int64(c.load.ChunkBytes), 2*c.load.Duration
	sent, err := rig.Ingest(ctx, c, c.load, 1, false)
	if err == nil {
		c.record(lapsCompleted, float64(sent.Bytes)/smallRing)
	}
	return c.recordSpeed(sent, err)
}

func oneInFlight(ctx context.Context, c cell) error {
	senders, err := rig.Open(ctx, c, 1, rig.Link{ChunkBytes: c.load.ChunkBytes, InFlight: 1})
	if err != nil {
		return err
	}
	return c.recordRoundTrips(ctx, senders[0])
}

func bareWriteAndSync(ctx context.Context, c cell) error {
	file, err := rig.CreateBareFile(c.dir, c.load.Chunks*int64(c.load.ChunkBytes))
	if err != nil {
		return err
	}
	return c.recordRoundTrips(ctx, file)
}

func (c cell) recordRoundTrips(ctx context.Context, sender rig.Sender) error {
	tripsMs, err := rig.RoundTrips(ctx, c.load, sender)
	if err == nil {
		c.record("", rig.Quantile(tripsMs, 0.5))
		c.record(p99, rig.Quantile(tripsMs, 0.99))
	}
	return errors.Join(err, sender.Close())
}

func (c cell) fill(ctx context.Context, bytes int64) (rig.Transfer, error) {
	filled, err := rig.Ingest(ctx, c, rig.Load{ChunkBytes: c.load.ChunkBytes, Chunks: bytes / int64(c.load.ChunkBytes)}, 1, true)
	if err != nil {
		return filled, fmt.Errorf("filling: %w", err)
	}
	return filled, nil
}

func (c cell) recordSpeed(transfer rig.Transfer, err error) error {
	if err == nil {
		c.record("", transfer.MBPerSecond())
	}
	return err
}

// patience is how long a cell may take beyond its loads before it counts as stuck.
const patience = 2 * time.Minute
