// Interests: which declarations a neighbour wants to hear of, and telling it as they come and go.
// Unless it says otherwise, a function here is for a caller that holds Session.mu.

package session

import (
	"time"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/keyexpr"
)

type interest struct {
	key   string // "" is every key
	wants uint8  // a bit for each subject
	// aggregate asks for one declaration under key, for as long as any matches.
	aggregate bool
}

func (i interest) covers(subject codec.Subject, key string) bool {
	return i.wants&(1<<subject) != 0 && (i.key == "" || keyexpr.Intersects(i.key, key))
}

func (i interest) aggregates(subject codec.Subject) bool {
	return i.aggregate && i.key != "" && subject != codec.Token
}

// A sharedInterest is one that gateways have been told of, on behalf of all who have it.
type sharedInterest struct {
	id    uint32
	users int
}

type declarationKey struct {
	subject codec.Subject
	key     string
}

// everything is the interest of a gateway or of a peer's peer, which they need not state.
var everything = interest{wants: 1<<codec.Subjects - 1}

// introduce tells a new gateway or peer all that it must know.
func (s *Session) introduce(n *neighbour) {
	for d := range s.declarationsFor(n, everything) {
		n.setTold(d, true, codec.Message{})
	}
	if n.mutual {
		n.tell(codec.Message{Kind: codec.DeclareFinal, Answers: true})
		return
	}
	for i, shared := range s.interests {
		n.tell(interestMessage(i, shared.id))
	}
}

// declarationsFor is what an interest of the neighbour comes to now.
func (s *Session) declarationsFor(n *neighbour, i interest) map[declarationKey]struct{} {
	found := map[declarationKey]struct{}{}
	for subject := codec.Subscriber; subject < codec.Subjects; subject++ {
		for _, r := range s.routes[subject].byKey {
			switch {
			case !i.covers(subject, r.key) || !r.reaches(n):
			case i.aggregates(subject):
				found[declarationKey{subject, i.key}] = struct{}{}
			default:
				found[declarationKey{subject, r.key}] = struct{}{}
			}
		}
	}
	return found
}

// onInterest takes Session.mu itself.
func (n *neighbour) onInterest(m *codec.Message) error {
	i := interest{key: string(m.Key), wants: m.Wants, aggregate: m.Aggregate}
	if i.wants&(1<<codec.Token) != 0 && !n.allowsLiveliness(m) {
		i.wants = 0
	}
	s := n.session
	s.mu.Lock()
	defer restAfter(time.Now())
	defer s.unlockAndNotify()
	if old, known := n.interests[m.ID]; known {
		delete(n.interests, m.ID)
		s.dropInterest(n, old)
		// These are not taken back: Zenoh would go on believing that nobody wants its puts on their keys.
		for d := range n.told {
			if !s.due(n, d) {
				delete(n.told, d)
				n.refund(entryBytes)
			}
		}
	}
	if m.Current {
		answer := codec.Message{Answers: true, InterestID: m.ID}
		for d := range s.declarationsFor(n, i) {
			if m.Future {
				n.setTold(d, true, answer)
			} else {
				n.declare(d, 0, answer)
			}
		}
		answer.Kind = codec.DeclareFinal
		n.tell(answer)
	}
	if !m.Future {
		return nil
	}
	put(&n.interests, m.ID, i)
	s.audience[n] = struct{}{}
	if n.client {
		s.shareInterest(i)
	}
	return n.charge(entryBytes + len(i.key))
}

// restAfter keeps a stream of interests, each of which searches every route, from holding Session.mu
// for more than a tenth of the time. Only that neighbour's link waits.
func restAfter(began time.Time) {
	if took := time.Since(began); took > 100*time.Microsecond {
		time.Sleep(min(9*took, 50*time.Millisecond))
	}
}

func (n *neighbour) allowsLiveliness(m *codec.Message) bool {
	message, key := access.LivelinessQuery, m.Key
	if m.Future {
		message = access.DeclareLivelinessSubscriber
	}
	if len(key) == 0 {
		key = []byte("**")
	}
	return n.allows(access.Ingress, message, key)
}

func (s *Session) dropInterest(n *neighbour, i interest) {
	n.refund(entryBytes + len(i.key))
	if n.client {
		s.unshareInterest(i)
	}
}

// announce brings every neighbour up to date, after a declaration of key has come or gone.
func (s *Session) announce(subject codec.Subject, key string) {
	for n := range s.audience {
		s.refresh(n, declarationKey{subject, key})
		for _, i := range n.interests {
			if i.aggregates(subject) && i.covers(subject, key) {
				s.refresh(n, declarationKey{subject, i.key})
			}
		}
	}
}

// announceRemote is announce for a neighbour's declaration, which this session's watchers care about too.
func (s *Session) announceRemote(subject codec.Subject, key string) {
	s.announce(subject, key)
	for _, w := range s.watchers {
		w.stale = w.stale || w.interest.covers(subject, key)
	}
}

// refresh declares a key to a neighbour, or takes it back, if what it was told is no longer right.
func (s *Session) refresh(n *neighbour, d declarationKey) { n.setTold(d, s.due(n, d), codec.Message{}) }

// due reports whether a neighbour should know of a declaration now.
func (s *Session) due(n *neighbour, d declarationKey) bool {
	routes := &s.routes[d.subject]
	wantsEach, due := n.gateway || n.mutual, false
	for _, i := range n.interests {
		if !i.aggregates(d.subject) {
			wantsEach = wantsEach || i.covers(d.subject, d.key)
		} else if i.key == d.key && i.wants&(1<<d.subject) != 0 {
			due = due || anyReaches(routes, d.key, n)
		}
	}
	r := routes.byKey[d.key]
	return due || wantsEach && r != nil && r.reaches(n)
}

func anyReaches(t *table, key string, from *neighbour) bool {
	for r := range matching(t, key) {
		if r.reaches(from) {
			return true
		}
	}
	return false
}

// setTold says what has changed. As an answer to an interest, a declaration is repeated even if nothing has.
func (n *neighbour) setTold(d declarationKey, due bool, answer codec.Message) {
	id, told := n.told[d]
	switch {
	case told && !due:
		delete(n.told, d)
		n.refund(entryBytes)
		n.tell(codec.Message{Kind: codec.Undeclare, Subject: d.subject, ID: id})
	case told && answer.Answers:
		n.declare(d, id, answer)
	case !told && due && n.declare(d, n.lastToldID+1, answer):
		n.lastToldID++
		put(&n.told, d, n.lastToldID)
		if err := n.charge(entryBytes); err != nil {
			n.link.Abort(err)
		}
	}
}

// declare reports whether the access rules let the neighbour know. That they do not is how roles
// work, and no message is lost by it, so it is not counted as a denial.
func (n *neighbour) declare(d declarationKey, id uint32, m codec.Message) bool {
	m.Kind, m.Subject, m.ID, m.Key = codec.Declare, d.subject, id, []byte(d.key)
	allowed := n.policy.Allows(access.Egress, declareMessages[d.subject], m.Key)
	if allowed {
		n.tell(m)
	}
	return allowed
}
