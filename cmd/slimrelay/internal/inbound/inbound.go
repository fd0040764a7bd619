// Package inbound is a receiver: it reads the hubs, opens each chunk, and gives it to files or stream.
//
// A chunk is confirmed only after a commit has made it durable. One that does not open, or that
// this receiver cannot take, is never confirmed, so no key and no argument can drain a hub.
//
// The package imports client, creds, zen, wakeup, vfs/tree and the other packages of slimrelay. receiver.mu guards the sites
// and all that is below them, between the consumers' handler and the goroutine that drains the spools at each tick.
package inbound

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"
	"time"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/bridge"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/status"
	"slimhub/cmd/slimrelay/internal/stream"
	"slimhub/internal/vfs/tree"
)

// Options describe a receiver. With neither Stdout nor Publish, files and streams go into Folder.
type Options struct {
	Hubs client.Options
	// Openers are tried in turn.
	Openers []seal.Opener
	// ByNode gives each node a folder of its own in Folder. The hubs' ids must then be vouched for, as a fleet's router does.
	ByNode bool
	// Folder holds the store.
	Folder tree.Folder
	// Stdout takes the stream called Name.
	Stdout tree.File
	// Publish takes the samples of the stream called Name, or of all if that is empty.
	Publish *bridge.Local
	Name    string

	UntilDrained, UntilEnd bool
	GiveUpAfter            time.Duration
	// SpoolBytesMax bounds the spool of each node, unless it is 0.
	SpoolBytesMax int64
	Meter         *progress.Meter
	// Show, if set, is given the status from time to time.
	Show func(status.Report)
	// Report takes the list of what went wrong, a line for each.
	Report io.Writer

	// turnEffort is for tests, and takes the place of the constant.
	turnEffort int
}

type receiver struct {
	Options
	endpoints []string
	// scansTimedOut counts the scans that ran out of time.
	scansTimedOut int
	// nodeScans waits for the scans of single nodes, each of which holds one of scanTurns while it reads.
	nodeScans sync.WaitGroup
	scanTurns chan struct{}
	// woken ends the rest of the goroutine that ticks.
	woken chan struct{}

	mu sync.Mutex
	// site is that of Folder itself. With ByNode it takes no chunk, and each node has one of nodes, or an outage.
	*site
	nodes     map[string]*site
	outages   map[string]outage
	publisher *bridge.Publisher
	plaintext [format.ChunkBytesMax]byte
	unpacked  format.Unpacked
	buffers   stream.Buffers
	left      leftovers
	// busy says that the latest drain has left work for another turn.
	busy bool
	// idleTicks counts the ticks since the last batch.
	idleTicks int
	// byPull says how the current read is made, and pulled how far pulls have come in each hub, by its id.
	byPull bool
	pulled map[string]pulled
	// delivered has the hubs that have delivered during the current read.
	delivered map[string]bool
	shownAt   time.Time
	// failure is the first error of the disk or the output. The state in memory is then never committed.
	failure error
}

// Receive runs until ctx ends, or the options say that it is done. It returns an error if anything is missing.
func Receive(ctx context.Context, options Options) error {
	r := &receiver{Options: options, pulled: map[string]pulled{}, scanTurns: make(chan struct{}, nodeScansMax), woken: make(chan struct{}, 1)}
	if err := r.open(ctx); err != nil {
		return err
	}
	reading, stop := context.WithCancel(ctx)
	err := r.read(reading)
	stop()
	r.nodeScans.Wait()
	if r.publisher != nil {
		err = errors.Join(err, r.publisher.Close())
	}
	if r.failure != nil {
		return errors.Join(fmt.Errorf("%w; what was not kept is still on the hubs", r.failure), r.cutBack())
	}
	return errors.Join(err, r.close(ctx))
}

func (r *receiver) open(ctx context.Context) (err error) {
	r.nodes, r.outages = map[string]*site{}, map[string]outage{}
	if r.site, err = r.openSite(ctx, r.Folder, ""); err != nil || !r.ByNode {
		return err
	}
	return r.openNodes(ctx)
}

func (r *receiver) cutBack() (err error) {
	for _, s := range r.sites() {
		err = errors.Join(err, s.cutBack())
	}
	return err
}

// close tells what is missing, and leaves the stores tidy.
func (r *receiver) close(ctx context.Context) (err error) {
	var told []string
	tell := func(format string, args ...any) {
		told = append(told, fmt.Sprintf(format, args...))
		_, _ = fmt.Fprintln(r.Report, "slimrelay:", told[len(told)-1]) // the exit status tells too
	}
	wantEnds := r.UntilDrained && r.Publish == nil && !r.ended()
	for _, s := range r.sites() {
		if err == nil {
			err = s.finish(s.named(tell), wantEnds)
		} else {
			err = errors.Join(err, s.cutBack())
		}
	}
	if err != nil {
		return err
	}
	r.tellOutages(tell)
	if r.left.tell(tell); r.left.notOurs > 0 {
		r.Hubs.Log.Warn("chunks for other receivers are left on the hubs", "chunks", r.left.notOurs)
	}
	if r.Show != nil {
		r.Show(status.Report{Verb: "recv", Items: r.report().Items, Problems: told})
	}
	for _, s := range r.sites() {
		if len(s.state.Streams.Runs) == 0 && (s.node != "" || !r.ByNode) {
			if err := s.store.RemoveIfEmpty(); err != nil {
				return err
			}
		}
	}
	if len(told) > 0 {
		return errors.New("not everything arrived: see above")
	}
	if r.UntilDrained || r.UntilEnd {
		return context.Cause(ctx)
	}
	return nil // a signal is the only way to end it
}

func (r *receiver) tellOutages(tell func(string, ...any)) {
	for node, out := range r.outages {
		tell("%s: its chunks stay on its hub, since its folder cannot be written: %v", node, out.cause)
	}
}

func (r *receiver) report() status.Report {
	report := status.Report{Verb: "recv"}
	tell := func(format string, args ...any) {
		report.Problems = append(report.Problems, fmt.Sprintf(format, args...))
	}
	for _, s := range r.sites() {
		s.store.ShowProblems(s.named(tell))
		for _, item := range slices.Concat(s.streams.Report(s.named(tell)), s.files.Report(s.named(tell))) {
			item.Name = path.Join(s.node, item.Name)
			report.Items = append(report.Items, item)
		}
	}
	r.tellOutages(tell)
	r.left.tell(tell)
	return report
}

func (r *receiver) ended() bool {
	return r.UntilEnd && slices.ContainsFunc(r.sites(), func(s *site) bool { return s.files.Finished+s.streams.Ended > 0 })
}
