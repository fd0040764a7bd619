// Accepting links, with a bound on how many are in their handshake.

package session

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/config"
	"slimhub/internal/zen/link"
)

const acceptPause = 10 * time.Millisecond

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
		if !s.handshakes.makeRoom(handshakesMax()) {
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
	guest := s.guestOf(conn, &o)
	o.Timeout, o.Passwords = s.config.AcceptTimeout, s.config.Passwords
	o.Greeted = func() { s.handshakes.greeted(conn) }
	var held reservation
	var policy *access.Policy
	o.Admit = func(remote link.Remote) (err error) {
		if s.role == codec.Router && remote.Role == codec.Router {
			return link.Refusal(codec.Unsupported, "it is a router, and a mesh of routers needs the full (zenoh-go) edition; --mode peer can serve it")
		}
		if policy, err = admit(guest); err != nil {
			return err
		}
		held, err = s.reserve(remote)
		return err
	}
	l, err := link.Accept(conn, o)
	if !s.handshakes.remove(conn) && err != nil {
		err = errors.New("its handshake was slow, and others were waiting")
	}
	var n *neighbour
	if err == nil {
		n, err = s.attach(l, endpoint, s.role, held, false, policy)
	}
	if err == nil {
		n.getsMax = guest.GetsMax()
		// A new goroutine, because a handshake grows the stack of this one.
		s.running.Go(func() {
			defer guest.Left()
			s.events.linkEnded(n, n.serve())
		})
		s.events.linkOpened(n)
		return
	}
	s.cancel(held)
	guest.Left()
	if s.closing.Err() == nil {
		s.events.refuse(conn.RemoteAddr().String(), endpoint.Name, err)
	}
}

func (s *Session) linkOptions(endpoint config.Endpoint) link.Options {
	c := s.config
	return link.Options{
		Role: s.role, ID: s.id, Lease: c.Lease, WireBatchBytes: c.WireBatchBytes, Priorities: c.QoS,
		TLS: endpoint.TLS, CloseOnExpiry: endpoint.CloseOnExpiry,
	}
}
