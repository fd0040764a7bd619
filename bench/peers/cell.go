// One workload on one peer. Each runs in a process of its own, built with that peer's edition of the client.

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"slimhub/bench/internal/rig"
)

var onlyCell = pflag.StringSlice("cell", nil, "measure just `WORKLOAD,PEER` in this process, and print its samples as JSON")

// patience is how long a cell may take beyond its loads before it counts as stuck.
const patience = 2 * time.Minute

// cell is one workload on one started server.
type cell struct {
	server
	dir    string
	load   rig.Load
	record func(suffix string, value float64)
}

// measureApart runs a cell in a child, and adds its samples to the run.
func measureApart(ctx context.Context, run *rig.Run, w workload, p peer) error {
	program := "peers"
	if p.fullEdition {
		program = "peers-full"
	}
	child := exec.CommandContext(ctx, filepath.Join(*tools, program), append(slices.Clone(os.Args[1:]), "--cell", w.name+","+p.name)...)
	child.Stderr = os.Stderr
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) } // it cleans up after itself
	output, err := child.Output()
	if err != nil {
		return err
	}
	var samples map[string]float64
	err = json.Unmarshal(output, &samples)
	for suffix, value := range samples {
		run.Add(w.name+suffix, p.name, value)
	}
	return err
}

// measureHere is the child's part.
func measureHere(ctx context.Context, run *rig.Run, names []string) error {
	for _, w := range workloads() {
		for _, p := range peers {
			if slices.Equal(names, []string{w.name, p.name}) {
				samples := map[string]float64{}
				err := measure(ctx, run, w, p, func(suffix string, value float64) { samples[suffix] = value })
				return errors.Join(err, json.NewEncoder(os.Stdout).Encode(samples))
			}
		}
	}
	return fmt.Errorf("--cell: %q is not a workload and a peer", names)
}

// measure gives the workload a new server and an empty folder.
func measure(ctx context.Context, run *rig.Run, w workload, p peer, record func(string, float64)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, fleetDurations*run.Duration+patience)
	defer cancel()
	c := cell{
		dir: run.Scratch, record: record,
		load: rig.Load{ChunkBytes: w.chunkBytes, Chunks: rig.ChunksBelowWarning(w.capacityBytes, w.chunkBytes), Duration: run.Duration},
	}
	if p.name == bareSync {
		return bareWriteAndSync(ctx, c)
	}
	program := run.Program
	if p.fullEdition {
		program = *fullProgram
	}
	c.server, err = p.prepare(place{program, *tools, c.dir, w.capacityBytes})
	if err != nil {
		return err
	}
	if err := c.Start(ctx); err != nil {
		return err
	}
	defer c.Kill()
	return c.Explain(w.measure(ctx, c))
}
