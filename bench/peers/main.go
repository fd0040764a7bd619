// Peers compares slimhub with NATS JetStream, and with Zenoh ACKing with no disk, in one run.
// `make bench-peers` builds and starts everything.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"slimhub/bench/internal/rig"
)

var tools = pflag.String("tools", ".deps/bench", "folder that holds the nats-server and ceiling programs")

func main() {
	var workloadNames, peerNames []string
	for _, w := range workloads {
		workloadNames = append(workloadNames, w.name)
	}
	for _, p := range peers {
		peerNames = append(peerNames, p.name)
	}
	chosenWorkloads := pflag.StringSlice("workloads", workloadNames, "workloads to run")
	chosenPeers := pflag.StringSlice("peers", nil, "peers to run, in place of each workload's own: "+strings.Join(peerNames, ","))

	rig.Main(time.Second, func(ctx context.Context, run *rig.Run) error {
		if err := errors.Join(rig.CheckNames("workloads", *chosenWorkloads, workloadNames), rig.CheckNames("peers", *chosenPeers, peerNames)); err != nil {
			return err
		}
		err := measureAll(ctx, run, *chosenWorkloads, *chosenPeers)
		if len(run.Samples) == 0 {
			return cmp.Or(err, errors.New("none of those peers can run those workloads"))
		}
		// What was measured before a failure is still worth keeping.
		return errors.Join(err, run.Publish(run.Out, "peers", report(run)), plot(filepath.Join(run.Out, "peers.svg"), run.Results))
	})
}

// measureAll runs the peers of one workload back to back, in an order that turns with each round.
func measureAll(ctx context.Context, run *rig.Run, chosenWorkloads, chosenPeers []string) error {
	for round := range run.Rounds {
		for _, w := range workloads {
			if !slices.Contains(chosenWorkloads, w.name) {
				continue
			}
			entrants := w.entrants(chosenPeers)
			for i := range entrants {
				p := entrants[(i+round)%len(entrants)]
				if err := measure(ctx, run, w, p); err != nil {
					return fmt.Errorf("%s on %s: %w", w.name, p.name, err)
				}
			}
		}
	}
	return nil
}

func (w workload) entrants(chosen []string) []peer {
	if len(chosen) == 0 {
		chosen = w.peers
	}
	return slices.DeleteFunc(slices.Clone(peers), func(p peer) bool {
		return !slices.Contains(chosen, p.name) || w.needsStore && !p.stores || p.name == bareSync && w.name != latency
	})
}

// measure gives the workload a new process and an empty folder.
func measure(ctx context.Context, run *rig.Run, w workload, p peer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*run.Duration+patience)
	defer cancel()
	c := cell{
		dir:    filepath.Join(run.Scratch, p.name),
		load:   rig.Load{ChunkBytes: w.chunkBytes, Chunks: rig.ChunksBelowWarning(w.capacityBytes, w.chunkBytes), Duration: run.Duration},
		record: func(suffix string, value float64) { run.Add(w.name+suffix, p.name, value) },
	}
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rig.Discard(c.dir)) }()
	if p.name == bareSync {
		return bareWriteAndSync(ctx, c)
	}
	if c.server, err = p.prepare(place{run.Program, *tools, c.dir, w.capacityBytes}); err != nil {
		return err
	}
	if err := c.Start(ctx); err != nil {
		return err
	}
	defer c.Kill()
	return c.Explain(w.measure(ctx, c))
}
