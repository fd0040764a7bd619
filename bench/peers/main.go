// Peers compares both editions of slimhub with NATS JetStream, in one run.
// `make bench-peers` builds and starts everything.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"slimhub/bench/internal/rig"
)

var (
	tools       = pflag.String("tools", ".deps/bench", "folder that holds nats-server, and this program as peers and peers-full")
	fullProgram = pflag.String("slimhub-full", "bin/slimhub", "the built program of the full edition")
)

func main() {
	var workloadNames, peerNames []string
	for _, w := range fixedWorkloads {
		workloadNames = append(workloadNames, w.name)
	}
	workloadNames = append(workloadNames, fleetPrefix)
	for _, p := range peers {
		peerNames = append(peerNames, p.name)
	}
	chosenWorkloads := pflag.StringSlice("workloads", workloadNames, "workloads to run")
	chosenPeers := pflag.StringSlice("peers", nil, "peers to run, in place of each workload's own: "+strings.Join(peerNames, ","))

	rig.Main(time.Second, func(ctx context.Context, run *rig.Run) error {
		if len(*onlyCell) > 0 {
			return measureHere(ctx, run, *onlyCell)
		}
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
		for _, w := range workloads() {
			if !slices.Contains(chosenWorkloads, w.kind()) {
				continue
			}
			entrants := w.entrants(chosenPeers)
			for i := range entrants {
				p := entrants[(i+round)%len(entrants)]
				if err := measureApart(ctx, run, w, p); err != nil {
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
		return !slices.Contains(chosen, p.name) || p.name == bareSync && w.name != latency || p.name == slimhubPlain && w.manySenders
	})
}
