// Peers compares both editions of slimhub with NATS JetStream, and with another commit, in one run.
// `make bench-peers` builds and starts everything.
package main

import (
	"context"
	"errors"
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
	against     = pflag.String("against", "", "`FOLDER` that holds slimhub and peers as another commit builds them")
)

func main() {
	workloadNames, peerNames := []string{fleetPrefix}, []string{}
	for _, w := range fixedWorkloads {
		workloadNames = append(workloadNames, w.name)
	}
	for _, p := range peers {
		peerNames = append(peerNames, p.name)
	}
	chosenWorkloads := pflag.StringSlice("workloads", workloadNames, "workloads to run")
	chosenPeers := pflag.StringSlice("peers", peerNames, "peers to run, of those that each workload has")

	rig.Main(time.Second, func(ctx context.Context, run *rig.Run) {
		if len(*onlyCell) > 0 {
			measureHere(ctx, run, *onlyCell)
			return
		}
		rig.CheckNames("workloads", *chosenWorkloads, workloadNames)
		rig.CheckNames("peers", *chosenPeers, peerNames)
		defer func() { // what was measured before a failure is still worth keeping
			run.Publish("peers.md", targets(run.Results)+ratios(run.Results))
			plot(filepath.Join(run.Out, "peers.svg"), run.Results)
		}()
		// The peers of one workload run back to back, in an order that turns with each round.
		for round := range run.Rounds {
			for _, w := range workloads() {
				if slices.Contains(*chosenWorkloads, w.name) || slices.Contains(*chosenWorkloads, fleetPrefix) && strings.HasPrefix(w.name, fleetPrefix) {
					rows := w.rows(run, *chosenPeers)
					for i := range rows {
						measureApart(ctx, run, w, rows[(i+round)%len(rows)])
					}
				}
			}
		}
		if len(run.Results) == 0 {
			rig.Must(errors.New("none of those peers runs those workloads"))
		}
	})
}
