// One link to each peer or router. Zenoh takes two links with one id for one session, and may answer
// on either, so the second is refused during its handshake.

package session

import (
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/link"
)

// A reservation is a handshake's or a link's hold on the other side's id. The zero value holds none.
type reservation struct {
	id       string
	released chan struct{}
}

// linkedError says that there is a link to that node already, until released is closed.
type linkedError struct{ released <-chan struct{} }

func (linkedError) Error() string { return "there is a link to that node already" }
func (linkedError) Unwrap() error { return codec.TooManyLinks }

func (s *Session) reserve(r *reservation, remote link.Remote) error {
	if remote.Role == codec.Client || s.role == codec.Client {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if released, held := s.reserved[string(remote.ID)]; held {
		return linkedError{released}
	}
	*r = reservation{string(remote.ID), make(chan struct{})}
	put(&s.reserved, r.id, r.released)
	return nil
}

func (s *Session) release(r reservation) {
	if r.released == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.reserved, r.id)
	close(r.released)
}
