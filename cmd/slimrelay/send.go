// The verbs that send: send, send --watch and follow.

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"

	"slimhub/cmd/slimrelay/internal/bridge"
	"slimhub/cmd/slimrelay/internal/files"
	"slimhub/cmd/slimrelay/internal/follow"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/journal"
	"slimhub/cmd/slimrelay/internal/outbound"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/status"
	"slimhub/cmd/slimrelay/internal/stream"
	"slimhub/cmd/slimrelay/internal/watch"
	"slimhub/internal/creds"
	"slimhub/internal/vfs"
)

// counterPatience is how long a sender waits for another that is just taking its turn at the counter.
const counterPatience = 5 * time.Second

// readSealer also returns the node's name, or "" for a shared key.
func (c *command) readSealer() (sealer seal.Sealer, node string, err error) {
	if len(c.keyFiles) > 0 {
		sealer, err = seal.ReadKey(c.keyFiles[0])
		return sealer, "", err
	}
	file, err := creds.Read(c.credsFiles[0], creds.Edge)
	if err != nil {
		return nil, "", err
	}
	sealer, err = seal.NewNode(file)
	return sealer, file.Name, err
}

func (c *command) send(ctx context.Context, meter *progress.Meter) error {
	sealer, node, err := c.readSealer()
	if err != nil {
		return err
	}
	if c.remove {
		if c.hubs.Hubs, err = c.awaitTrustedHubs(ctx, node); err != nil || ctx.Err() != nil {
			return err
		}
	}
	outlet, err := outbound.Open(outbound.Options{Hubs: c.hubs, Sealer: sealer, BytesPerSecond: c.bytesPerSecond, Meter: meter})
	if err != nil {
		return err
	}
	meter.Start("sent")
	lasts := c.verb == "follow" || c.watch
	if lasts {
		err = c.keepSending(ctx, outlet, node)
	} else {
		err = c.sendOnce(ctx, outlet)
	}
	unacked := outlet.Close()
	meter.Finish()
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("%w before the end, with %d chunks not ACKed", context.Cause(ctx), unacked)
	} else if err != nil || lasts {
		return err
	}
	_, err = fmt.Printf("sent %d chunks, all ACKed\n", meter.Chunks.Load())
	return err
}

func (c *command) sendOnce(ctx context.Context, outlet *outbound.Outlet) error {
	name, err := c.runName()
	if err != nil {
		return err
	}
	counter, startedNs, err := c.countRun()
	if err != nil && c.state != "" {
		return err
	} else if err != nil { // as with no home, where a released sender works too
		c.hubs.Log.Info("this run is ordered among others by its arrival and the clock alone", "cause", err)
		counter, startedNs = 0, time.Now().UnixNano()
	}
	run := outlet.NewRun(name, startedNs, format.Sequel{Counter: counter})
	switch c.path {
	case "":
		return bridge.Send(ctx, run, c.local, c.queueBytes, c.linger)
	case "-":
		return stream.Send(ctx, run, os.Stdin, c.linger)
	}
	return files.Send(ctx, run, c.path)
}

// countRun takes the next start from the counter that this user's senders share.
func (c *command) countRun() (counter uint32, startedNs int64, err error) {
	folder, err := c.stateFolder("send")
	if err != nil {
		return 0, 0, err
	}
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		state, err := journal.Open(vfs.Real(folder).Disk, c.hubs.Log)
		if err == nil {
			counter, startedNs = state.NextStart(time.Now().UnixNano())
			return counter, startedNs, errors.Join(state.Commit(), state.Close())
		} else if !errors.Is(err, journal.ErrInUse) || time.Since(began) > counterPatience {
			return 0, 0, err
		}
	}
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

// keepSending follows logs or watches a folder, until ctx ends.
func (c *command) keepSending(ctx context.Context, outlet *outbound.Outlet, node string) (err error) {
	for i := range c.paths {
		if c.paths[i], err = filepath.Abs(c.paths[i]); err != nil {
			return err
		}
	}
	place := "follow"
	if c.watch {
		place = watchPlace(c.paths[0])
	}
	folder, err := c.stateFolder(place)
	if err != nil {
		return err
	}
	state, err := journal.Open(vfs.Real(folder).Disk, c.hubs.Log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	board := &status.Board{Folder: folder, Log: c.hubs.Log}
	if !c.remove {
		go c.warnOfHubs(ctx, node)
	}
	if !c.watch {
		return follow.Run(ctx, follow.Options{Patterns: c.paths, Linger: c.linger, State: state, Send: outlet.Send, Log: c.hubs.Log, Show: board.Show})
	}

	options := watch.Options{Exclude: c.exclude, Quiet: c.quiet, State: state, Log: c.hubs.Log, Show: board.Show}
	var folderErr, stateErr error
	options.Folder, folderErr = filepath.EvalSymlinks(c.paths[0])
	options.StateFolder, stateErr = filepath.EvalSymlinks(folder)
	name, err := c.runName()
	if err = errors.Join(folderErr, stateErr, err); err != nil {
		return err
	} else if options.Folder == options.StateFolder {
		return errors.New("--state cannot be the watched folder itself")
	}
	options.NewRound = func(counter uint32, startedNs, previousNs int64) watch.Round {
		return files.NewRound(outlet.NewRun(name, startedNs, format.Sequel{Flags: format.Round, Counter: counter, PreviousNs: previousNs}), options.Folder)
	}
	if c.remove {
		options.MayRemove = func(ctx context.Context) (bool, error) {
			hubs, err := c.trustedHubs(ctx, node)
			return len(hubs) > 0, err
		}
	}
	return watch.Run(ctx, options)
}

// watchPlace is where, under the default state, the watcher of a folder keeps its own.
func watchPlace(absolute string) string {
	return fmt.Sprintf("watch/%016x", xxhash.Sum64String(absolute))
}
