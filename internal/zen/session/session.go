// Opening and closing a session, and what it says about its links.

package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/config"
	"slimhub/internal/zen/link"
)

const (
	// closeWait bounds Close, which a frozen peer could otherwise hold for as long as a put may block.
	closeWait = 2 * time.Second

	// All links together may hold these many bytes of incoming messages in each lane, and of outgoing ones.
	// A hub's slow lane lets 40 chunks of 1 MiB come at once.
	hubFastBytes, hubSlowBytes, hubQueuedBytes       = 4 << 20, 42 << 20, 8 << 20
	otherFastBytes, otherSlowBytes, otherQueuedBytes = 24 << 20, 80 << 20, 16 << 20
	// strangersBytes is each of the three for the links that the access rules allow nothing.
	strangersBytes = 128 << 10
)

// A Session is an open Zenoh session. [api.Session] describes its methods.
type Session struct {
	Settings api.Settings

	config *config.Config
	role   codec.Role
	id     []byte
	events events
	// identity and gate are nil unless the options have them.
	identity *api.Identity
	gate     api.Gate
	// own and onUplink are as in the options.
	own      string
	onUplink func()
	// Strangers have memory of their own, so that they can keep none from the links that have a role.
	memory, strangersMemory *link.Memory

	closing   context.Context
	stop      context.CancelFunc
	closed    atomic.Bool
	closeOnce func() error
	// running counts the goroutines that listen, dial and read.
	running    sync.WaitGroup
	listeners  []net.Listener
	handshakes handshakes
	// relayedGets counts the open gets of neighbours that went on to other neighbours.
	relayedGets    atomic.Int32
	relayedGetsMax int32
	// bills has one for each uplink. uplinkCap is nil unless the options have one.
	bills     []link.Bill
	uplinkCap *link.Cap
	// wastedBytes is as in [api.Network].
	wastedBytes atomic.Uint64

	// mu guards the rest.
	mu sync.RWMutex
	// turn belongs to whoever holds mu for writing.
	turn turn
	// declarations are this session's own. The map is nil once closing has begun.
	declarations map[*api.Declaration]struct{}
	// neighbours is nil once the links are being closed.
	neighbours map[*neighbour]struct{}
	lastSerial uint64
	// reserved has a channel for the id of each peer and router, which is closed when its link ends.
	reserved map[string]chan struct{}
	// placesTaken counts the neighbours, and the links that are about to become one.
	placesTaken int
	uplinks     []api.Uplink
	// certificateExpiry is the file's, or that of the identity at its latest dial.
	certificateExpiry time.Time
	routes            [codec.Subjects]table[declarers]
	// gateways are sent every message. An equal is among them until it has told all its declarations.
	gateways []*neighbour
	// audience is, by subject, the neighbours that want to hear of some declarations. Every sender
	// watches queryables and declares a subscriber, so one list would cost each of them a pass over all.
	audience [codec.Subjects]map[*neighbour]struct{}
	// interests are those of watchers and clients, which are passed on to gateways. wanted holds them by key.
	interests      map[interest]*sharedInterest
	wanted         interestSet
	lastInterestID uint32
	watchers       []*watcher
	// declaredBytes is the sum of all neighbours' own.
	declaredBytes int
}

// Check validates o, and the files that it names, without opening a socket.
func Check(o api.Options) (api.Settings, error) {
	c, err := config.Load(o)
	if err != nil {
		return api.Settings{}, err
	}
	return c.Settings, nil
}

// Open opens a session. A client fails unless it reaches one of its endpoints. A peer or router
// goes on trying them in the background, so success does not mean that anyone is there.
func Open(o api.Options) (*Session, error) {
	c, err := config.Load(o)
	if err != nil {
		return nil, err
	}
	memory, relayedGetsMax := link.NewMemory(otherFastBytes, otherSlowBytes, otherQueuedBytes), otherRelayedGetsMax
	if o.Hub {
		memory, relayedGetsMax = link.NewMemory(hubFastBytes, hubSlowBytes, hubQueuedBytes), hubRelayedGetsMax
	}
	s := &Session{
		Settings: c.Settings, config: c, id: c.ID, identity: o.Identity, gate: o.Gate,
		own: o.Own, onUplink: o.OnUplink, relayedGetsMax: int32(relayedGetsMax), bills: make([]link.Bill, len(c.Uplinks)), certificateExpiry: c.CertificateExpiry,
		memory: memory, strangersMemory: link.NewMemory(strangersBytes, strangersBytes, strangersBytes),
		role:         map[string]codec.Role{"router": codec.Router, "peer": codec.Peer, "client": codec.Client}[c.Mode],
		declarations: map[*api.Declaration]struct{}{}, neighbours: map[*neighbour]struct{}{},
		interests: map[interest]*sharedInterest{},
	}
	if o.UplinkBytesPerSecond > 0 {
		s.uplinkCap = &link.Cap{BytesPerSecond: o.UplinkBytesPerSecond}
	}
	if s.id == nil {
		s.id = randomID()
	}
	s.events.log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	s.closing, s.stop = context.WithCancel(context.Background())
	s.closeOnce = sync.OnceValue(s.close)
	err = s.listen()
	if err == nil {
		err = s.dial()
	}
	if err != nil {
		_ = s.Close() // nothing is queued yet
		return nil, err
	}
	return s, nil
}

// randomID has no zero as its last byte, which Zenoh would leave out.
func randomID() []byte {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // never fails
	id[len(id)-1] |= 0x10
	return id
}

// Network implements [api.Session].
func (s *Session) Network() api.Network {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e := &s.events
	n := api.Network{
		Connections: len(s.neighbours), Uplinks: slices.Clone(s.uplinks), CertificateExpiry: s.certificateExpiry,
		RefusedLinks: e.refused.total.Load(), BrokenLinks: e.broken.total.Load(),
		DeniedMessages: e.denied.total.Load(), UnsentMessages: e.dropped.total.Load(), WastedBytes: s.wastedBytes.Load(),
	}
	for i := range s.bills {
		n.UplinkInBytes += s.bills[i].InBytes.Load()
		n.UplinkOutBytes += s.bills[i].OutBytes.Load()
	}
	return n
}

// Close implements [api.Session].
func (s *Session) Close() error { return s.closeOnce() }

func (s *Session) close() error {
	ctx, cancel := api.WithRunningTimeout(context.Background(), closeWait)
	defer cancel()
	s.stop()
	for _, listener := range s.listeners {
		_ = listener.Close() // fails only if it is closed already
	}
	done := make(chan error, 1)
	go func() {
		s.endDeclarations()
		err := s.closeLinks(ctx)
		s.running.Wait()
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done(): // a callback is stuck, perhaps behind a link
		return errors.Join(api.ErrStuckPeer, s.closeLinks(ctx))
	}
}

func (s *Session) endDeclarations() {
	s.mu.Lock()
	declarations := slices.Collect(maps.Keys(s.declarations))
	s.declarations = nil
	s.mu.Unlock()
	for _, d := range declarations {
		d.Close()
	}
}

func (s *Session) closeLinks(ctx context.Context) error {
	s.closed.Store(true)
	s.mu.Lock()
	neighbours := s.neighbours
	s.neighbours = nil
	s.mu.Unlock()

	var closing sync.WaitGroup
	var stuck atomic.Bool
	for n := range neighbours {
		closing.Go(func() {
			if !n.link.Close(ctx) {
				stuck.Store(true)
			}
		})
	}
	closing.Wait()
	if stuck.Load() {
		return api.ErrStuckPeer
	}
	return nil
}
