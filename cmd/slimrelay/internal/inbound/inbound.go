// Package inbound is a receiver: it reads the hubs, opens each chunk, and gives it to files or stream.
//
// A chunk is confirmed only after a commit has made it durable. One that does not open, or that
// this receiver cannot take, is never confirmed, so no key and no argument can drain a hub.
//
// The package imports client, zen, vfs/tree and the other packages of slimrelay. receiver.mu guards the store
// and all that is below it, between the consumer's handler and the goroutine that drains the spool at each tick.
package inbound

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/bridge"
	"slimhub/cmd/slimrelay/internal/files"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/cmd/slimrelay/internal/stream"
	"slimhub/internal/vfs/tree"
)

// Options describe a receiver. With neither Stdout nor Publish, files and streams go into Folder.
type Options struct {
	Hubs client.Options
	Key  *seal.Key
	// Folder holds the store.
	Folder tree.Folder
	// Stdout takes the stream called Name.
	Stdout tree.File
	// Publish takes the samples of the stream called Name, or of all if that is empty.
	Publish *bridge.Local
	Name    string

	UntilDrained, UntilEnd bool
	GiveUpAfter            time.Duration
	Meter                  *progress.Meter
	// Report takes the list of what went wrong, a line for each.
	Report io.Writer
}

type state struct {
	Files   files.State
	Streams stream.State
}

type receiver struct {
	Options
	endpoints []string
	// scansTimedOut counts the scans that ran out of time.
	scansTimedOut int

	mu        sync.Mutex
	state     state
	store     *store.Store
	files     *files.Receiver
	streams   *stream.Receiver
	publisher *bridge.Publisher
	plaintext []byte
	left      leftovers
	// idleTicks counts the ticks since the last batch.
	idleTicks int
	// byPull says how the current read is made, and pulled how far pulls have come in each hub, by its id.
	byPull bool
	pulled map[string]pulled
	// delivered has the hubs that have delivered during the current read.
	delivered map[string]bool
	// failure is the first error of the disk or the output. The state in memory is then never committed.
	failure error
}

// Receive runs until ctx ends, or the options say that it is done. It returns an error if anything is missing.
func Receive(ctx context.Context, options Options) error {
	r := &receiver{Options: options, pulled: map[string]pulled{}}
	if err := r.open(ctx); err != nil {
		return err
	}
	err := r.read(ctx)
	if r.publisher != nil {
		err = errors.Join(err, r.publisher.Close())
	}
	if r.failure != nil {
		return errors.Join(fmt.Errorf("%w; what was not kept is still on the hubs", r.failure), r.cutBack())
	}
	return errors.Join(err, r.close(ctx))
}

// cutBack follows a failure. It cannot be left to the next start: to make room, the user may well move a log away first.
func (r *receiver) cutBack() error {
	output, canCut := r.streams.Output.(stream.Appender)
	if !canCut {
		return nil
	}
	var committed state
	err := r.store.ReadCommitted(&committed)
	if err == nil {
		err = output.CutBack(&committed.Streams)
	}
	if err != nil {
		return fmt.Errorf("cutting off what was not committed: %w; move no stream's file before the next start", err)
	}
	return nil
}

func (r *receiver) open(ctx context.Context) (err error) {
	r.store, err = store.Open(r.Folder, &r.state, r.Hubs.Log)
	if err != nil {
		return err
	}
	var output stream.Output
	switch {
	case r.Publish != nil:
		r.publisher, err = bridge.NewPublisher(ctx, *r.Publish, r.Name, r.store)
		output = r.publisher
	case r.Stdout != nil:
		output, err = stream.NewSingle(&r.state.Streams, r.store, r.Name, r.Stdout)
	default:
		output, err = stream.NewFolder(&r.state.Streams, r.store)
	}
	if err != nil {
		return err
	}
	r.streams = stream.NewReceiver(&r.state.Streams, r.store, stream.Options{Output: output, GiveUpAfter: r.GiveUpAfter, UntilEnd: r.UntilEnd})
	r.files, err = files.NewReceiver(&r.state.Files, r.store, r.Meter)
	if err != nil {
		return err
	}
	return r.afterCommit()
}

// commit makes all that has been accepted durable, and then visible.
func (r *receiver) commit() error {
	if !r.store.Changed {
		return nil
	}
	r.store.Changed = false
	if err := r.store.Commit(); err != nil {
		return err
	}
	return r.afterCommit()
}

// afterCommit does what had to wait for a durable state, and commits again if that changes the state.
func (r *receiver) afterCommit() error {
	if err := errors.Join(r.streams.AfterCommit(), r.files.AfterCommit()); err != nil {
		return err
	}
	return r.commit()
}

// close tells what is missing, and leaves the store tidy.
func (r *receiver) close(ctx context.Context) error {
	told := 0
	tell := func(format string, args ...any) {
		told++
		_, _ = fmt.Fprintf(r.Report, "slimrelay: "+format+"\n", args...) // the exit status tells too
	}
	if output, appends := r.streams.Output.(stream.Appender); appends {
		if err := output.Finish(tell); err != nil {
			return errors.Join(err, r.cutBack())
		}
	}
	r.store.TellProblems(tell)
	if err := r.files.TellMissing(tell); err != nil {
		return err
	}
	r.streams.TellMissing(tell, r.UntilDrained && r.Publish == nil && !r.ended())
	r.left.tell(tell, r.Hubs.Log)

	r.store.Changed = true
	if err := r.commit(); err != nil {
		return errors.Join(err, r.cutBack())
	}
	if len(r.state.Streams.Runs) == 0 {
		if err := r.store.RemoveIfEmpty(); err != nil {
			return err
		}
	}
	if told > 0 {
		return errors.New("not everything arrived: see above")
	}
	if r.UntilDrained || r.UntilEnd {
		return context.Cause(ctx)
	}
	return nil // a signal is the only way to end it
}

func (r *receiver) ended() bool { return r.UntilEnd && r.files.Finished+r.streams.Ended > 0 }
