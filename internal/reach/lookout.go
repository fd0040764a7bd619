// Watching in silence. Zenoh's declarations show when a hub comes, goes or returns by another link, and only
// then is that one hub surveyed. Where they do not show, as on zenoh-c, watch.go polls instead.

package reach

import (
	"sync"
	"time"

	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
)

const (
	// settleTime lets the declarations of one hub all arrive before it is surveyed.
	settleTime = 10 * time.Millisecond
	// refreshEvery surveys a declared hub all the same, in case something was missed.
	refreshEvery = 3 * time.Hour

	// slowestBytesPerSecond is the slowest link that is meant to work: 16 kbit/s.
	slowestBytesPerSecond = 2000
)

// Patience is the timeout of a get that has this many bytes to wait for. A router fixes it when it routes
// the get, and drops a later reply only after that has crossed the link. So it must fit the slowest one.
func Patience(bytes int64) time.Duration {
	return time.Minute + time.Duration(bytes/slowestBytesPerSecond)*time.Second
}

// lookouts has a lookout for each hub id that an endpoint's declarations name.
type lookouts struct {
	mu    sync.Mutex
	byHub map[string]*lookout
	// work says that a declaration has been seen, so the engine and the access rules let them show.
	work bool
}

type lookout struct {
	// declared says that the hub's status key is declared now.
	declared bool
	// relinkedAt is when a declaration last showed a new link, unless a status asked for since then has come.
	relinkedAt time.Time
	// due is when to survey the hub next, or zero. askedAt is when that was last done, and asking says that it is not answered yet.
	due, askedAt time.Time
	asking       bool
	misses       Backoff
}

func (l *lookout) askBy(t time.Time) {
	if soonest := l.askedAt.Add(Often); t.Before(soonest) {
		t = soonest
	}
	if l.due.IsZero() || t.Before(l.due) {
		l.due = t
	}
}

func (e *Endpoint) watchDeclarations() {
	e.lookouts.byHub = map[string]*lookout{}
	for _, hub := range e.hubs.wanted {
		for _, key := range []string{wire.StatusKey(hub), wire.HereKey(hub, "*")} {
			_, _ = e.Session.WatchQueryables(key, e.onDeclaration) // with none, no hub counts as declared
		}
	}
}

func (e *Endpoint) onDeclaration(key string, present bool) {
	hub, err := wire.HubOf(key)
	ls, now := &e.lookouts, time.Now()
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byHub[hub]
	if l == nil {
		if err != nil || !present || key != wire.StatusKey(hub) || len(ls.byHub) >= SurveyedMax {
			return
		}
		l = &lookout{}
		ls.byHub[hub], ls.work = l, true
	}
	if key == wire.StatusKey(hub) {
		l.declared = present
	}
	if present && l.askedAt.IsZero() && !e.tried.Load() {
		l.askBy(now.Add(Regularly)) // the first survey is asking already
	} else {
		if present {
			l.relinkedAt = now
		}
		l.asking = false // that question may be on the old link
		l.askBy(now.Add(settleTime))
	}
	wakeup.Send(e.wake)
}

// AskAgain asks for a new status of one hub. It never waits. A declared hub is asked one question at a time,
// since on a slow link the last is only late.
func (e *Endpoint) AskAgain(hub string) {
	ls := &e.lookouts
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch l := ls.byHub[hub]; {
	case l == nil || !l.declared:
		e.Hurry()
	case !l.asking:
		l.askBy(time.Now())
		wakeup.Send(e.wake)
	}
}

// takeDue returns the hubs to survey now, and how long the next one can wait.
func (ls *lookouts) takeDue(now time.Time) (hubs []string, pause time.Duration) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	pause = refreshEvery
	for hub, l := range ls.byHub {
		switch {
		case l.due.IsZero():
		case l.due.After(now):
			pause = min(pause, l.due.Sub(now))
		default:
			hubs, l.due, l.askedAt, l.asking = append(hubs, hub), time.Time{}, now, true
		}
	}
	return hubs, pause
}

// answered fills in what the declarations say of a sighting.
func (ls *lookouts) answered(seen *Sighting) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byHub[seen.Hub]
	if l == nil {
		return
	}
	seen.Watched = l.declared
	if seen.AskedAt.Before(l.askedAt) || seen.AskedAt.Before(l.relinkedAt) {
		return
	}
	if l.askedAt.IsZero() {
		l.due = time.Time{}
	}
	seen.Relinked = !l.relinkedAt.IsZero()
	l.relinkedAt, l.askedAt, l.asking, l.misses = time.Time{}, seen.AskedAt, false, Backoff{}
	l.askBy(seen.AskedAt.Add(Jitter(refreshEvery)))
}

// ended notes the end of a survey of one hub. One that is declared, and gave no status, is asked
// again, and so is one of which the survey has left it open whether it has gone.
func (ls *lookouts) ended(hub string, askedAt time.Time, complete bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch l := ls.byHub[hub]; {
	case l == nil || !l.asking || !l.askedAt.Equal(askedAt):
	case l.declared || !complete:
		l.asking = false
		l.misses.Extend(time.Now(), Often, Seldom)
		l.askBy(l.misses.Until)
	default:
		delete(ls.byHub, hub)
	}
}

func (ls *lookouts) working() bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.work
}
