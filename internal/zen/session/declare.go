// Declarations: this session's own, and its neighbours'.

package session

import (
	"fmt"
	"slices"
	"sync"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/keyexpr"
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
		r = s.routes[subject].findOrAdd(key)
		r.value.local = append(r.value.local, c)
		s.announce(declarationKey{subject, key})
	}, func() {
		r.value.local = slices.DeleteFunc(r.value.local, func(other *callback) bool { return other == c })
		s.removeIfUnused(subject, r)
		s.announce(declarationKey{subject, key})
	})
}

// declare runs start under s.mu. The declaration's Close runs stop in the same way, and then takes running for good.
func (s *Session) declare(key string, running *sync.RWMutex, start, stop func()) (*api.Declaration, error) {
	if err := checkOwnKey(key); err != nil {
		return nil, fmt.Errorf("declare %q: %w", key, err)
	}
	s.lock()
	defer s.unlockAndNotify()
	if s.declarations == nil {
		return nil, api.ErrClosed
	}
	d := &api.Declaration{}
	d.Close = sync.OnceFunc(func() {
		s.lock()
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

func (n *neighbour) onDeclaration(m *codec.Message) {
	declares := m.Kind == codec.Declare
	if declares && m.Subject != codec.Scope && !n.allows(access.Ingress, declareMessages[m.Subject], m.Key) {
		return
	}
	s, id, key := n.session, declarationID{m.Subject, m.ID}, string(m.Key)
	s.lock()
	defer s.unlockAndNotify()
	switch r := n.declared[id]; {
	case n.ended:
	case m.Subject == codec.Scope:
		n.setScope(uint16(m.ID), key)
	case !declares:
		s.forget(n, id)
	case r == nil || r.key != key: // else it is said again, for another interest
		s.forget(n, id)
		// A gateway's may have crossed the end of the interest that it answers, and would never be taken back.
		if n.kind != gateway || s.asksFor(declarationKey{m.Subject, key}) {
			s.learn(n, id, key)
		}
	}
}

// setScope ends the scope if key is empty.
func (n *neighbour) setScope(scope uint16, key string) {
	if old, known := n.scopes[scope]; known {
		delete(n.scopes, scope)
		n.charge(-entryBytes - len(old))
	}
	if key != "" {
		put(&n.scopes, scope, key)
		n.charge(entryBytes + len(key))
	}
}

// learn notes one of a neighbour's declarations. It may pause.
func (s *Session) learn(n *neighbour, id declarationID, key string) {
	routes, siblings := &s.routes[id.subject], 0
	for _, r := range routes.siblings(key) {
		if r.key != key && r.value.remote[n] != nil {
			siblings++
		}
	}
	if !n.mayAddSibling(siblings) {
		return
	}
	r := routes.findOrAdd(key)
	put(&r.value.remote, n, append(r.value.remote[n], id.id))
	put(&n.declared, id, r)
	n.charge(entryBytes + len(key))
	s.announceRemote(declarationKey{id.subject, key})
}

// forget takes back one of a neighbour's declarations, if it is known. It may pause.
func (s *Session) forget(n *neighbour, id declarationID) {
	r := n.declared[id]
	if r == nil {
		return
	}
	delete(n.declared, id)
	n.charge(-entryBytes - len(r.key))
	ids := r.value.remote[n]
	at := slices.Index(ids, id.id)
	r.value.remote[n] = slices.Delete(ids, at, at+1)
	if len(ids) == 1 {
		delete(r.value.remote, n)
	}
	s.removeIfUnused(id.subject, r)
	s.turn.spend(len(ids))
	s.announceRemote(declarationKey{id.subject, r.key})
}

// announceRemote is announce for a neighbour's declaration, which this session's watchers care about too.
func (s *Session) announceRemote(d declarationKey) {
	for _, w := range s.watchers {
		if w.interest.covers(d.subject, d.key) {
			w.note(d.key, reaches(nil, s.routes[d.subject].find(d.key)))
		}
	}
	s.announce(d)
}

// onDeclareFinal ends the time in which an equal is sent everything, for want of knowing better.
func (n *neighbour) onDeclareFinal(m *codec.Message) {
	if s := n.session; n.kind == equal && m.Answers && m.InterestID == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.gateways = slices.DeleteFunc(s.gateways, func(other *neighbour) bool { return other == n })
	}
}
