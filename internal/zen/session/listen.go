// Accepting links, with bounds on how many are open and how many are in their handshake.

package session

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/config"
	"slimhub/internal/zen/link"
)

const (
	handshakesMax = 256
	// While all places are taken, a handshake that has had this long gives way to a new connection.
	handshakeGrace = time.Second
	// spareFiles are kept from links, for the ring and everything else.
	spareFiles  = 256
	acceptPause = 10 * time.Millisecond
)

func (s *Session) listen() error {
	for _, endpoint := range s.config.Listeners {
		if endpoint.Network == "unix" {
			removeStaleSocket(endpoint.Address)
		}
		// The lease does the work of TCP's keep-alive.
		listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(s.closing, endpoint.Network, endpoint.Address)
		if err != nil {
			return fmt.Errorf("open Zenoh on %s: %w", endpoint.Name, err)
		}
		s.listeners = append(s.listeners, listener)
		s.running.Go(func() { s.accept(listener, endpoint) })
	}
	return nil
}

// removeStaleSocket clears away the file that a killed process left behind.
func removeStaleSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // Listen reports it if this fails
	}
}

func (s *Session) accept(listener net.Listener, endpoint config.Endpoint) {
	for s.closing.Err() == nil {
		if !s.handshakes.makeRoom() {
			time.Sleep(acceptPause) // new connections wait in the kernel's queue
			continue
		}
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		} else if err != nil {
			s.events.refuse("unknown", endpoint.Name, err)
			time.Sleep(10 * acceptPause)
			continue
		}
		s.handshakes.add(conn)
		s.running.Go(func() { s.greet(conn, endpoint) })
	}
	s.handshakes.closeAll()
}

func (s *Session) greet(conn net.Conn, endpoint config.Endpoint) {
	o := s.linkOptions(endpoint)
	o.Timeout, o.Passwords = s.config.AcceptTimeout, s.config.Passwords
	var held reservation
	o.Admit = func(remote link.Remote) error {
		if err := s.admit(remote); err != nil {
			return err
		}
		return s.reserve(&held, remote)
	}
	l, err := link.Accept(conn, o)
	if !s.handshakes.remove(conn) && err != nil {
		err = errors.New("its handshake was slow, and others were waiting")
	}
	var n *neighbour
	if err == nil {
		n, err = s.attach(l, endpoint, s.role, held)
	}
	if err == nil {
		// A new goroutine, because a handshake grows the stack of this one.
		s.running.Go(func() { s.events.linkEnded(n, n.serve()) })
		s.events.linkOpened(n)
		return
	}
	s.release(held)
	if s.closing.Err() == nil {
		s.events.refuse(conn.RemoteAddr().String(), endpoint.Name, err)
	}
}

func (s *Session) linkOptions(endpoint config.Endpoint) link.Options {
	c := s.config
	return link.Options{
		Role: s.role, ID: s.id, Lease: c.Lease, BatchBytes: c.BatchBytes, Priorities: c.QoS, Memory: s.memory,
		TLS: endpoint.TLS, CloseOnExpiry: endpoint.CloseOnExpiry,
	}
}

func (s *Session) admit(remote link.Remote) error {
	if s.role == codec.Router && remote.Role == codec.Router {
		return link.Refusal(codec.Unsupported, "it is a router, and a mesh of routers needs the full (zenoh-go) edition; --mode peer can serve it")
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.checkRoom()
}

// checkRoom is for a caller that holds s.mu.
func (s *Session) checkRoom() error {
	open := len(s.neighbours)
	if open >= s.config.MaxConnections {
		return link.Refusal(codec.TooManySessions, fmt.Sprintf("%d connections are open, which is the limit; --max-connections raises it", open))
	}
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil && uint64(open) >= files.Cur-min(files.Cur/2, spareFiles+handshakesMax) {
		return link.Refusal(codec.TooManySessions, fmt.Sprintf("%d connections are open, and the process may open only %d files; LimitNOFILE raises that", open, files.Cur))
	}
	return nil
}

// handshakes are the connections that are not links yet, oldest first.
type handshakes struct {
	mu      sync.Mutex
	pending []handshake
}

type handshake struct {
	conn  net.Conn
	since time.Time
}

func (h *handshakes) makeRoom() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.pending) >= handshakesMax && time.Since(h.pending[0].since) > handshakeGrace {
		_ = h.pending[0].conn.Close() // its goroutine counts it
		h.pending = slices.Delete(h.pending, 0, 1)
	}
	return len(h.pending) < handshakesMax
}

func (h *handshakes) add(conn net.Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pending = append(h.pending, handshake{conn, time.Now()})
}

// remove reports whether conn still had its place.
func (h *handshakes) remove(conn net.Conn) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := len(h.pending)
	h.pending = slices.DeleteFunc(h.pending, func(p handshake) bool { return p.conn == conn })
	return len(h.pending) < before
}

func (h *handshakes) closeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.pending {
		_ = p.conn.Close()
	}
}
