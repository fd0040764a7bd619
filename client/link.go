// A link is one Zenoh session, and the watch that is kept on the hubs behind it.
// What to do with those hubs is the business of its user.

package client

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	tick          = 50 * time.Millisecond
	surveyEvery   = time.Second
	surveyTimeout = 10 * time.Second
	reopenMax     = time.Second
	hubsMax       = 1024 // behind one link; further ones are not used
)

// A linkUser is called by the link's goroutine, never by a Zenoh callback.
type linkUser interface {
	// opened comes first. The session stays open from then on, and reconnects by itself.
	opened(*link) error
	// found reports each status. All that was put before askedAt has reached that hub, or never will.
	found(l *link, status HubStatus, askedAt time.Time)
	// lost reports that a hub which was found is no longer behind the link.
	lost(*link, identity)
	// impatient asks for a survey ahead of time.
	impatient(*link) bool
}

// An identity tells apart two hubs that were given one id, and shows that two links lead to one hub.
type identity struct{ hub, ring string }

func identify(status HubStatus) identity { return identity{status.HubID, status.RingID} }

type link struct {
	name    string
	options zen.Options
	wanted  []string // hub ids, or wire.AnyHub alone
	log     *slog.Logger

	session *zen.Session // set before linkUser.opened
	tried   atomic.Bool  // the first attempt to find hubs has ended, well or badly
	opening sync.Mutex   // orders the setting of session against close
	done    chan struct{}

	news     chan news
	answered map[identity]time.Time // for each hub, when the last survey that it answered began
}

// news is one hub's answer to a survey, or the survey's end.
type news struct {
	askedAt  time.Time
	status   *HubStatus
	complete bool // at the end: whoever has not answered is not there
}

func newLink(o Options, name string, options zen.Options) *link {
	l := &link{name: name, options: options, wanted: distinct(o.Hubs), log: o.log().With("endpoint", name)}
	if len(l.wanted) == 0 {
		l.wanted = []string{wire.AnyHub}
	}
	return l
}

func allTried(links []*link) bool {
	for _, l := range links {
		if !l.tried.Load() {
			return false
		}
	}
	return true
}

// run opens the link, and surveys it until ctx ends.
func (l *link) run(ctx context.Context, user linkUser) {
	if !l.open(ctx) {
		return
	}
	defer close(l.done)
	if err := user.opened(l); err != nil && ctx.Err() == nil {
		l.log.Error("cannot use the connection", "cause", err)
		l.tried.Store(true)
		return
	}
	l.news, l.answered = make(chan news, hubsMax), map[identity]time.Time{}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()

	askedAt, waiting := l.survey(), true
	for {
		select {
		case <-ctx.Done():
			return
		case n := <-l.news:
			l.digest(n, user)
			waiting = waiting && (n.status != nil || n.askedAt != askedAt)
		case now := <-ticker.C:
			// Surveys overlap, since a frozen hub holds one open until it times out.
			if now.Sub(askedAt) >= surveyEvery || !waiting && user.impatient(l) {
				askedAt, waiting = l.survey(), true
			}
		}
	}
}

func (l *link) open(ctx context.Context) bool {
	for pause := tick; ; pause = min(2*pause, reopenMax) {
		session, err := zen.Open(l.options)
		if err == nil {
			l.opening.Lock()
			defer l.opening.Unlock()
			if ctx.Err() != nil {
				_ = session.Close() // never used
				return false
			}
			l.session, l.done = session, make(chan struct{})
			return true
		}
		if !l.tried.Swap(true) && ctx.Err() == nil {
			l.log.Warn("cannot connect, and will keep trying", "cause", err)
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
}

// survey asks the wanted hubs for their status, and returns when it began. The
// question travels in the same queue as sent chunks, behind them.
func (l *link) survey() time.Time {
	askedAt := time.Now()
	var open atomic.Int32
	var incomplete atomic.Bool
	report := func(n news) {
		select {
		case l.news <- n:
		default:
			incomplete.Store(true)
		}
	}
	answer := func(reply zen.Reply) {
		if status, err := parseStatus(reply); err != nil {
			incomplete.Store(true)
		} else {
			report(news{askedAt: askedAt, status: &status})
		}
	}
	end := func() {
		if open.Add(-1) == 0 {
			report(news{askedAt: askedAt, complete: !incomplete.Load() && time.Since(askedAt) < surveyTimeout})
		}
	}
	open.Store(int32(len(l.wanted)))
	for _, hub := range l.wanted {
		if err := l.session.Ask(zen.Request{Key: wire.StatusKey(hub), Timeout: surveyTimeout}, answer, end); err != nil {
			end()
		}
	}
	return askedAt
}

func (l *link) digest(n news, user linkUser) {
	if n.status == nil {
		for id, answered := range l.answered {
			if n.complete && answered.Before(n.askedAt) {
				l.log.Warn("hub lost", "hub", id.hub)
				delete(l.answered, id)
				user.lost(l, id)
			}
		}
		if !l.tried.Swap(true) && len(l.answered) == 0 {
			l.log.Warn("connected, but no hub answers a status request yet")
		}
		return
	}
	id := identify(*n.status)
	answered, known := l.answered[id]
	if n.askedAt.Before(answered) || !known && len(l.answered) == hubsMax {
		return
	}
	if !known {
		l.log.Info("hub found", "hub", id.hub)
		for other := range l.answered {
			if other.hub == id.hub {
				l.log.Warn("a hub's ring was replaced, or two hubs have one id and each needs its own --hub-id", "hub", id.hub)
			}
		}
	}
	l.answered[id] = n.askedAt
	user.found(l, *n.status, n.askedAt)
}

// closeLinks closes links whose context has ended. It does not wait for an
// attempt to connect, which cleans up after itself.
func closeLinks(links []*link) error {
	errs := make([]error, len(links))
	var closing sync.WaitGroup
	for i, l := range links {
		closing.Go(func() {
			l.opening.Lock()
			defer l.opening.Unlock()
			if l.session == nil {
				return
			}
			if errs[i] = l.session.Close(); errs[i] == nil {
				<-l.done
			}
		})
	}
	closing.Wait()
	return errors.Join(errs...)
}

func linkNames(links []*link) string {
	var names []string
	for _, l := range links {
		names = append(names, l.name)
	}
	return strings.Join(names, ", ")
}
