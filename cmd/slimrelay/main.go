// Slimrelay carries folders, streams and Zenoh traffic through slimhub hubs that cannot read them.
// docs/guides/relay.md is its manual.
//
// This package reads the command line, and leaves the work to those in internal:
//
//	seal, format        the key, and the bytes of a chunk
//	outbound, inbound   the two ends of the way through the hubs
//	files, stream       what is carried; bridge makes a stream of Zenoh samples
//	store               what a receiver keeps on disk
//
// Outside its own folder, slimrelay imports only client and internal/{wire,zen,program,wakeup,vfs/tree}.
// This package has no state that goroutines share.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"slimhub/cmd/slimrelay/internal/bridge"
	"slimhub/cmd/slimrelay/internal/files"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/inbound"
	"slimhub/cmd/slimrelay/internal/outbound"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/stream"
	"slimhub/internal/program"
	"slimhub/internal/vfs/tree"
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
	if c.answer != "" {
		_, err := fmt.Print(c.answer)
		return err
	}
	if c.verb == "keygen" {
		return seal.WriteNewKey(c.path)
	}
	key, err := seal.ReadKey(c.keyFile)
	if err != nil {
		return err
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
	if c.verb == "send" {
		return c.send(ctx, key, meter)
	}
	return c.receive(ctx, key, meter)
}

func (c *command) send(ctx context.Context, key *seal.Key, meter *progress.Meter) error {
	name, err := c.runName()
	if err != nil {
		return err
	}
	run, err := outbound.Start(outbound.Options{Hubs: c.hubs, Key: key, Name: name, BytesPerSecond: c.bytesPerSecond, Meter: meter})
	if err != nil {
		return err
	}
	meter.Start("sent")
	switch c.path {
	case "":
		err = bridge.Send(ctx, run, c.local, c.queueBytes)
	case "-":
		err = stream.Send(ctx, run, os.Stdin)
	default:
		err = files.Send(ctx, run, c.path)
	}
	unacked := run.Close()
	meter.Finish()
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("%w before the end, with %d chunks not ACKed", context.Cause(ctx), unacked)
	} else if err != nil {
		return err
	}
	_, err = fmt.Printf("sent %d chunks, all ACKed\n", meter.Chunks.Load())
	return err
}

// runName names a stream, or says which earlier transfers this one replaces.
func (c *command) runName() (string, error) {
	if c.name != "" || c.path == "" || c.path == "-" {
		return cmp.Or(c.name, defaultStream), nil
	}
	host, hostErr := os.Hostname()
	path, pathErr := filepath.Abs(c.path)
	name := host + ":" + path
	if len(name) > format.NameBytesMax {
		name = fmt.Sprintf("%s...%x", name[:format.NameBytesMax-19], xxhash.Sum64String(name))
	}
	return name, errors.Join(hostErr, pathErr)
}

func (c *command) receive(ctx context.Context, key *seal.Key, meter *progress.Meter) (err error) {
	options := inbound.Options{
		Hubs: c.hubs, Key: key, Name: c.name, Meter: meter, Report: meter,
		UntilDrained: c.untilDrained, UntilEnd: c.untilEnd, GiveUpAfter: c.giveUpAfter,
	}
	folder, summary := c.path, io.Writer(os.Stdout)
	switch c.path {
	case "":
		options.Publish = &c.local
		folder, err = c.stateFolder(key, "samples", c.name)
	case "-":
		options.Stdout, options.Name, summary = tree.Adopt(os.Stdout), cmp.Or(c.name, defaultStream), io.Discard
		folder, err = c.stateFolder(key, "bytes", options.Name)
	}
	if err == nil {
		options.Folder, err = tree.Open(folder)
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another slimrelay recv is using %s", folder)
	} else if err != nil {
		return err
	}
	if c.path != "-" || !program.IsTerminal(os.Stdout) { // the line would run into a stream on the same terminal
		meter.Start("received")
	}
	err = inbound.Receive(ctx, options)
	meter.Finish()
	_, _ = fmt.Fprintf(summary, "received %d chunks\n", meter.Chunks.Load()) // the status tells how it went
	return err
}

// stateFolder is where a receiver that has no folder to fill keeps its store.
func (c *command) stateFolder(key *seal.Key, kind, name string) (string, error) {
	if c.state != "" {
		return c.state, nil
	}
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w: name a folder for the spool with --state", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(base, "slimrelay", key.Fingerprint, kind, name), nil
}
