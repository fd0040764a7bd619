// Package send keeps each chunk until some hub has ACKed it. It is the inside of the client's Sender.
//
// Send copies a chunk into a slot (unacked.go), and places that in the queue of the
// best hub (route.go). Each endpoint has a goroutine that puts its hubs' queues in batches, so Send never waits
// for a socket (outbox.go). Receipts come in Zenoh's callbacks, and settle slots (answers.go).
// allowance.go says how many bytes may be in flight, and repeat.go when a chunk is sent again.
//
// One mutex guards a Sender and all its parts. It is never held across a call into Zenoh.
package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// The errors that the client exports.
var (
	ErrClosed   = errors.New("the sender is closed")
	ErrEmpty    = errors.New("the chunk is empty")
	ErrTooLarge = errors.New("the chunk is too large")
)

const (
	unackedChunksDefault = 1024
	unackedBytesDefault  = 8 << 20
)

// Options are the client's SenderOptions.
type Options struct {
	// UnackedChunks and UnackedBytes bound what has been sent and not yet ACKed.
	UnackedChunks int
	UnackedBytes  int64
	Unpaced       bool
	OnResult      func(wire.ID, error)
	OnProgress    func()
}

// A Sender's methods are described where the client exports them.
type Sender struct {
	options  Options
	hubs     *reach.Hubs
	outboxes map[*reach.Endpoint]*outbox
	began    time.Time
	stop     context.CancelFunc
	closed   <-chan struct{}
	turn     chan struct{} // turn is held by the one Send that waits for room.
	room     chan struct{} // room wakes that Send.

	mu       sync.Mutex
	unacked  unacked
	waiting  queue // waiting has the chunks that no hub can take now.
	routes   []*route
	placed   uint64 // placed counts placements, so that equal hubs take turns.
	cutShort int    // cutShort counts the large chunks whose link dropped under them.

	timer          *time.Timer   // timer calls onTick. It is nil until the first Send.
	ticking        bool          // ticking says that the timer is set.
	idleTicks      int           // idleTicks counts the ticks since a chunk was last settled.
	waitingSurveys reach.Backoff // waitingSurveys spaces the surveys that look for a hub for the waiting chunks.

	blockedBytes int // blockedBytes is the size of the Send that waits for room, or 0.
	freed        int // freed counts the chunks settled since that Send began to wait.
	flushes      []*flush
	refusal      error // refusal is the first since the last Flush, and refusals counts them all.
	refusals     int
}

// A flush is a call of Flush. It waits for the chunks whose ticket is not above its own.
type flush struct {
	ticket uint64
	left   int
	done   chan struct{}
}

// New starts a sender, which watches the hubs from now on and closes them with itself.
func New(hubs *reach.Hubs, options Options) *Sender {
	ctx, stop := context.WithCancel(context.Background())
	s := &Sender{
		options: options, hubs: hubs, began: time.Now(), outboxes: map[*reach.Endpoint]*outbox{}, stop: stop, closed: ctx.Done(),
		turn: make(chan struct{}, 1), room: make(chan struct{}, 1),
		unacked: unacked{
			chunksMax: cmp.Or(options.UnackedChunks, unackedChunksDefault), bytesMax: cmp.Or(options.UnackedBytes, unackedBytesDefault), slots: map[wire.ID]*slot{},
		},
	}
	for _, e := range hubs.Endpoints {
		s.outboxes[e] = &outbox{endpoint: e, token: wire.NewToken(), wake: make(chan struct{}, 1)}
	}
	hubs.Watch(ctx, s, reach.Seldom, zen.Normal) // an idle sender hears of new hubs by their frames too
	return s
}

// elapsed puts a time on the clock of the gauges.
func (s *Sender) elapsed(t time.Time) time.Duration { return t.Sub(s.began) }

// Send copies a chunk in, and waits only for room.
func (s *Sender) Send(ctx context.Context, id wire.ID, payload []byte) error {
	if len(payload) == 0 {
		return fmt.Errorf("chunk %s: %w", wire.FormatID(id), ErrEmpty)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blockedBytes > 0 || !s.unacked.hasRoom(len(payload)) {
		if err := s.awaitRoom(ctx, len(payload)); err != nil {
			return err
		}
	}
	if s.isClosed() {
		return ErrClosed
	}
	chunk := s.unacked.add(id, payload)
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
	for !s.unacked.hasRoom(size) {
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

// Flush waits until every earlier chunk is settled, and returns the first refusal since the last Flush.
func (s *Sender) Flush(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if left := len(s.unacked.slots); left > 0 {
		f := &flush{ticket: s.unacked.lastTicket, left: left, done: make(chan struct{})}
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

// Close gives up the chunks that are not ACKed, and disconnects.
func (s *Sender) Close() error {
	s.stop()
	s.mu.Lock()
	for _, chunk := range s.unacked.slots {
		s.settle(chunk, ErrClosed)
	}
	s.mu.Unlock()
	return s.hubs.Close()
}

func (s *Sender) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

// settle frees a chunk's slot, and tells whoever waits.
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
	s.unacked.remove(chunk)
	s.freed++
	s.idleTicks = 0
}

// offerAmpleRoom wakes the Send that waits only once some room has built up, since that costs more than
// an ACK does. If the other chunks are stuck, the next tick offers what there is.
func (s *Sender) offerAmpleRoom() {
	if s.freed >= min(s.unacked.chunks/8, 128) {
		s.offerRoom()
	}
}

func (s *Sender) offerRoom() {
	if s.blockedBytes > 0 && s.unacked.hasRoom(s.blockedBytes) {
		wakeup.Send(s.room)
	}
}
