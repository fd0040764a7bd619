// The sender's API. internal/send does the work.

package client

import (
	"context"
	"errors"

	"slimhub/client/internal/send"
	"slimhub/internal/creds"
)

// SenderOptions configure a [Sender]. A zero field takes its default.
type SenderOptions struct {
	Options
	// WindowChunks (1024) and WindowBytes (8 MiB) bound what has been sent and
	// not yet ACKed, over all hubs. One chunk is always let through. If neither is set, long
	// links get what they need, up to 16,384 chunks and 16 MiB.
	WindowChunks int
	WindowBytes  int64
	// Unpaced leaves out the pauses that a hub at Warning asks for.
	Unpaced bool
	// OnResult is called once for each Send that returned nil: with nil when a hub
	// has the chunk on disk, else with [ErrTooLarge] or [ErrClosed]. Calls come one
	// at a time. It must be quick, and must not call the Sender.
	OnResult func(id ID, err error)
	// OnProgress is called every few seconds while a chunk is crossing a slow link, which can take minutes.
	// It is called as OnResult is.
	OnProgress func()
}

// A Sender sends each chunk to one healthy hub, and again, to any, until it is
// ACKed. Its methods may be called from any goroutine.
type Sender struct {
	sender   *send.Sender
	flushLog func()
}

// NewSender starts a sender. It fails only if the options are wrong: hubs are
// looked for in the background, for as long as it takes.
func NewSender(options SenderOptions) (*Sender, error) {
	if options.WindowChunks < 0 || options.WindowBytes < 0 {
		return nil, errors.New("WindowChunks and WindowBytes cannot be negative")
	}
	hubs, flushLog, err := options.reach(creds.Senders...)
	if err != nil {
		return nil, err
	}
	return &Sender{send.New(hubs, send.Options{
		UnackedChunks: options.WindowChunks, UnackedBytes: options.WindowBytes,
		Unpaced: options.Unpaced, OnResult: options.OnResult, OnProgress: options.OnProgress,
	}), flushLog}, nil
}

// Send copies a chunk and returns, so payload is the caller's
// again at once. The chunk is not safe yet: [Sender.Flush] or OnResult says when
// it is. At WindowChunks or WindowBytes, as when every hub is Critical or away,
// Send waits. If it returns an error, the chunk was not taken.
func (s *Sender) Send(ctx context.Context, id ID, payload []byte) error {
	return s.sender.Send(ctx, id, payload)
}

// Flush waits until every chunk sent before the call is ACKed or refused. It
// returns the first refusal that no Flush has returned yet, so nil means that
// they are all on a hub's disk. Goroutines that share a Sender share its
// refusals: OnResult tells them apart. If ctx ends first, sending goes on.
func (s *Sender) Flush(ctx context.Context) error { return s.sender.Flush(ctx) }

// Close gives up the chunks that are not ACKed, and disconnects. Call
// [Sender.Flush] first. Waiting and later calls return [ErrClosed].
func (s *Sender) Close() error {
	defer s.flushLog()
	return s.sender.Close()
}
