// Which links are let in: no more than the limit, and one to each peer or router. Zenoh takes two
// links with one id for one session, and may answer on either.

package session

import (
	"fmt"
	"math"
	"sync"
	"syscall"

	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/link"
)

// spareFiles are kept from links, for the ring and everything else.
const spareFiles = 256

// A reservation is a link's place under the limit, and its hold on a peer's or router's id. It is made
// before the handshake's last message, so a link that was let in cannot lose it to a later one.
// The zero value holds nothing.
type reservation struct {
	placed   bool
	id       string
	released chan struct{}
}

// linkedError says that there is a link to that node already, until released is closed.
type linkedError struct{ released <-chan struct{} }

func (linkedError) Error() string { return "there is a link to that node already" }
func (linkedError) Unwrap() error { return codec.TooManyLinks }

func (s *Session) reserve(remote link.Remote) (reservation, error) {
	unique := remote.Role != codec.Client && s.role != codec.Client
	s.mu.Lock()
	defer s.mu.Unlock()
	if released, held := s.reserved[string(remote.ID)]; unique && held {
		return reservation{}, linkedError{released}
	}
	if err := s.checkRoom(); err != nil {
		return reservation{}, err
	}
	s.placesTaken++
	r := reservation{placed: true}
	if unique {
		r.id, r.released = string(remote.ID), make(chan struct{})
		put(&s.reserved, r.id, r.released)
	}
	return r, nil
}

// cancel is for a link that never opened.
func (s *Session) cancel(r reservation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release(r)
}

// release is for a caller that holds s.mu.
func (s *Session) release(r reservation) {
	if r.placed {
		s.placesTaken--
	}
	if r.released != nil {
		delete(s.reserved, r.id)
		close(r.released)
	}
}

// checkRoom is for a caller that holds s.mu.
func (s *Session) checkRoom() error {
	open := s.placesTaken
	if open >= s.config.MaxConnections {
		return link.Refusal(codec.TooManySessions, fmt.Sprintf("%d connections are open, which is the limit; --max-connections raises it", open))
	}
	if files := filesMax(); open >= files-min(files/4, spareFiles)-handshakesMax() {
		return link.Refusal(codec.TooManySessions, fmt.Sprintf("%d connections are open, and the process may open only %d files; LimitNOFILE raises that", open, files))
	}
	return nil
}

// filesMax is asked for once: Go has raised it as far as it may before the program starts.
var filesMax = sync.OnceValue(func() int {
	files := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // fails only for an unknown resource
	return int(min(files.Cur, math.MaxInt32))
})
