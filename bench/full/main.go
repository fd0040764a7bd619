// Full measures a hub whose ring and acknowledged set are full: ingest, restart, replay and memory.
// `make bench-full` builds and starts it.
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"slimhub/bench/internal/rig"
)

func main() {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	size, baseSize := rig.Size(10<<30), rig.Size(1<<30)
	pflag.Var(&size, "size", "capacity of the ring")
	pflag.Var(&baseSize, "base-size", "capacity of the smaller ring that ingest is compared with")
	keep := pflag.Bool("keep", false, "keep the filled rings in --dir, and reuse those that are there")
	chosen := pflag.StringSlice("measures", names, "measures to take")

	rig.Main(4*time.Second, func(ctx context.Context, run *rig.Run) error {
		if err := rig.CheckNames("measures", *chosen, names); err != nil {
			return err
		}
		parent := run.Scratch
		if *keep {
			parent = run.Dir
		}
		large, largeErr := newRing(run.Program, parent, size)
		small, smallErr := newRing(run.Program, parent, baseSize)
		if err := errors.Join(largeErr, smallErr); err != nil {
			return err
		}
		err := takeAll(ctx, run, *chosen, trial{large: large, small: small, duration: run.Duration})
		if len(run.Samples) == 0 {
			return err
		}
		// What was measured before a failure is still worth keeping.
		return errors.Join(err, run.Publish(run.Out, "full", report(run, size, baseSize)))
	})
}

func takeAll(ctx context.Context, run *rig.Run, chosen []string, t trial) error {
	// A trial that is slower than this, filling and all, is stuck.
	const slowestBytesPerSecond = 10e6
	patience := 2*time.Minute + 2*run.Duration + time.Duration(float64(t.large.capacity)/slowestBytesPerSecond)*time.Second
	for t.round = range run.Rounds {
		for _, m := range measures {
			if !slices.Contains(chosen, m.name) {
				continue
			}
			t.record = func(subject string, value float64) { run.Add(m.name, subject, value) }
			ctx, cancel := context.WithTimeout(ctx, patience)
			err := m.take(t, ctx)
			cancel()
			if err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
		}
	}
	return nil
}
