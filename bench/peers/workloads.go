// The workloads: what is measured, and on which peers unless the flags choose.

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	memory        = " memory"
	fleetPrefix   = "fleet"
)

type workload struct {
	name          string
	chunkBytes    int
	capacityBytes int64
	manySenders   bool
	peers         []string
	measure       func(context.Context, cell) error
}

var (
	ingesting = []string{slimhub, slimhubPlain, slimhubFull, jsSync, jsSyncBatch, jsDefault, jsDefaultBatch}
	crowded   = []string{slimhub, slimhubFull, jsDefault, jsDefaultBatch}
	// A replay reads what was stored before, so how that was sent does not matter.
	replaying = []string{slimhub, slimhubShared, slimhubFull, slimhubFullShared, jsDefault}
	relaying  = append(slices.Clone(replaying), jsDefaultBatch)
)

var fixedWorkloads = []workload{
	{"ingest-1k", 1 << 10, ringBytes, false, ingesting, ingest(1)},
	{"ingest-8k", 8 << 10, ringBytes, false, ingesting, ingest(1)},
	{"ingest-64k", 64 << 10, ringBytes, false, ingesting, ingest(1)},
	{"senders-16", 8 << 10, ringBytes, true, crowded, ingest(16)},
	{"senders-128", 8 << 10, ringBytes, true, crowded, ingest(128)},
	{"consumer-8k", 8 << 10, ringBytes, false, relaying, relay},
	{"consumer-64k", 64 << 10, ringBytes, false, relaying, relay},
	{"replay-8k", 8 << 10, ringBytes, false, replaying, replayCold},
	{"replay-64k", 64 << 10, ringBytes, false, replaying, replayCold},
	{"evicting", 8 << 10, smallRing, false, []string{slimhub, slimhubUnpaced, jsDefault}, evicting},
	{latency, 8 << 10, ringBytes, false, []string{slimhub, slimhubFull, jsSync, jsDefault, bareSync}, oneInFlight},
}

// workloads adds a fleet of each size that the flags ask for.
func workloads() []workload {
	all := slices.Clone(fixedWorkloads)
	for _, size := range *fleetSizes {
		all = append(all, workload{fleetName(size), 1 << 10, ringBytes, true, []string{slimhub, jsDefault}, fleet(size)})
	}
	return all
}

func fleetName(size int) string { return fmt.Sprintf("%s-%d", fleetPrefix, size) }

// kind is the name by which --workloads chooses it.
func (w workload) kind() string {
	if strings.HasPrefix(w.name, fleetPrefix) {
		return fleetPrefix
	}
	return w.name
}

func ingest(senders int) func(context.Context, cell) error {
	return func(ctx context.Context, c cell) error {
		return c.recordMemory(func() error { return c.recordSpeed(rig.Ingest(ctx, c, c.load, senders, false)) })
	}
}

func relay(ctx context.Context, c cell) error {
	return c.recordMemory(func() error { return c.recordSpeed(rig.Relay(ctx, c, c.load)) })
}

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

func (c cell) recordMemory(work func() error) error {
	peak, err := c.PeakMemory(work)
	c.record(memory, float64(peak.OwnBytes)/1e6)
	return err
}
