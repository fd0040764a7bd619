// This file is the send verb: each file goes as one chunk, and is listed once it is ACKed.

package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"slimhub/client"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/internal/creds"
	"slimhub/internal/program"
	"slimhub/internal/reach"
	"slimhub/internal/wire"
)

func init() {
	register(verb{
		name: "send", rank: 30, operands: "FILE...",
		summary: "send each file as one chunk, and wait for the ACKs",
		about: `Sends each file as one chunk, and prints its id and name once a hub has it on disk.
Exits with 0 only if every file was ACKed. Sending a file again does no harm.

send does not encrypt: the hub stores the bytes as they are. Encrypt them first.

A file whose name is 32 hex digits goes under that id, and any other under the first
16 bytes of its SHA-256. The name itself is not sent. The FILE - is standard input,
read to its end as one chunk.`,
		examples: `slimhub send report.age photo.age
slimhub send --connect tcp/hub-a:7447 outbox/* > sent.txt
slimhub send - < report.age`,
		setup: func(flags *pflag.FlagSet) action {
			c := &sendCommand{connection: addConnectionFlags(flags, creds.Senders...)}
			flags.DurationVar(&c.timeout, "timeout", time.Minute, "give up after this `TIME` with no progress, as when an input never opens or ends; 0 waits for ever")
			return c.run
		},
	})
}

type sendCommand struct {
	*connection
	timeout time.Duration

	chunkBytesMax int64                           // chunkBytesMax is the largest chunk that any hub takes.
	digests       map[client.ID][sha256.Size]byte // digests are those of the files that went under their own names.
	progress      *progress
	stalled       *time.Timer // stalled ends the verb after the timeout. It is nil if there is none.

	mu      sync.Mutex               // mu guards the rest, which the sender's goroutine uses too.
	reading string                   // reading names the input that is being opened or read, if any.
	waiting map[client.ID][]sentFile // waiting has the files that await an ACK. Equal ones share an id.
	acked   int
	listErr error // listErr is a failure to print the list of ACKed files.
}

type sentFile struct {
	name  string
	bytes int
}

func (c *sendCommand) run(ctx context.Context, names []string) error {
	if c.timeout < 0 {
		return usageErrorf("--timeout cannot be negative")
	}
	if i := slices.Index(names, "-"); i >= 0 && slices.Contains(names[i+1:], "-") {
		return usageErrorf("standard input can be sent only once")
	}
	if err := c.check(); err != nil {
		return err
	}
	if err := c.learnChunkLimit(ctx); err != nil {
		return err
	}
	c.digests, c.waiting = map[client.ID][sha256.Size]byte{}, map[client.ID][]sentFile{}
	c.reading = names[0] // so that no hub is blamed before it has been given anything

	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	if c.timeout > 0 {
		c.stalled = time.AfterFunc(c.timeout, func() { giveUp(c.timeoutError()) })
		defer c.stalled.Stop()
	}
	sender, err := client.NewSender(client.SenderOptions{Options: c.Options, OnResult: c.onResult, OnProgress: c.onProgress})
	if err != nil {
		return err
	}
	c.progress = startProgress("files ACKed", len(names))
	c.sendAll(ctx, sender, names)
	_ = sender.Close() // an ACK stands however the session ends
	c.progress.Finish()

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.acked < len(names) {
		return errors.Join(context.Cause(ctx), fmt.Errorf("%d of %d files were not ACKed", len(names)-c.acked, len(names)))
	}
	return c.listErr
}

// learnChunkLimit tries once more, for as long as the timeout, if a hub was only silent. On the slowest
// links, a TLS handshake and a status take longer than the usual wait.
func (c *sendCommand) learnChunkLimit(ctx context.Context) error {
	statuses, err := c.findHubs(ctx)
	for _, status := range statuses {
		c.chunkBytesMax = max(c.chunkBytesMax, status.MaxChunkBytes)
	}
	if !errors.Is(err, reach.ErrNoAnswer) {
		return err
	}
	hubs, optionsErr := reach.New(reach.Options(c.Options))
	if optionsErr != nil {
		return optionsErr
	}
	defer func() { _ = hubs.Close() }() // nothing is queued that matters
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.timeout, time.Minute))
	defer cancel()
	for _, seen := range hubs.Survey(ctx) {
		c.chunkBytesMax, err = max(c.chunkBytesMax, seen.Status.MaxChunkBytes), nil
	}
	return err
}

