// Watching for subscribers, and asking gateways about them for this session and for its clients.

package session

import (
	"slices"
	"sync"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
)

type watcher struct {
	interest interest
	changed  func(bool)
	running  sync.RWMutex // as in a callback
	// stale, under Session.mu, says that a subscriber which matters here has come or gone.
	stale bool

	// mu keeps calls of changed in the order of the changes.
	mu       sync.Mutex
	matching bool
}

// WatchSubscribers implements [api.Session].
func (s *Session) WatchSubscribers(key string, changed func(matching bool)) (*api.Declaration, error) {
	w := &watcher{interest: interest{key: key, wants: 1 << codec.Subscriber, aggregate: true}, changed: changed, stale: true}
	return s.declare(key, &w.running, func() {
		s.watchers = append(s.watchers, w)
		s.shareInterest(w.interest)
	}, func() {
		s.watchers = slices.DeleteFunc(s.watchers, func(other *watcher) bool { return other == w })
		s.unshareInterest(w.interest)
	})
}

// unlockAndNotify lets go of s.mu, and then calls the watchers for whom something changed under it.
func (s *Session) unlockAndNotify() {
	var stale []*watcher
	for _, w := range s.watchers {
		if w.stale {
			w.stale, stale = false, append(stale, w)
		}
	}
	s.mu.Unlock()
	for _, w := range stale {
		s.notify(w)
	}
}

func (s *Session) notify(w *watcher) {
	if !w.running.TryRLock() {
		return
	}
	defer w.running.RUnlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	s.mu.RLock()
	matching := anyReaches(&s.routes[codec.Subscriber], w.interest.key, nil)
	s.mu.RUnlock()
	if matching != w.matching {
		w.matching = matching
		w.changed(matching)
	}
}

// shareInterest asks the gateways for matching declarations, unless they have been asked already.
func (s *Session) shareInterest(i interest) {
	shared := s.interests[i]
	if shared == nil {
		s.lastInterestID++
		shared = &sharedInterest{id: s.lastInterestID}
		s.interests[i] = shared
		for _, n := range s.gateways {
			if n.gateway {
				n.tell(interestMessage(i, shared.id))
			}
		}
	}
	shared.users++
}

func interestMessage(i interest, id uint32) codec.Message {
	return codec.Message{Kind: codec.Interest, ID: id, Key: []byte(i.key), Wants: i.wants, Aggregate: i.aggregate, Current: true, Future: true}
}

func (s *Session) unshareInterest(i interest) {
	shared := s.interests[i]
	shared.users--
	if shared.users > 0 {
		return
	}
	delete(s.interests, i)
	for _, n := range s.gateways {
		if !n.gateway {
			continue
		}
		n.tell(codec.Message{Kind: codec.Interest, ID: shared.id})
		// The gateway will say no more about these, so they would stay for ever.
		for id, r := range n.declared {
			if i.covers(id.subject, r.key) && !s.stillAskedFor(id.subject, r.key) {
				s.forget(n, id)
			}
		}
	}
}

func (s *Session) stillAskedFor(subject codec.Subject, key string) bool {
	for i := range s.interests {
		if i.covers(subject, key) && (!i.aggregates(subject) || i.key == key) {
			return true
		}
	}
	return false
}
