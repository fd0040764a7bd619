// The fleet workload: many senders, each with its own connection and one small chunk at a time.

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"slimhub/bench/internal/rig"
)

var (
	fleetSizes    = pflag.IntSlice("fleet", []int{1200, 2000}, "numbers of senders in the fleet workload")
	fleetInterval = pflag.Duration("fleet-interval", time.Second, "time between two chunks of one sender in the fleet workload")
)

// The fleet's measures, after its name. The name alone is the median time to an ACK.
const (
	fleetRate     = " chunks/s"
	fleetRepeats  = " repeats"
	fleetRestart  = " restart"
	fleetRecovery = " recovered"

	// A fleet is timed for this many times --duration.
	fleetDurations = 5
	// calmFleet is how many go on sending once the load is taken off.
	calmFleet = 500

	sendersPerProcessor = 500
)

func fleet(size int) func(context.Context, cell) error {
	return func(ctx context.Context, c cell) (err error) {
		// Go scans all of a processor's timers when one has moved. With thousands of senders in this one
		// process that would give out before the server does, so they are spread over more.
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), size/sendersPerProcessor))
		senders, err := rig.Open(ctx, c, size, rig.Link{ChunkBytes: c.load.ChunkBytes, InFlight: 1})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, senders.Close()) }()
		var tripsMs []float64
		began := time.Now()
		peak, err := c.PeakMemory(func() (err error) {
			tripsMs, err = c.trickle(ctx, senders, fleetDurations*c.load.Duration)
			return err
		})
		if err != nil {
			return err
		}
		c.record("", rig.Quantile(tripsMs, 0.5))
		c.record(p99, rig.Quantile(tripsMs, 0.99))
		c.record(fleetRate, float64(len(tripsMs))/time.Since(began).Seconds())
		c.record(memory, float64(peak.PeakResidentBytes)/1e6)
		if hub, ok := c.Server.(*rig.Hub); ok {
			return c.fleetAfterwards(ctx, hub, senders)
		}
		return nil
	}
}

// fleetAfterwards measures what only a hub is asked for: repeats, a calm after the load, and a restart.
func (c cell) fleetAfterwards(ctx context.Context, hub *rig.Hub, senders rig.Senders) error {
	status, err := hub.Status(ctx)
	if err != nil {
		return err
	}
	c.record(fleetRepeats, float64(status.DuplicateTotal))
	tripsMs, err := c.trickle(ctx, senders[:min(calmFleet, len(senders))], *fleetInterval)
	if err != nil {
		return err
	}
	c.record(fleetRecovery, rig.Quantile(tripsMs, 0.5))

	c.Kill()
	began := time.Now()
	if err := c.Start(ctx); err != nil {
		return err
	}
	_, err = c.trickle(ctx, senders, *fleetInterval) // one chunk each
	c.record(fleetRestart, time.Since(began).Seconds())
	return err
}

// trickle has each sender send a chunk in every interval, at a moment of its own, and returns the
// milliseconds to each ACK. They count from when a chunk was due, so a hub that is behind cannot hide it.
func (c cell) trickle(ctx context.Context, senders rig.Senders, duration time.Duration) (tripsMs []float64, err error) {
	var mu sync.Mutex
	var sending sync.WaitGroup
	rig.NewChunks(1) // makes the payloads before the clock starts
	began := time.Now()
	for _, sender := range senders {
		sending.Go(func() {
			chunks := rig.NewChunks(c.load.ChunkBytes)
			for due := began.Add(rand.N(*fleetInterval)); due.Sub(began) < duration; due = due.Add(*fleetInterval) {
				time.Sleep(time.Until(due))
				id, payload := chunks.Next()
				failure := sender.Send(ctx, id, payload)
				if failure == nil {
					failure = sender.Flush(ctx)
				}
				took := time.Since(due)
				mu.Lock()
				tripsMs = append(tripsMs, took.Seconds()*1e3)
				if err == nil {
					err = failure
				}
				mu.Unlock()
			}
		})
	}
	sending.Wait()
	return tripsMs, err
}
