// A site is one folder with its store, and the receivers that fill it. In a fleet each node has its own, so that
// nothing of one node's, be it a name, a bound or a fault, can touch another's.

package inbound

import (
	"context"
	"errors"
	"fmt"
	"time"

	"slimhub/cmd/slimrelay/internal/bridge"
	"slimhub/cmd/slimrelay/internal/files"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/cmd/slimrelay/internal/stream"
	"slimhub/internal/vfs/tree"
)

type state struct {
	Files   files.State
	Streams stream.State
}

type site struct {
	// node is "" for the receiver's own folder.
	node    string
	state   state
	store   *store.Store
	files   *files.Receiver
	streams *stream.Receiver
	// seq is the highest that the node's hub has delivered and that was taken, and lastScan when a scan of it last ended.
	seq      uint64
	scanning bool
	lastScan time.Time
}

func (r *receiver) openSite(ctx context.Context, top tree.Folder, node string) (s *site, err error) {
	s = &site{node: node}
	log := r.Hubs.Log
	if node != "" {
		log = log.With("node", node)
	}
	if s.store, err = store.Open(top, &s.state, log); err != nil {
		return nil, err
	}
	var output stream.Output
	switch {
	case r.Publish != nil:
		r.publisher, err = bridge.NewPublisher(ctx, *r.Publish, r.Name, s.store)
		output = r.publisher
	case r.Stdout != nil:
		output, err = stream.NewSingle(&s.state.Streams, s.store, r.Name, r.Stdout)
	default:
		output, err = stream.NewFolder(&s.state.Streams, s.store)
	}
	if err == nil {
		s.streams = stream.NewReceiver(&s.state.Streams, s.store, stream.Options{
			Output: output, GiveUpAfter: r.GiveUpAfter, UntilEnd: r.UntilEnd, SpoolBytesMax: r.SpoolBytesMax, Buffers: &r.buffers,
		})
		if node != "" {
			s.streams.Hubs = []string{node}
		} else if r.Hubs.CredsFile != "" && !r.ByNode {
			s.streams.Hubs = r.Hubs.Hubs
		}
		s.files, err = files.NewReceiver(&s.state.Files, s.store, r.Meter)
	}
	if err == nil {
		s.files.ParkedMax = int(r.SpoolBytesMax / format.ChunkBytesMax)
		s.files.IsStream = func(name string) bool { return s.state.Streams.Runs[name] != nil }
		err = s.afterCommit()
	}
	if err == nil {
		err = s.commit()
	}
	if err != nil {
		s.store.Close()
	}
	return s, err
}

// drain writes what waits on disk, as far as the turn lasts.
func (s *site) drain(ctx context.Context) error {
	if err := s.streams.Drain(ctx); err != nil {
		return err
	}
	return s.files.Drain()
}

// commit makes all that has been accepted durable, and then visible.
func (s *site) commit() (err error) {
	for s.store.Changed && err == nil {
		s.store.Changed = false
		if err = s.store.Commit(); err == nil {
			err = s.afterCommit()
		}
	}
	return err
}

// afterCommit does what had to wait for a durable state. That may change the state again.
func (s *site) afterCommit() error {
	return errors.Join(s.streams.AfterCommit(), s.files.AfterCommit())
}

// cutBack follows a failure. It cannot be left to the next start: to make room, the user may well move a log away first.
func (s *site) cutBack() error {
	output, canCut := s.streams.Output.(stream.Appender)
	if !canCut {
		return nil
	}
	var committed state
	err := s.store.ReadCommitted(&committed)
	if err == nil {
		err = output.CutBack(&committed.Streams)
	}
	if err != nil {
		return fmt.Errorf("cutting off what was not committed: %w; move no stream's file before the next start", err)
	}
	return nil
}

// named returns tell with the node's name in front of each text.
func (s *site) named(tell func(string, ...any)) func(string, ...any) {
	if s.node == "" {
		return tell
	}
	return func(format string, args ...any) { tell("%s: %s", s.node, fmt.Sprintf(format, args...)) }
}

// finish tells what is missing, and commits for the last time.
func (s *site) finish(tell func(string, ...any), wantEnds bool) error {
	if output, appends := s.streams.Output.(stream.Appender); appends {
		if err := output.Finish(tell); err != nil {
			return errors.Join(err, s.cutBack())
		}
	}
	s.store.TellProblems(tell)
	if err := s.files.TellMissing(tell); err != nil {
		return err
	}
	s.streams.TellMissing(tell, wantEnds)
	s.store.Changed = true
	if err := s.commit(); err != nil {
		return errors.Join(err, s.cutBack())
	}
	return nil
}
