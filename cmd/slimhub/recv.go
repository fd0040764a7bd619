// This file is the recv verb: chunks become files, and are confirmed only once those are durable.

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"slimhub/client"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/internal/creds"
	"slimhub/internal/program"
	"slimhub/internal/vfs"
	"slimhub/internal/wire"
)

func init() {
	register(verb{
		name: "recv", rank: 40, operands: "DIR",
		summary: "write chunks to files, sync them, then confirm them",
		about: `Writes each chunk to DIR/{id}, or with --creds to DIR/{hub}/{id}, and prints that path.
A file appears whole or not at all, and its chunk is confirmed only once it is on disk.
The hub then forgets the chunk, for every consumer. recv runs until SIGINT or SIGTERM,
and waits for hubs that are away.

With --shared, several recv processes split the chunks, each at its own pace and each with
a DIR of its own. What one of them leaves unconfirmed goes to the others.

DIR cannot be -, since a pipe keeps nothing on disk. slimrelay carries streams.`,
		examples: `slimhub recv inbox
slimhub recv inbox --until-drained --connect tcp/hub-a:7447
slimhub recv inbox-1 --shared --connect tcp/hub-a:7447,tcp/hub-b:7447
slimhub recv inbox --shared --creds office.creds
slimhub recv copy --until-drained --no-confirm`,
		setup: func(flags *pflag.FlagSet) action {
			c := &recvCommand{connection: addConnectionFlags(flags, creds.Readers...)}
			flags.BoolVar(&c.untilDrained, "until-drained", false, "stop once the hubs have nothing more; fail if there is no hub, or one cannot read a chunk")
			flags.BoolVar(&c.noConfirm, "no-confirm", false, "copy each chunk, and leave it pending")
			flags.BoolVar(&c.shared, "shared", false, "split the chunks with the other consumers that use this flag")
			return c.run
		},
	})
}

// syncsAtOnce lets the file system serve several syncs with one commit of its journal.
const syncsAtOnce = 16

type recvCommand struct {
	*connection
	untilDrained, noConfirm, shared bool

	dir      *os.File
	progress *progress
}

func (c *recvCommand) run(ctx context.Context, operands []string) error {
	if operands[0] == "-" {
		return usageErrorf("recv does not write to standard output: it confirms a chunk only once that is on disk.\n" +
			"For a stream use `slimrelay recv -`. For a folder named -, write ./-")
	}
	if c.shared && c.noConfirm {
		return usageErrorf("--shared splits the chunks by confirming them, so it cannot go with --no-confirm")
	}
	if err := c.check(); err != nil {
		return err
	}
	if err := c.lookForHubs(ctx); err != nil {
		return err
	}
	dir, err := openInbox(operands[0])
	if err != nil {
		return err
	}
	c.dir = dir
	defer func() { _ = c.dir.Close() }() // synced after every batch

	c.progress = startProgress("chunks received", 0)
	defer c.progress.Finish()
	options := client.ConsumerOptions{Options: c.Options, NoConfirm: c.noConfirm, UntilDrained: c.untilDrained, Shared: c.shared}
	err = client.Consume(ctx, options, c.save)
	switch {
	case !errors.Is(err, context.Canceled):
		return err
	case c.untilDrained:
		return fmt.Errorf("%w before the hubs were drained", context.Cause(ctx))
	}
	return nil
}

// lookForHubs tells the user at once if there is no hub, which only --until-drained takes for a failure.
func (c *recvCommand) lookForHubs(ctx context.Context) error {
	if c.listens && !c.untilDrained {
		return nil // no hub can have dialled in yet
	}
	_, err := c.findHubs(ctx)
	if errors.Is(err, client.ErrNoHub) && !c.untilDrained {
		program.PrintErr(fmt.Sprintf("slimhub: %v; waiting for one\n", err))
		return nil
	}
	return err
}

func (c *recvCommand) save(batch []client.Chunk) error {
	var (
		writers errgroup.Group
		folders = map[string]bool{c.dir.Name(): true}
		paths   strings.Builder
		bytes   int64
	)
	writers.SetLimit(syncsAtOnce)
	for _, chunk := range batch {
		folder := c.dir.Name()
		if c.CredsFile != "" {
			folder = filepath.Join(folder, chunk.Hub)
		}
		if !folders[folder] {
			folders[folder] = true
			if err := vfs.MakeDurableDir(folder, 0o777); err != nil {
				return errors.Join(err, writers.Wait())
			}
		}
		path := filepath.Join(folder, wire.FormatID(chunk.ID))
		writers.Go(func() error { return writeWhole(path, chunk.Payload) })
		paths.WriteString(settings.Printable(path) + "\n")
		bytes += int64(len(chunk.Payload))
	}
	err := writers.Wait()
	for folder := range folders {
		writers.Go(func() error { return syncDir(folder) })
	}
	if err = cmp.Or(err, writers.Wait()); err != nil {
		return fmt.Errorf("%w; what was not written is still pending", err)
	}
	c.progress.add(len(batch), bytes)
	return c.progress.PrintOut(paths.String())
}

// writeWhole makes path durable but for its name, which awaits the folder's sync.
// The partial file has a fixed name, so a redelivery clears up after a crash.
func writeWhole(path string, payload []byte) error {
	partial := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".partial")
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(payload)
	if err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial) // err is the one to tell
	}
	return err
}

// openInbox makes the folder if need be, and locks it, since two processes would share partial files.
func openInbox(name string) (*os.File, error) {
	name = filepath.Clean(name)
	if err := vfs.MakeDurableDir(name, 0o777); err != nil {
		return nil, err
	}
	dir, err := os.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	// Other errors come from file systems that cannot lock a folder, and those are usable all the same.
	if errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return nil, errors.Join(fmt.Errorf("another slimhub is using %s; give each a folder of its own", name), dir.Close())
	}
	return dir, nil
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
