// The verb recv.

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"slimhub/cmd/slimrelay/internal/inbound"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/status"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/creds"
	"slimhub/internal/program"
	"slimhub/internal/vfs/tree"
)

// readOpeners also returns a fingerprint of each, which names its default state.
func (c *command) readOpeners() (openers []seal.Opener, fingerprints []string, err error) {
	for _, path := range c.credsFiles {
		file, err := creds.Read(path, creds.Consumer)
		if err != nil {
			return nil, nil, err
		}
		fleet, err := seal.NewFleet(file)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		openers, fingerprints = append(openers, fleet), append(fingerprints, fmt.Sprintf("%016x", xxhash.Sum64(file.PublicKey)))
	}
	for _, path := range c.keyFiles {
		key, err := seal.ReadKey(path)
		if err != nil {
			return nil, nil, err
		}
		openers, fingerprints = append(openers, key), append(fingerprints, key.Fingerprint)
	}
	return openers, fingerprints, nil
}

// spoolFolder is the state of a receiver that has no folder to fill. Of several keys, it goes on with one that has a state.
func (c *command) spoolFolder(fingerprints []string, kind, name string) (string, error) {
	for _, fingerprint := range fingerprints {
		folder, err := c.stateFolder(fingerprint, kind, name)
		if _, statErr := os.Stat(folder); err != nil || statErr == nil {
			return folder, err
		}
	}
	return c.stateFolder(fingerprints[0], kind, name)
}

func (c *command) receive(ctx context.Context, meter *progress.Meter) error {
	openers, fingerprints, err := c.readOpeners()
	if err != nil {
		return err
	}
	options := inbound.Options{
		Hubs: c.hubs, Openers: openers, Name: c.name, Meter: meter, Report: meter,
		UntilDrained: c.untilDrained, UntilEnd: c.untilEnd, GiveUpAfter: c.giveUpAfter, SpoolBytesMax: c.spoolBytes,
	}
	if node, name, ofOneNode := strings.Cut(c.name, "/"); ofOneNode {
		options.Hubs.Hubs, options.Name = []string{node}, name
	} else {
		options.ByNode = len(c.credsFiles) > 0
	}
	folder, summary := c.path, io.Writer(os.Stdout)
	switch c.path {
	case "":
		options.Publish = &c.local
		folder, err = c.spoolFolder(fingerprints, "samples", c.name)
	case "-":
		options.Stdout, options.Name, summary = tree.Adopt(os.Stdout), cmp.Or(options.Name, defaultStream), io.Discard
		folder, err = c.spoolFolder(fingerprints, "bytes", cmp.Or(c.name, defaultStream))
	}
	if err == nil {
		options.Folder, err = tree.Open(folder)
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another slimrelay recv is using %s", folder)
	} else if err != nil {
		return err
	}
	options.Show = (&status.Board{Folder: filepath.Join(folder, store.Name), Log: c.hubs.Log}).Show
	if c.path != "-" || !program.IsTerminal(os.Stdout) { // the line would run into a stream on the same terminal
		meter.Start("received")
	}
	err = inbound.Receive(ctx, options)
	meter.Finish()
	_, _ = fmt.Fprintf(summary, "received %d chunks\n", meter.Chunks.Load()) // the status tells how it went
	return err
}