func (c *sendCommand) timeoutError() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reading != "" {
		return fmt.Errorf("no ACK for %v: still waiting for the input %s to open or to end", c.timeout, settings.Printable(c.reading))
	}
	return fmt.Errorf("no ACK for %v: the hubs are full, draining or gone; see `slimhub status`", c.timeout)
}

// sendAll goes on past a file that cannot be sent, and stops early only when ctx ends.
func (c *sendCommand) sendAll(ctx context.Context, sender *client.Sender, names []string) {
	for _, name := range names {
		id, payload, err := c.read(ctx, name)
		if err == nil {
			c.mu.Lock()
			c.waiting[id] = append(c.waiting[id], sentFile{name, len(payload)})
			c.mu.Unlock()
			err = sender.Send(ctx, id, payload)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			c.complain(name, err)
		}
	}
	_ = sender.Flush(ctx) // onResult has reported each refusal
}

func (c *sendCommand) setReading(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading = name
}

func (c *sendCommand) read(ctx context.Context, name string) (id client.ID, payload []byte, err error) {
	c.setReading(name)
	payload, err = readInput(ctx, name, c.chunkBytesMax+1)
	c.setReading("")
	switch {
	case err != nil:
		return id, nil, err
	case len(payload) == 0:
		return id, nil, errors.New("the file is empty, and a chunk cannot be")
	case int64(len(payload)) > c.chunkBytesMax:
		return id, nil, fmt.Errorf("too large: a chunk is at most %s; split the file, or raise the hub's --max-chunk", program.Size(c.chunkBytesMax))
	}
	digest := sha256.Sum256(payload)
	id, err = wire.ParseID([]byte(filepath.Base(name)))
	if err != nil {
		return client.ID(digest[:wire.IDBytes]), payload, nil
	}
	// A hub would ACK the second file as a repeat, and keep only the first.
	if earlier, sent := c.digests[id]; sent && earlier != digest {
		return id, nil, errors.New("an earlier file has the same id and other bytes")
	}
	c.digests[id] = digest
	return id, payload, nil
}

// readInput reads up to bytesMax of a file, or of standard input for "-". Nothing can interrupt
// the opening of a named pipe or a read on a dead mount, so it leaves those behind when ctx ends.
func readInput(ctx context.Context, name string, bytesMax int64) ([]byte, error) {
	var payload []byte
	done := make(chan error, 1)
	go func() {
		file, err := os.Stdin, error(nil)
		if name != "-" {
			file, err = os.Open(name)
			defer func() { _ = file.Close() }() // only read from
		}
		if err == nil {
			payload, err = io.ReadAll(io.LimitReader(file, bytesMax))
		}
		done <- cmp.Or(errors.Unwrap(err), err) // without the name, which the caller adds
	}()
	select {
	case err := <-done:
		return payload, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// onResult hears from the sender how one Send has ended.
func (c *sendCommand) onResult(id client.ID, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file := c.waiting[id][0]
	c.waiting[id] = c.waiting[id][1:]
	if len(c.waiting[id]) == 0 {
		delete(c.waiting, id)
	}
	switch {
	case errors.Is(err, client.ErrClosed): // run counts these
	case err != nil:
		c.complain(file.name, err)
	default:
		c.acked++
		c.progress.add(1, int64(file.bytes))
		if err := c.progress.PrintOut(wire.FormatID(id) + "  " + settings.Printable(file.name) + "\n"); err != nil {
			c.listErr = err
		}
		c.onProgress()
	}
}

// onProgress starts the timeout again.
func (c *sendCommand) onProgress() {
	if c.stalled != nil {
		c.stalled.Reset(c.timeout)
	}
}

func (c *sendCommand) complain(name string, err error) {
	_, _ = fmt.Fprintf(c.progress, "slimhub: %s: %v\n", settings.Printable(name), err) // never fails
}
