// One workload on one peer. Each runs in a process of its own, built with the client that goes with that peer's hub.

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"slimhub/bench/internal/rig"
)

var onlyCell = pflag.StringSlice("cell", nil, "measure just `WORKLOAD,PEER` in this process, and print its samples as JSON")

// patience is how long a cell may take beyond its loads before it counts as stuck.
const patience = 2 * time.Minute

// A row is a peer with the programs that run it: a hub, and this one as its client.
type row struct{ name, peer, hub, client string }

// otherCommit is the name of a peer's row when the programs of --against run it.
func otherCommit(peer string) string { return peer + "@" + filepath.Base(*against) }

// rows lists the chosen peers that the workload has. With --against, each peer of the single file comes twice.
func (w workload) rows(run *rig.Run, chosen []string) (rows []row) {
	for _, name := range w.peers {
		switch {
		case !slices.Contains(chosen, name):
		case strings.HasPrefix(name, slimhubFull):
			rows = append(rows, row{name, name, *fullProgram, filepath.Join(*tools, "peers-full")})
		case strings.HasPrefix(name, slimhub) && *against != "":
			rows = append(rows, row{otherCommit(name), name, filepath.Join(*against, "slimhub"), filepath.Join(*against, "peers")})
			fallthrough
		default:
			rows = append(rows, row{name, name, run.Program, filepath.Join(*tools, "peers")})
		}
	}
	return rows
}

// cell is one workload on one started server.
type cell struct {
	server
	dir    string
	load   rig.Load
	record func(figure string, value float64)
}

// measureApart runs a cell in a child, and adds its samples to the run.
func measureApart(ctx context.Context, run *rig.Run, w workload, r row) {
	child := exec.CommandContext(ctx, r.client, append(slices.Clone(os.Args[1:]), "--slimhub", r.hub, "--cell", w.name+","+r.peer)...)
	child.Stderr = os.Stderr
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) } // it cleans up after itself
	output, err := child.Output()
	if err != nil {
		rig.Must(fmt.Errorf("%s on %s: %w", w.name, r.name, err))
	}
	var samples rig.Results
	rig.Must(json.Unmarshal(output, &samples))
	for _, sample := range samples {
		sample.Workload, sample.Peer = w.name, r.name
		run.Add(sample)
	}
}

// measureHere is the child's part. It gives the workload a new server and an empty folder.
func measureHere(ctx context.Context, run *rig.Run, names []string) {
	i := slices.IndexFunc(workloads(), func(w workload) bool { return w.name == names[0] })
	j := slices.IndexFunc(peers, func(p peer) bool { return slices.Equal(names[1:], []string{p.name}) })
	if i < 0 || j < 0 {
		rig.Must(fmt.Errorf("--cell: %q is not a workload and a peer", names))
	}
	w, p := workloads()[i], peers[j]
	ctx, cancel := context.WithTimeout(ctx, fleetDurations*run.Duration+patience)
	defer cancel()
	c := cell{
		dir:  rig.Scratch(run.Scratch),
		load: rig.Load{ChunkBytes: w.chunkBytes, Chunks: rig.ChunksBelowWarning(capacityBytes, w.chunkBytes), Duration: run.Duration},
		record: func(figure string, value float64) {
			run.Results = append(run.Results, rig.Sample{Figure: figure, Value: value})
		},
	}
	if loop, ok := bareLoops[p.name]; ok {
		if synced, used, ok := loop.Run(ctx, c.dir, capacityBytes, run.Duration); ok {
			c.recordTransfer(synced, used)
		}
	} else if p.name == bareSync {
		c.roundTrips(ctx, rig.CreateBareFile(c.dir, c.load.Chunks*int64(c.load.ChunkBytes)))
	} else {
		at := place{slimhub: run.Program, tools: *tools, dir: c.dir}
		if w.name == mutualTLS {
			at.tls = issueCertificates(run.Scratch)
		}
		c.server = p.prepare(at)
		c.Serve(ctx, func() { w.measure(ctx, c) })
	}
	rig.Must(json.NewEncoder(os.Stdout).Encode(run.Results))
}
