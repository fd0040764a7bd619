// Full measures a hub whose ring and acknowledged set are full: ingest, restart, replay and memory.
// `make bench-full` builds and starts it.
package main

import (
	"context"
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
	size := pflag.String("size", "10GiB", "capacity of the ring")
	baseSize := pflag.String("base-size", "1GiB", "capacity of the smaller ring that ingest is compared with")
	chosen := pflag.StringSlice("measures", names, "measures to take")

	rig.Main(4*time.Second, func(ctx context.Context, run *rig.Run) {
		rig.CheckNames("measures", *chosen, names)
		t := trial{large: newRing(run, *size), small: newRing(run, *baseSize), run: run}
		defer func() { run.Publish("full.md", t.targets()) }() // what was measured before a failure is still worth keeping

		// A trial that is slower than this, filling and all, is stuck.
		const slowestBytesPerSecond = 10e6
		patience := 2*time.Minute + 2*run.Duration + time.Duration(float64(t.large.capacityBytes)/slowestBytesPerSecond)*time.Second
		for t.round = range run.Rounds {
			for _, m := range measures {
				if t.measure = m.name; slices.Contains(*chosen, m.name) {
					ctx, cancel := context.WithTimeout(ctx, patience)
					m.take(t, ctx)
					cancel()
				}
			}
		}
	})
}

func (t trial) targets() string {
	r, large := t.run.Results, t.large.name
	read := r.Median("restart", large, coldRead)
	return rig.Targets(
		rig.AtLeast(fmt.Sprintf("Ingest, %s against %s", large, t.small.name), r.Median("ingest", large, sent)/r.Median("ingest", t.small.name, sent), 0.9, "×"),
		rig.AtMost("Restart after SIGTERM against reading the ring", r.Median("restart", large, afterStop)/read, 0.1, "×"),
		rig.AtMost("Restart after SIGKILL against reading the ring", r.Median("restart", large, afterKill)/read, 0.1, "×"),
		rig.AtMost("Highest `VmRSS` less the mapped segments, sender and consumer", r.Highest("memory", large, lessRing), 30, " MB"),
		rig.AtMost("Highest anonymous memory, flood of 16-byte chunks", r.Highest("flood-16b", large, ownMemory), 48, " MB"),
		rig.AtMost("Highest anonymous memory, flood of 1 MiB chunks", r.Highest("flood-1m", large, ownMemory), 48, " MB"),
		rig.AtMost("Highest `VmRSS` while the whole ring is replayed", r.Highest("replay", large, resident), 64, " MB"),
	)
}
