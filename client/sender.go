// The sender's API, and how its callers wait.
//
// Send copies a chunk into the window, and places it in the outbox of the link to
// the best hub (route.go). Each link has a goroutine that puts its outbox in batches,
// so Send never waits for a socket (outbox.go). Receipts come in Zenoh's callbacks and
// settle slots (answers.go). A timer runs only while chunks are unanswered (repeat.go).

package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
)

// SenderOptions configure a [Sender]. A zero field takes its default.
type SenderOptions struct {
	Options
	// WindowChunks (1024) and WindowBytes (8 MiB) bound what has been sent and
	// not yet ACKed, over all hubs. One chunk is always let through.
	WindowChunks int
	WindowBytes  int64
	// Unpaced leaves out the pauses that a hub at Warning asks for.
	Unpaced bool
	// OnResult is called once for each Send that returned nil: with nil when a hub
	// has the chunk on disk, else with [ErrTooLarge] or [ErrClosed]. Calls come one
	// at a time. It must be quick, and must not call the Sender.
	OnResult func(id ID, err error)
}

// A Sender sends each chunk to one healthy hub, and again, to any, until it is
// ACKed. Its methods may be called from any goroutine.
type Sender struct {
	options SenderOptions
	links   []*link
	log     *backgroundLog
	stop    context.CancelFunc
	closed  <-chan struct{}
	turn    chan struct{} // held by the one Send that waits for room
	room    chan struct{} // wakes it

	mu       sync.Mutex
	window   window
	waiting  queue // chunks that no hub can take now
	outboxes map[*link]*outbox
	routes   []*route
	placed   uint64 // counts placements, to take turns among equal hubs

	timer          *time.Timer // nil until the first Send
	ticking        bool        // the timer is set
	idleTicks      int         // in a row, in which no chunk was settled
	waitingSurveys backoff     // of the surveys made for the chunks in waiting

	blockedBytes int // the size of the Send that waits for room, or 0
	freed        int // chunks settled since it began to wait
	flushes      []*flush
	refusal      error // the first since the last Flush
	refusals     int
}

// A flush is a call of Flush. It waits for the chunks whose ticket is not above its own.
type flush struct {
	ticket uint64
	left   int
	done   chan struct{}
}

// NewSender starts a sender. It fails only if the options are wrong: hubs are
// looked for in the background, for as long as it takes.
func NewSender(options SenderOptions) (*Sender, error) {
	if options.WindowChunks < 0 || options.WindowBytes < 0 {
		return nil, errors.New("WindowChunks and WindowBytes cannot be negative")
	}
	log := &backgroundLog{to: options.Log}
	links, err := options.links(log)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Sender{
		options: options, links: links, log: log, stop: stop, closed: ctx.Done(),
		turn: make(chan struct{}, 1), room: make(chan struct{}, 1),
		window:   window{chunksMax: cmp.Or(options.WindowChunks, 1024), bytesMax: cmp.Or(options.WindowBytes, 8<<20), slots: map[ID]*slot{}},
		outboxes: map[*link]*outbox{},
	}
	for _, l := range links {
		s.outboxes[l] = &outbox{link: l, token: wire.NewToken(), wake: make(chan struct{}, 1)}
	}
	for _, l := range links {
		go l.run(ctx, s, idleSurveyEvery)
	}
	return s, nil
}

// Send copies a chunk into the window and returns, so payload is the caller's
// again at once. The chunk is not safe yet: [Sender.Flush] or OnResult says when
// it is. While the window is full, as when every hub is Critical or away, Send
// waits. If it returns an error, the chunk was not taken.
func (s *Sender) Send(ctx context.Context, id ID, payload []byte) error {
	if len(payload) == 0 {
		return fmt.Errorf("chunk %s: %w", wire.FormatID(id), ErrEmpty)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blockedBytes > 0 || !s.window.hasRoom(len(payload)) {
		if err := s.awaitRoom(ctx, len(payload)); err != nil {
			return err
		}
	}
	if s.isClosed() {
		return ErrClosed
	}
	chunk := s.window.add(id, payload)
	if chunk != nil {
		s.place(chunk)
		s.startTicking()
	}
	return nil
}

// awaitRoom lets go of the mutex while it waits. Callers take turns, so small
// chunks cannot starve a large one.
func (s *Sender) awaitRoom(ctx context.Context, size int) error {
	if err := s.awaitUnlocked(ctx, s.turn, nil); err != nil {
		return err
	}
	defer func() {
		s.blockedBytes = 0
		<-s.turn
	}()
	for !s.window.hasRoom(size) {
		s.blockedBytes, s.freed = size, 0
		if err := s.awaitUnlocked(ctx, nil, s.room); err != nil {
			return err
		}
	}
	return nil
}

// awaitUnlocked sends to one channel or receives from the other; one is nil.
func (s *Sender) awaitUnlocked(ctx context.Context, send chan<- struct{}, receive <-chan struct{}) error {
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case send <- struct{}{}:
		return nil
	case <-receive:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-s.closed:
		return ErrClosed
	}
}

// Flush waits until every chunk sent before the call is ACKed or refused. It
// returns the first refusal that no Flush has returned yet, so nil means that
// they are all on a hub's disk. Goroutines that share a Sender share its
// refusals: OnResult tells them apart. If ctx ends first, sending goes on.
func (s *Sender) Flush(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if left := len(s.window.slots); left > 0 {
		f := &flush{ticket: s.window.lastTicket, left: left, done: make(chan struct{})}
		s.flushes = append(s.flushes, f)
		err := s.awaitUnlocked(ctx, nil, f.done)
		s.flushes = slices.DeleteFunc(s.flushes, func(other *flush) bool { return other == f })
		if err != nil {
			return err
		}
	}
	if s.isClosed() {
		return ErrClosed
	}
	err := s.refusal
	if s.refusals > 1 {
		err = fmt.Errorf("%w (and %d more)", err, s.refusals-1)
	}
	s.refusal, s.refusals = nil, 0
	return err
}

// Close gives up the chunks that are not ACKed, and disconnects. Call
// [Sender.Flush] first. Waiting and later calls return [ErrClosed].
func (s *Sender) Close() error {
	s.stop()
	s.mu.Lock()
	for _, chunk := range s.window.slots {
		s.settle(chunk, ErrClosed)
	}
	s.mu.Unlock()
	defer s.log.flush()
	return closeLinks(s.links)
}

func (s *Sender) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

// settle ends a chunk's stay in the window, and tells whoever waits.
func (s *Sender) settle(chunk *slot, err error) {
	if err != nil {
		s.refusal, s.refusals = cmp.Or(s.refusal, err), s.refusals+1
	}
	if s.options.OnResult != nil {
		for range chunk.sends {
			s.options.OnResult(chunk.id, err)
		}
	}
	for _, f := range s.flushes {
		if chunk.ticket <= f.ticket {
			f.left--
			if f.left == 0 {
				close(f.done)
			}
		}
	}
	chunk.leaveRoute()
	s.window.remove(chunk)
	s.freed++
	s.idleTicks = 0
}

// offerAmpleRoom wakes the Send that waits only once some room has built up, since that costs more than
// an ACK does. If the rest of the window is stuck, the next tick offers what there is.
func (s *Sender) offerAmpleRoom() {
	if s.freed >= min(s.window.chunks/8, 128) {
		s.offerRoom()
	}
}

func (s *Sender) offerRoom() {
	if s.blockedBytes > 0 && s.window.hasRoom(s.blockedBytes) {
		wakeup.Send(s.room)
	}
}
