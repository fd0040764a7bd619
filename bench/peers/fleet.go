// The fleet workload: many senders, each with its own connection and one small chunk at a time.

package main

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"slimhub/bench/internal/rig"
)

var (
	fleetSizes    = pflag.IntSlice("fleet", []int{1200, 2000}, "numbers of senders in the fleet workload")
	fleetInterval = pflag.Duration("fleet-interval", time.Second, "time between two chunks of one sender in the fleet workload")
)

// The fleet's figures that targets refer to.
const (
	resident = "peak `VmRSS`, MB"
	repeats  = "repeats"
	restart  = "all ACKed after SIGKILL, s"
)

const (
	// fleetDurations is how many times --duration a fleet is timed for.
	fleetDurations = 5
	// calmFleet is how many go on sending once the load is taken off.
	calmFleet = 500

	sendersPerProcessor = 500
)

func fleet(size int) func(context.Context, cell) {
	return func(ctx context.Context, c cell) {
		// Go scans all of a processor's timers when one has moved. With thousands of senders in this one
		// process that would give out before the server does, so they are spread over more.
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), size/sendersPerProcessor))
		senders := rig.Open(ctx, c, size, rig.SenderOptions{ChunkBytes: c.load.ChunkBytes, InFlight: 1})
		peak := c.PeakMemory(func() {
			began := time.Now()
			tripsMs := c.trickle(ctx, senders, fleetDurations*c.load.Duration)
			c.record("chunks/s", float64(len(tripsMs))/time.Since(began).Seconds())
			c.recordTrips(tripsMs)
		})
		c.record(resident, peak.PeakMB)

		// Only a hub is asked for its repeats, a calm after the load, and a restart.
		if hub, ok := c.Server.(*rig.Hub); ok {
			c.record(repeats, float64(hub.Status(ctx).DuplicateTotal))
			c.record("p50 once only 500 send, ms", rig.Quantile(c.trickle(ctx, senders[:min(calmFleet, size)], *fleetInterval), 0.5))
			c.Kill()
			began := time.Now()
			c.Start(ctx)
			c.trickle(ctx, senders, *fleetInterval) // one chunk each
			c.record(restart, time.Since(began).Seconds())
		}
		senders.Close()
	}
}

// trickle has each sender send a chunk in every interval, at a moment of its own, and returns the
// milliseconds to each ACK. They count from when a chunk was due, so a hub that is behind cannot hide it.
func (c cell) trickle(ctx context.Context, senders rig.Senders, duration time.Duration) []float64 {
	tripsMs := make([][]float64, len(senders))
	var sending errgroup.Group
	began := time.Now()
	for i, sender := range senders {
		sending.Go(func() (err error) {
			chunks := rig.NewChunks(c.load.ChunkBytes)
			for due := began.Add(rand.N(*fleetInterval)); err == nil && due.Sub(began) < duration; due = due.Add(*fleetInterval) {
				time.Sleep(time.Until(due))
				err = chunks.RoundTrip(ctx, sender)
				tripsMs[i] = append(tripsMs[i], time.Since(due).Seconds()*1e3)
			}
			return err
		})
	}
	rig.Must(sending.Wait())
	return slices.Concat(tripsMs...)
}
