// Declarations: this session's own, and its neighbours', which have a bound.

package session

import (
	"fmt"
	"slices"
	"sync"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/keyexpr"
	"slimhub/internal/zen/link"
)

// Each declaration, scope and interest counts as its key and entryBytes, and so does each declaration
// that is told to a neighbour. A neighbour under declaredBytesMin never pays for what others have taken.
const (
	entryBytes       = 256
	declaredBytesMin = 4 << 10
	// A client speaks for itself, and a peer or router for all its clients.
	clientBytesMax   = 1 << 20
	declaredBytesMax = 16 << 20
)

// declareMessages is what the access rules call a declaration of each subject.
var declareMessages = [codec.Subjects]access.Message{
	codec.Subscriber: access.DeclareSubscriber, codec.Queryable: access.DeclareQueryable, codec.Token: access.LivelinessToken,
}

type declarationID struct {
	subject codec.Subject
	id      uint32
}

// A callback is a subscription or a queryable of this session.
type callback struct {
	// running is held for reading, by TryRLock, during each call. Closing takes it for writing and keeps it.
	running sync.RWMutex
	sample  func(api.Sample)
	query   func(api.Query)
}

// Subscribe implements [api.Session].
func (s *Session) Subscribe(key string, handle func(api.Sample)) (*api.Declaration, error) {
	return s.declareCallback(codec.Subscriber, key, &callback{sample: handle})
}

// Serve implements [api.Session].
func (s *Session) Serve(key string, handle func(api.Query)) (*api.Declaration, error) {
	return s.declareCallback(codec.Queryable, key, &callback{query: handle})
}

func (s *Session) declareCallback(subject codec.Subject, key string, c *callback) (*api.Declaration, error) {
	var r *route
	return s.declare(key, &c.running, func() {
		r = s.routes[subject].route(key)
		r.local = append(r.local, c)
		s.announce(subject, key)
	}, func() {
		r.local = slices.DeleteFunc(r.local, func(other *callback) bool { return other == c })
		s.routes[subject].removeIfUnused(r)
		s.announce(subject, key)
	})
}

// declare runs start under s.mu. The declaration's Close runs stop in the same way, and then takes running for good.
func (s *Session) declare(key string, running *sync.RWMutex, start, stop func()) (*api.Declaration, error) {
	if err := checkOwnKey(key); err != nil {
		return nil, fmt.Errorf("declare %q: %w", key, err)
	}
	s.mu.Lock()
	defer s.unlockAndNotify()
	if s.declarations == nil {
		return nil, api.ErrClosed
	}
	d := &api.Declaration{}
	d.Close = sync.OnceFunc(func() {
		s.mu.Lock()
		stop()
		delete(s.declarations, d)
		s.mu.Unlock()
		running.Lock()
	})
	s.declarations[d] = struct{}{}
	start()
	return d, nil
}

func checkOwnKey[K keyexpr.Text](key K) error {
	if len(key) > keyBytesMax {
		return fmt.Errorf("the key has %d bytes, and the limit is %d", len(key), keyBytesMax)
	}
	return keyexpr.Check(key)
}

func (n *neighbour) onDeclaration(m *codec.Message) error {
	declares := m.Kind == codec.Declare
	if declares && m.Subject != codec.Scope && !n.allows(access.Ingress, declareMessages[m.Subject], m.Key) {
		return nil
	}
	s, id, key := n.session, declarationID{m.Subject, m.ID}, string(m.Key)
	s.mu.Lock()
	defer s.unlockAndNotify()
	if m.Subject == codec.Scope {
		return n.setScope(uint16(m.ID), key)
	}
	if r := n.declared[id]; r != nil && declares && r.key == key {
		return nil // said again, for another interest
	}
	s.forget(n, id)
	if !declares {
		return nil
	}
	r := s.routes[m.Subject].route(key)
	r.remote[n]++
	put(&n.declared, id, r)
	s.announceRemote(m.Subject, key)
	return n.charge(entryBytes + len(key))
}

// setScope ends the scope if key is empty.
func (n *neighbour) setScope(scope uint16, key string) error {
	if old, known := n.scopes[scope]; known {
		delete(n.scopes, scope)
		n.refund(entryBytes + len(old))
	}
	if key == "" {
		return nil
	}
	put(&n.scopes, scope, key)
	return n.charge(entryBytes + len(key))
}

// forget takes back one of a neighbour's declarations, if it is known.
func (s *Session) forget(n *neighbour, id declarationID) {
	r := n.declared[id]
	if r == nil {
		return
	}
	delete(n.declared, id)
	n.refund(entryBytes + len(r.key))
	r.remote[n]--
	if r.remote[n] == 0 {
		delete(r.remote, n)
	}
	s.routes[id.subject].removeIfUnused(r)
	s.announceRemote(id.subject, r.key)
}

// onDeclareFinal ends the time in which a peer is sent everything, for want of knowing better.
func (n *neighbour) onDeclareFinal(m *codec.Message) {
	if s := n.session; n.mutual && m.Answers && m.InterestID == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.gateways = slices.DeleteFunc(s.gateways, func(other *neighbour) bool { return other == n })
	}
}

// charge counts memory that is held for the neighbour. Its error says that the link must end.
func (n *neighbour) charge(bytes int) error {
	s := n.session
	n.declaredBytes += bytes
	s.declaredBytes += bytes
	shared := s.declaredBytes - len(s.neighbours)*declaredBytesMin
	if n.client && n.declaredBytes > clientBytesMax || n.declaredBytes > declaredBytesMin && shared > declaredBytesMax {
		return link.Broken("it has too many declarations")
	}
	return nil
}

func (n *neighbour) refund(bytes int) {
	n.declaredBytes -= bytes
	n.session.declaredBytes -= bytes
}

// put makes a map only when it gets its first entry, since most neighbours need few of theirs.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
