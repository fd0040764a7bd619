// Interests: which declarations a neighbour wants to hear of, and telling it as they come and go.
// Unless it says otherwise, a function here is for a caller that holds Session.mu, and may pause.

package session

import (
	"time"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/keyexpr"
)

type interest struct {
	// key is empty in an interest for every key.
	key string
	// wants has a bit for each subject.
	wants uint8
	// aggregate asks for one declaration under key, for as long as any matches.
	aggregate bool
}

// everything is the interest of a gateway or of an equal, which they need not state.
var everything = interest{wants: 1<<codec.Subjects - 1}

func (i interest) covers(subject codec.Subject, key string) bool {
	return i.wants&(1<<subject) != 0 && (i.key == "" || keyexpr.Intersects(i.key, key))
}

func (i interest) aggregates(subject codec.Subject) bool {
	return i.aggregate && i.key != "" && subject != codec.Token
}

// subjects yields those that it wants. Scopes are never passed on.
func (i interest) subjects(yield func(codec.Subject) bool) {
	for subject := codec.Subscriber; subject < codec.Subjects; subject++ {
		if i.wants&(1<<subject) != 0 && !yield(subject) {
			return
		}
	}
}

type declarationKey struct {
	subject codec.Subject
	key     string
}

// An interestSet finds interests by key.
type interestSet struct{ table[interestCounts] }

// interestCounts counts, by subject, the interests in one key that want each declaration, and those that want an aggregate.
type interestCounts struct{ each, aggregate [codec.Subjects]int32 }

func (set *interestSet) count(i interest, change int32) {
	r := set.findOrAdd(i.key)
	for subject := range i.subjects {
		if i.aggregates(subject) {
			r.value.aggregate[subject] += change
		} else {
			r.value.each[subject] += change
		}
	}
	if r.value == (interestCounts{}) {
		set.remove(r)
	}
}

// covers reports whether an interest wants to hear of the declaration itself, and whether one wants it in an aggregate.
func (set *interestSet) covers(d declarationKey, held *turn) (each, aggregate bool) {
	for r := range matching(&set.table, d.key, held) {
		each, aggregate = each || r.value.each[d.subject] > 0, aggregate || r.value.aggregate[d.subject] > 0
	}
	return each, aggregate
}

// hasAggregate reports whether d is the very key of an aggregate. It does not pause.
func (set *interestSet) hasAggregate(d declarationKey) bool {
	r := set.find(d.key)
	return r != nil && r.value.aggregate[d.subject] > 0
}

// onInterest takes Session.mu itself.
func (n *neighbour) onInterest(m *codec.Message) {
	i := interest{key: string(m.Key), wants: m.Wants, aggregate: m.Aggregate}
	if i.wants&(1<<codec.Token) != 0 && !n.allows(access.Ingress, livelinessMessage(m.Future), i.ruleKey()) || n.policy.AllowsNothing() {
		i.wants = 0
	}
	s := n.session
	s.lock()
	defer s.unlockAndNotify()
	n.withdraw(m.ID)
	// It is noted before it is answered, so that nothing is missed that is declared during a pause.
	kept := m.Future && i.wants != 0 && !n.ended && (n.wanted.find(i.key) != nil || n.mayAddSibling(len(n.wanted.siblings(i.key))))
	if kept {
		put(&n.interests, m.ID, i)
		n.wanted.count(i, 1)
		n.joinAudience(i)
		n.charge(entryBytes + len(i.key))
		if n.kind == client {
			s.shareInterest(i)
		}
	}
	if m.Current {
		n.answer(i, codec.Message{Answers: true, InterestID: m.ID}, kept)
		n.tell(codec.Message{Kind: codec.DeclareFinal, Answers: true, InterestID: m.ID})
	}
}

func (n *neighbour) joinAudience(i interest) {
	for subject := range i.subjects {
		put(&n.session.audience[subject], n, struct{}{})
	}
}

func livelinessMessage(future bool) access.Message {
	if future {
		return access.DeclareLivelinessSubscriber
	}
	return access.LivelinessQuery
}

// ruleKey is the key by which the access rules judge the interest.
func (i interest) ruleKey() []byte {
	if i.key == "" {
		return []byte("**")
	}
	return []byte(i.key)
}

