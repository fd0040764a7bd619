// Who has declared which key, and so where a message goes.

package session

import (
	"cmp"
	"iter"
	"slices"

	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/keyexpr"
)

// A route is one key expression, and all who have declared it.
type route struct {
	key    string
	local  []*callback
	remote map[*neighbour]int // how many times each has
}

// A table finds a plain key by one look-up, so thousands of senders with a key each cost a put nothing.
type table struct {
	byKey map[string]*route
	wild  []*route // those of byKey that have wildcards
}

// route returns the one for key, which is new if need be.
func (t *table) route(key string) *route {
	r := t.byKey[key]
	if r != nil {
		return r
	}
	if t.byKey == nil {
		t.byKey = map[string]*route{}
	}
	r = &route{key: key, remote: map[*neighbour]int{}}
	t.byKey[key] = r
	if keyexpr.IsWild(key) {
		t.wild = append(t.wild, r)
	}
	return r
}

func (t *table) removeIfUnused(r *route) {
	if len(r.local)+len(r.remote) > 0 {
		return
	}
	delete(t.byKey, r.key)
	if keyexpr.IsWild(r.key) {
		t.wild = slices.DeleteFunc(t.wild, func(other *route) bool { return other == r })
	}
}

// matching yields the routes that intersect key.
func matching[K keyexpr.Text](t *table, key K) iter.Seq[*route] {
	return func(yield func(*route) bool) {
		if keyexpr.IsWild(key) {
			for _, r := range t.byKey {
				if keyexpr.Intersects(r.key, key) && !yield(r) {
					return
				}
			}
			return
		}
		if r := t.byKey[string(key)]; r != nil && !yield(r) {
			return
		}
		for _, r := range t.wild {
			if keyexpr.Intersects(r.key, key) && !yield(r) {
				return
			}
		}
	}
}

// relays reports whether what one neighbour sends or declares may reach another. A nil one is this session.
func relays(from, to *neighbour) bool {
	return from != to && (from == nil || to == nil || from.client || to.client)
}

// reaches reports whether anyone has declared the route whom a neighbour, or this session, can reach.
func (r *route) reaches(from *neighbour) bool {
	if from != nil && len(r.local) > 0 {
		return true
	}
	for to := range r.remote {
		if relays(from, to) {
			return true
		}
	}
	return false
}

// destinations appends the callbacks and the neighbours that a message on key goes to, each once.
func (s *Session) destinations(subject codec.Subject, key []byte, from *neighbour, local []*callback, remote []*neighbour) ([]*callback, []*neighbour) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, to := range s.gateways {
		if relays(from, to) {
			remote = append(remote, to)
		}
	}
	mayRepeat := false
	for r := range matching(&s.routes[subject], key) {
		if from != nil {
			local = append(local, r.local...)
		}
		before := len(remote)
		for to := range r.remote {
			if relays(from, to) {
				remote = append(remote, to)
			}
		}
		mayRepeat = mayRepeat || before > 0 && len(remote) > before
	}
	if mayRepeat {
		slices.SortFunc(remote, func(a, b *neighbour) int { return cmp.Compare(a.serial, b.serial) })
		remote = slices.Compact(remote)
	}
	return local, remote
}
