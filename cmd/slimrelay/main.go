// Slimrelay carries logs, folders, streams and Zenoh traffic through slimhub hubs that cannot read them.
// docs/guides/relay.md is its manual.
//
// This package reads the command line, and leaves the work to those in internal:
//
//	seal, format        the keys, and the bytes of a chunk
//	outbound, inbound   the two ends of the way through the hubs
//	files, stream       what is carried; bridge makes a stream of Zenoh samples
//	follow, watch       what to send next of logs, and of a folder; notify gives them hints
//	journal, store      what a sender keeps on disk, and what a receiver does
//	status              what a running relay shows of itself
//
// Outside its own folder, slimrelay imports only client and internal/{creds,wire,zen,program,wakeup,vfs}.
// This package has no state that goroutines change.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"

	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/internal/program"
)

var version = "dev"

func main() {
	program.Main(func(ctx context.Context) int {
		c, err := parseCommand(os.Args[1:])
		if err != nil {
			_, _ = fmt.Fprintf(program.Stderr, "slimrelay: %v\nSee slimrelay --help.\n", err)
			return program.ExitUsage
		}
		if err := c.run(ctx); err != nil {
			_, _ = fmt.Fprintln(program.Stderr, "slimrelay:", err)
			return program.ExitFailed
		}
		return program.ExitDone
	})
}

func (c *command) run(ctx context.Context) error {
	switch {
	case c.answer != "":
		_, err := fmt.Print(c.answer)
		return err
	case c.verb == "keygen":
		return seal.WriteNewKey(c.path)
	case c.verb == "status":
		return c.showStatus()
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25) // the heap is a few large buffers, which are cheap to collect around
	}
	meter := &progress.Meter{}
	level := slog.LevelWarn
	if c.verbose {
		level = slog.LevelInfo
	}
	c.hubs.Log = slog.New(slog.NewTextHandler(meter, &slog.HandlerOptions{Level: level}))
	if c.verb == "recv" {
		return c.receive(ctx, meter)
	}
	return c.send(ctx, meter)
}

// stateFolder returns --state, or else the given place in this user's folder for states. The path is absolute.
func (c *command) stateFolder(place ...string) (string, error) {
	if c.state != "" {
		return filepath.Abs(c.state)
	}
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w: name a folder for the state with --state", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Abs(filepath.Join(base, "slimrelay", filepath.Join(place...)))
}
