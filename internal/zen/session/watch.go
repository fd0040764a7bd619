// Watching for subscribers, on behalf of this session.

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
	// running is held as a callback's is.
	running sync.RWMutex
	// stale, under Session.mu, says that a subscriber which matters here has come or gone.
	stale bool

	// mu keeps calls of changed in the order of the changes.
	mu       sync.Mutex
	matching bool
}

// WatchSubscribers implements [api.Session].
func (s *Session) WatchSubscribers(key string, changed func(matching bool)) (*api.Declaration, error) {
	w := &watcher{interest: interest{key: key, wants: 1 << codec.Subscriber}, changed: changed, stale: true}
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
	matching := s.reachesAny(nil, declarationKey{codec.Subscriber, w.interest.key}, &turn{lock: s.mu.RLocker()})
	s.mu.RUnlock()
	if matching != w.matching {
		w.matching = matching
		w.changed(matching)
	}
}