// answer declares all that an interest comes to now, even what the neighbour knows already.
func (n *neighbour) answer(i interest, m codec.Message, remember bool) {
	s := n.session
	declare := func(d declarationKey) {
		if id, told := n.told[d]; told || !remember {
			n.declare(d, id, m)
		} else {
			n.startTelling(d, m)
		}
	}
	for subject := range i.subjects {
		if whole := (declarationKey{subject, i.key}); i.aggregates(subject) {
			if s.reachesAny(n, whole, &s.turn) {
				declare(whole)
			}
			continue
		}
		for r := range matching(&s.routes[subject], i.key, &s.turn) {
			if reaches(n, r) {
				declare(declarationKey{subject, r.key})
			}
		}
	}
}

// withdraw ends one of the neighbour's interests, if it is known.
func (n *neighbour) withdraw(id uint32) {
	s := n.session
	i, known := n.interests[id]
	if !known {
		return
	}
	delete(n.interests, id)
	n.wanted.count(i, -1)
	n.charge(-entryBytes - len(i.key))
	if n.kind == client {
		s.unshareInterest(i)
	}
	if n.ended {
		return
	}
	for subject := range i.subjects {
		if i.aggregates(subject) {
			n.forgetUnlessWanted(declarationKey{subject, i.key})
			continue
		}
		for r := range matching(&s.routes[subject], i.key, &s.turn) {
			n.forgetUnlessWanted(declarationKey{subject, r.key})
		}
	}
}

// forgetUnlessWanted sends no Undeclare. After one, Zenoh would stop sending puts on that key.
func (n *neighbour) forgetUnlessWanted(d declarationKey) {
	s := n.session
	if _, told := n.told[d]; !told || n.wanted.hasAggregate(d) {
		return
	}
	each, _ := n.wanted.covers(d, &s.turn)
	if wanted := each || n.hearsAll(); !wanted || !reaches(n, s.routes[d.subject].find(d.key)) {
		n.stopTelling(d)
	}
}

// announce brings every neighbour up to date, after a declaration has come or gone.
func (s *Session) announce(d declarationKey) {
	for n := range s.audience[d.subject] {
		s.turn.spend(0)
		each, aggregate := n.wanted.covers(d, &s.turn)
		if aggregate {
			n.refreshAggregatesSoon()
		}
		switch there := reaches(n, s.routes[d.subject].find(d.key)); {
		case there && (each || n.hearsAll()):
			n.startTelling(d, codec.Message{})
		case !there && !n.wanted.hasAggregate(d):
			n.takeBack(d)
		}
	}
}

// refreshAggregatesSoon leaves the work to a goroutine of the neighbour's own. Each aggregate takes a
// search, and whoever made the change should not wait for thousands of them.
func (n *neighbour) refreshAggregatesSoon() {
	n.aggregatesStale = true
	if !n.refreshing {
		n.refreshing = true
		go n.refreshAggregates()
	}
}

// refreshAggregates takes Session.mu itself.
func (n *neighbour) refreshAggregates() {
	s := n.session
	for stale := true; stale; {
		began := time.Now()
		s.lock()
		n.aggregatesStale = false
		for r := range matching(&n.wanted.table, "", &s.turn) {
			for subject := range everything.subjects {
				if r.value.aggregate[subject] > 0 && !n.ended {
					n.refreshAggregate(declarationKey{subject, r.key})
				}
			}
		}
		s.mu.Unlock()
		n.refreshPace.owe(time.Since(began))
		n.refreshPace.rest()
		s.lock()
		stale = n.aggregatesStale
		n.refreshing = stale
		s.mu.Unlock()
	}
}

func (n *neighbour) refreshAggregate(d declarationKey) {
	switch there := n.session.reachesAny(n, d, &n.session.turn); {
	case !n.wanted.hasAggregate(d): // it was withdrawn during a pause
	case there:
		n.startTelling(d, codec.Message{})
	default:
		n.takeBack(d)
	}
}

// startTelling declares d to the neighbour, unless it knows of it.
func (n *neighbour) startTelling(d declarationKey, m codec.Message) {
	if _, told := n.told[d]; !told && !n.ended && n.declare(d, n.lastToldID+1, m) {
		n.lastToldID++
		put(&n.told, d, n.lastToldID)
		n.charge(toldBytes)
	}
}

// stopTelling returns the id under which the neighbour knew of d, if it did.
func (n *neighbour) stopTelling(d declarationKey) (id uint32, told bool) {
	id, told = n.told[d]
	if told {
		delete(n.told, d)
		n.charge(-toldBytes)
	}
	return id, told
}

func (n *neighbour) takeBack(d declarationKey) {
	if id, told := n.stopTelling(d); told {
		n.tell(codec.Message{Kind: codec.Undeclare, Subject: d.subject, ID: id})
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
