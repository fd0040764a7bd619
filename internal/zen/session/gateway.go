// Asking gateways for the declarations that this session's watchers and its clients want to hear of.
// Every function here is for a caller that holds Session.mu.
//
// A gateway is never asked for an aggregate. Some give one and some declare the real keys, and nothing in
// the answer says which, so there would be no telling what to forget when an interest ends.

package session

import (
	"slices"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/codec"
)

// A sharedInterest is one that gateways have been told of, on behalf of all who have it.
type sharedInterest struct {
	id    uint32
	users int
}

// introduce tells a new gateway or equal all that it must know. It may pause.
func (s *Session) introduce(n *neighbour) {
	n.answer(everything, codec.Message{}, true)
	if n.kind == equal {
		n.tell(codec.Message{Kind: codec.DeclareFinal, Answers: true})
		return
	}
	for i, shared := range s.interests {
		n.tellInterest(i, shared.id, true)
		s.turn.spend(0)
	}
}

// tellInterest states an interest or ends it, if the neighbour is a gateway and the access rules allow it.
func (n *neighbour) tellInterest(i interest, id uint32, begins bool) {
	denied := i.wants&(1<<codec.Token) != 0 && !n.policy.Allows(access.Egress, access.DeclareLivelinessSubscriber, i.ruleKey())
	if n.kind == gateway && !denied {
		n.tell(codec.Message{Kind: codec.Interest, ID: id, Key: []byte(i.key), Wants: i.wants, Current: begins, Future: begins})
	}
}

// shareInterest asks the gateways for matching declarations, unless they have been asked already.
func (s *Session) shareInterest(i interest) {
	i.aggregate = false
	shared := s.interests[i]
	if shared == nil {
		s.lastInterestID++
		shared = &sharedInterest{id: s.lastInterestID}
		s.interests[i] = shared
		s.wanted.count(i, 1)
		for _, n := range s.gateways {
			n.tellInterest(i, shared.id, true)
		}
	}
	shared.users++
}

// unshareInterest may pause.
func (s *Session) unshareInterest(i interest) {
	i.aggregate = false
	shared := s.interests[i]
	shared.users--
	if shared.users > 0 {
		return
	}
	delete(s.interests, i)
	s.wanted.count(i, -1)
	for _, n := range s.gateways {
		n.tellInterest(i, shared.id, false)
	}
	for subject := range i.subjects {
		for r := range matching(&s.routes[subject], i.key, &s.turn) {
			s.forgetUnlessAskedFor(subject, r)
		}
	}
}

// forgetUnlessAskedFor takes back what gateways have declared, once no interest covers it. They will say no more
// about it, so it would stay for ever.
func (s *Session) forgetUnlessAskedFor(subject codec.Subject, r *route) {
	for n, ids := range r.value.remote {
		if ids = slices.Clone(ids); n.kind == gateway && !s.asksFor(declarationKey{subject, r.key}) {
			for _, id := range ids {
				s.forget(n, declarationID{subject, id})
			}
		}
	}
}

// asksFor reports whether a shared interest covers d. The search may miss one that begins during
// a pause, so then the answer is yes: to keep a declaration is the lesser harm.
func (s *Session) asksFor(d declarationKey) bool {
	newest := s.lastInterestID
	asked, _ := s.wanted.covers(d, &s.turn)
	return asked || s.lastInterestID != newest
}
