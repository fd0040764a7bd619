// A link is one Zenoh session: opening it, closing it, and saying why no hub is behind it.
// survey.go keeps watch on its hubs. What to do with them is the business of its user.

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
	tick                = 50 * time.Millisecond
	reopenMax           = time.Second
	reopenTurnedAwayMax = 4 * time.Second
)

var errNoAnswer = errors.New("connected, but no hub answers a status request: " +
	"none is behind this endpoint, or its access rules do not let this name ask")

// A linkUser is called by the link's goroutine, never by a Zenoh callback.
type linkUser interface {
	// opened comes first. The session stays open from then on, and reconnects by itself.
	opened(*link) error
	// found reports each status. All that was put before it was asked for has reached that hub,
	// or never will. first says that this link has not seen that run of the hub before.
	found(l *link, seen *sighting, first bool)
	// lost reports that a hub which was found is no longer behind the link.
	lost(*link, identity)
}

type link struct {
	name    string
	options zen.Options
	wanted  []string // hub ids, or wire.AnyHub alone
	copies  *copyDetector
	log     *slog.Logger

	session *zen.Session // set before linkUser.opened
	tried   atomic.Bool  // the first attempt to find hubs has ended, well or badly
	hurried atomic.Bool  // the user wants a survey ahead of time
	wake    chan struct{}
	done    chan struct{}

	mu           sync.Mutex   // also orders the setting of session against closeLinks
	news         []surveyNews // from Zenoh's callbacks, for the link's goroutine
	problem      error        // why no hub is behind the link
	problemSince time.Time

	hubs map[identity]*sighting // the latest of each; the link's goroutine has it to itself
}

func newLink(name string, options zen.Options, hubs []string, copies *copyDetector) *link {
	l := &link{
		name: name, options: options, wanted: distinct(hubs), copies: copies, log: copies.log.With("endpoint", name),
		wake: make(chan struct{}, 1), done: make(chan struct{}), hubs: map[identity]*sighting{},
	}
	if len(l.wanted) == 0 {
		l.wanted = []string{wire.AnyHub}
	}
	return l
}

// dials is false for a link that waits for hubs to come to it.
func (l *link) dials() bool { return l.options.Mode == "client" }

func allTried(links []*link) bool {
	for _, l := range links {
		if !l.tried.Load() {
			return false
		}
	}
	return true
}

// run opens the link, and surveys it until ctx ends.
func (l *link) run(ctx context.Context, user linkUser, surveyEvery time.Duration) {
	defer close(l.done)
	if !l.open(ctx) {
		return
	}
	err := user.opened(l)
	if err != nil && ctx.Err() == nil {
		l.log.Error("cannot use the connection", "cause", err)
		l.tried.Store(true)
		return
	}
	l.keepWatch(ctx, user, surveyEvery)
}

func (l *link) open(ctx context.Context) bool {
	var pause time.Duration
	for {
		session, err := zen.Open(l.options)
		if err == nil {
			return l.adopt(ctx, session)
		}
		if ctx.Err() == nil {
			l.setProblem(err)
		}
		l.tried.Store(true)
		longest := reopenMax
		if errors.Is(err, zen.ErrTurnedAway) {
			longest = reopenTurnedAwayMax // each attempt costs the hub a handshake and a line of its log
		}
		pause = min(max(2*pause, tick), longest)
		select {
		case <-ctx.Done():
			return false
		case <-time.After(jitter(pause)):
		}
	}
}

func (l *link) adopt(ctx context.Context, session *zen.Session) bool {
	l.mu.Lock()
	wanted := ctx.Err() == nil
	if wanted {
		l.session, l.problem = session, nil
	}
	l.mu.Unlock()
	if !wanted {
		_ = session.Close() // never used
	}
	return wanted
}

// setProblem records why no hub is behind the link, or nil. It logs a problem of a new kind.
func (l *link) setProblem(problem error) {
	l.mu.Lock()
	changed := (l.problem == nil) != (problem == nil)
	for _, kind := range []error{zen.ErrTurnedAway, errNoAnswer} {
		changed = changed || errors.Is(l.problem, kind) != errors.Is(problem, kind)
	}
	l.problem = problem
	if changed {
		l.problemSince = time.Now()
	}
	l.mu.Unlock()
	switch {
	case !changed || problem == nil:
	case !errors.Is(problem, errNoAnswer):
		l.log.Warn("cannot connect, and will keep trying", "cause", problem)
	case l.dials():
		l.log.Warn(problem.Error())
	default:
		l.log.Info("waiting for a hub to connect")
	}
}

// lastingProblem returns the link's problem if it is of that kind, and has been for that long.
func (l *link) lastingProblem(kind error, lasted time.Duration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.dials() || !errors.Is(l.problem, kind) || time.Since(l.problemSince) < lasted {
		return nil
	}
	return l.problem
}

// closeLinks closes links whose context has ended. It does not wait for an
// attempt to connect, which cleans up after itself.
func closeLinks(links []*link) error {
	errs := make([]error, len(links))
	var closing sync.WaitGroup
	for i, l := range links {
		closing.Go(func() {
			l.mu.Lock()
			session := l.session
			l.mu.Unlock()
			if session == nil {
				return
			}
			errs[i] = session.Close()
			if errs[i] == nil {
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
