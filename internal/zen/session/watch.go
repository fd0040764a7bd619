// Watching for subscribers and queryables, on behalf of this session.

package session

import (
	"slices"
	"sync"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
)

type watcher struct {
	interest interest
	changed  func(key string, present bool)
	// running is held as a callback's is.
	running sync.RWMutex

	// Session.mu guards the next group.

	// present holds the keys that have been found, and changes those that came or went and are not yet reported.
	present map[string]struct{}
	changes []change

	// mu keeps calls of changed in the order of the changes.
	mu sync.Mutex
}

type change struct {
	key     string
	present bool
}

// WatchSubscribers implements [api.Session].
func (s *Session) WatchSubscribers(key string, changed func(matching bool)) (*api.Declaration, error) {
	keys := 0
	return s.watch(codec.Subscriber, key, func(_ string, present bool) {
		if present {
			keys++
		} else {
			keys--
		}
		if keys == 0 || present && keys == 1 {
			changed(present)
		}
	})
}

// WatchQueryables implements [api.Session].
func (s *Session) WatchQueryables(key string, changed func(key string, present bool)) (*api.Declaration, error) {
	return s.watch(codec.Queryable, key, changed)
}

func (s *Session) watch(subject codec.Subject, key string, changed func(string, bool)) (*api.Declaration, error) {
	w := &watcher{interest: interest{key: key, wants: 1 << subject}, changed: changed}
	return s.declare(key, &w.running, func() {
		s.watchers = append(s.watchers, w)
		s.shareInterest(w.interest)
		for r := range matching(&s.routes[subject], key, &s.turn) {
			w.note(r.key, reaches(nil, s.routes[subject].find(r.key)))
		}
	}, func() {
		s.watchers = slices.DeleteFunc(s.watchers, func(other *watcher) bool { return other == w })
		s.unshareInterest(w.interest)
	})
}

// note is for a caller that holds Session.mu.
func (w *watcher) note(key string, present bool) {
	if _, was := w.present[key]; was == present {
		return
	}
	if present {
		put(&w.present, key, struct{}{})
	} else {
		delete(w.present, key)
	}
	w.changes = append(w.changes, change{key, present})
}

// unlockAndNotify lets go of s.mu, and then calls the watchers for whom something changed under it.
func (s *Session) unlockAndNotify() {
	var stale []*watcher
	for _, w := range s.watchers {
		if len(w.changes) > 0 {
			stale = append(stale, w)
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
	s.mu.Lock()
	changes := w.changes
	w.changes = nil
	s.mu.Unlock()
	for _, c := range changes {
		w.changed(c.key, c.present)
	}
}
