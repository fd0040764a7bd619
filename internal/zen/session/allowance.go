// How much a neighbour may declare, and which link is closed when all together have too much.
// Every function here is for a caller that holds Session.mu.

package session

import "slimhub/internal/zen/link"

const (
	// Each declaration, scope and interest counts as its key and entryBytes.
	entryBytes = 256
	// toldBytes is the cost of remembering that a neighbour was told of a declaration.
	toldBytes      = 64
	clientBytesMax = 1 << 20
	// declaredBytesMax is what all neighbours may hold together, beyond declaredBytesMin for each.
	declaredBytesMin = 4 << 10
	declaredBytesMax = 16 << 20
)

// An allowance is what one neighbour may declare.
type allowance struct {
	bytes int
	// siblings bounds its keys that are the same up to their first wildcard, since a put is compared with each of those.
	siblings int
}

var (
	clientAllowance = allowance{bytes: clientBytesMax, siblings: 64}
	// A peer or router speaks for all its clients.
	nodeAllowance = allowance{bytes: declaredBytesMax, siblings: 256}
	// A stranger can declare nothing but scopes.
	strangerAllowance = allowance{bytes: 64 << 10}
)

// charge counts memory that is held for the neighbour, or with a negative number is freed.
func (n *neighbour) charge(bytes int) {
	s := n.session
	if n.ended {
		return
	}
	n.declaredBytes += bytes
	s.declaredBytes += bytes
	switch {
	case bytes <= 0:
	// What it was told is the doing of others.
	case n.declaredBytes-len(n.told)*toldBytes > n.allowance.bytes:
		n.cutOff(link.Broken("it has too many declarations"))
	case s.declaredBytes > declaredBytesMax+len(s.neighbours)*declaredBytesMin:
		greediest := n
		for other := range s.neighbours {
			if other.declaredBytes > greediest.declaredBytes {
				greediest = other
			}
		}
		greediest.cutOff(link.Broken("all links together have too many declarations, and it has the most"))
	}
}

// mayAddSibling reports whether a neighbour that has count keys with one stem may have another. If not, a client
// is closed. Others depend on the link of a peer or router, which may only have passed the key on.
func (n *neighbour) mayAddSibling(count int) bool {
	switch {
	case count < n.allowance.siblings:
		return true
	case n.kind == client:
		n.cutOff(link.Broken("over %d of its keys are the same up to their first wildcard", n.allowance.siblings))
	default:
		n.overflowed = true
	}
	return false
}

// cutOff ends the link, and frees its share at once, though serve takes a moment to remove its declarations.
func (n *neighbour) cutOff(cause error) {
	n.link.Abort(cause)
	n.charge(-n.declaredBytes)
	n.ended = true
}
