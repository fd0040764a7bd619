// Who has declared which key, and so where a message goes.

package session

import (
	"cmp"
	"slices"

	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/keyexpr"
)

// A route is one key expression, and all who have declared it.
type route = row[declarers]

type declarers struct {
	local []*callback
	// remote has the ids under which each neighbour has declared the key.
	remote map[*neighbour][]uint32
}

func (s *Session) removeIfUnused(subject codec.Subject, r *route) {
	if len(r.value.local)+len(r.value.remote) == 0 {
		s.routes[subject].remove(r)
	}
}

// relays reports whether what one neighbour sends or declares may reach another. A nil one is this session.
func relays(from, to *neighbour) bool {
	return from != to && (from == nil || to == nil || from.kind == client || to.kind == client)
}

// reaches reports whether anyone has declared the route whom a neighbour, or this session, can reach.
func reaches(from *neighbour, r *route) bool {
	if r == nil {
		return false
	}
	if from != nil && len(r.value.local) > 0 {
		return true
	}
	for to := range r.value.remote {
		if relays(from, to) {
			return true
		}
	}
	return false
}

// reachesAny is reaches for every route that intersects a key. It may pause.
func (s *Session) reachesAny(from *neighbour, d declarationKey, held *turn) bool {
	for r := range matching(&s.routes[d.subject], d.key, held) {
		if reaches(from, r) {
			return true
		}
	}
	return false
}

// A reach says which uplinks a message goes to.
type reach uint8

const (
	// everyGateway is Zenoh's way: a gateway gets the message whether it has declared its key or not.
	everyGateway reach = iota
	declaredOnly
	noUplink
)

// destinations appends the callbacks and the neighbours that a message on key goes to, each once.
func (s *Session) destinations(subject codec.Subject, key []byte, from *neighbour, reach reach, local []*callback, remote []*neighbour) ([]*callback, []*neighbour) {
	s.mu.RLock()
	for _, to := range s.gateways {
		if relays(from, to) && reach != declaredOnly {
			remote = append(remote, to)
		}
	}
	mayRepeat, held := false, turn{lock: s.mu.RLocker()}
	for r := range matching(&s.routes[subject], key, &held) {
		if from != nil {
			local = append(local, r.value.local...)
		}
		before := len(remote)
		for to := range r.value.remote {
			// The comparison with the last keeps the list short when one neighbour has thousands of the routes.
			if relays(from, to) && (before == 0 || to != remote[before-1]) {
				remote = append(remote, to)
			}
		}
		mayRepeat = mayRepeat || before > 0 && len(remote) > before
	}
	s.mu.RUnlock()
	if from != nil && held.spent > 0 {
		from.pace.owe(held.spent)
	}
	if len(remote) > 0 && (reach == noUplink || len(local) > 0 && s.own != "" && keyexpr.Includes(s.own, key)) {
		remote = slices.DeleteFunc(remote, (*neighbour).isUplink)
	}
	if mayRepeat {
		slices.SortFunc(remote, func(a, b *neighbour) int { return cmp.Compare(a.serial, b.serial) })
		remote = slices.Compact(remote)
	}
	return local, remote
}
