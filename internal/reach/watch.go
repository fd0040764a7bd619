// Keeping watch: each endpoint has a goroutine that decides when to survey, and learns from the
// answers which hubs have come and gone. What to do with them is the Watcher's business.

package reach

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"slimhub/internal/wakeup"
	"slimhub/internal/zen"
)

const (
	// Often, Regularly and Seldom are the pauses between surveys that a watcher may choose from.
	// A hurried survey comes after Often, and an endpoint with no hub is surveyed Regularly at least.
	Often     = 50 * time.Millisecond
	Regularly = time.Second
	Seldom    = time.Minute

	surveyTimeout = 10 * time.Second
	// WatchedMax is the most hubs that are used behind one endpoint.
	WatchedMax = 1024

	redialMax = time.Second
	// redialTurnedAwayMax is longer, since each such attempt costs the hub a handshake and a line of its log.
	redialTurnedAwayMax = 4 * time.Second
)

var errLinkDown = errors.New("the connection is down")

// A Watcher is called by each endpoint's goroutine, and never by a Zenoh callback.
type Watcher interface {
	// Opened comes first, once the endpoint has its session.
	Opened(*Endpoint) error
	// Found reports each status. All that was put before it was asked for has reached that hub,
	// or never will. first says that this run of the hub is new to the endpoint.
	Found(seen *Sighting, first bool)
	// Lost reports that a run is no longer behind the endpoint. idRemains says that another with its hub id is.
	Lost(last *Sighting, idRemains bool)
}

// Watch connects to every endpoint in the background, and surveys it with this pause until ctx ends.
func (h *Hubs) Watch(ctx context.Context, watcher Watcher, pause time.Duration) {
	for _, e := range h.Endpoints {
		h.connecting.Add(1)
		h.watching.Go(func() {
			connected := e.keepDialling(ctx)
			h.connecting.Done()
			if !connected {
				return
			}
			if err := watcher.Opened(e); err != nil && ctx.Err() == nil {
				e.Log.Error("cannot use the connection", "cause", err)
				e.tried.Store(true)
				return
			}
			w := watch{Endpoint: e, watcher: watcher, runs: map[Identity]*Sighting{}, news: make(chan *news, WatchedMax+1)}
			w.run(ctx, pause)
		})
	}
}

// AllTried reports whether every endpoint has been searched once. The watcher has by then been told what was found.
func (h *Hubs) AllTried() bool {
	return !slices.ContainsFunc(h.Endpoints, func(e *Endpoint) bool { return !e.tried.Load() })
}

// Hurry asks for a survey ahead of time. It never waits.
func (e *Endpoint) Hurry() {
	if !e.hurried.Swap(true) {
		wakeup.Send(e.wake)
	}
}

func (e *Endpoint) keepDialling(ctx context.Context) (connected bool) {
	var redial Backoff
	for {
		err := e.connect(ctx)
		if ctx.Err() != nil {
			return false
		}
		e.reportProblem(err)
		if err == nil {
			return true
		}
		e.tried.Store(true)
		longest := redialMax
		if errors.Is(err, zen.ErrTurnedAway) {
			longest = redialTurnedAwayMax
		}
		redial.Extend(time.Now(), Often, longest)
		select {
		case <-ctx.Done():
			return false
		case <-time.After(time.Until(redial.Until)):
		}
	}
}

// reportProblem records why no hub is behind the endpoint, or nil. It logs a problem of a new kind.
func (e *Endpoint) reportProblem(problem error) {
	switch changed := e.setProblem(problem); {
	case !changed || problem == nil:
	case !errors.Is(problem, ErrNoneBehind):
		e.Log.Warn("cannot connect, and will keep trying", "cause", problem)
	case e.dials():
		e.Log.Warn(problem.Error())
	default:
		e.Log.Info("waiting for a hub to connect")
	}
}

// A watch belongs to its endpoint's goroutine.
type watch struct {
	*Endpoint
	watcher Watcher
	runs    map[Identity]*Sighting // runs has the latest sighting of each.
	news    chan *news
}

// news is one hub's answer to a survey or, with no sighting, the survey's end.
type news struct {
	seen     *Sighting
	askedAt  time.Time
	complete bool // complete says that whoever has not answered is not there.
}

func (w *watch) run(ctx context.Context, usualPause time.Duration) {
	timer := time.NewTimer(usualPause)
	defer timer.Stop()
	askedAt, unfinished := w.startSurvey(ctx), true
	for {
		pause := usualPause
		if len(w.runs) == 0 {
			pause = min(pause, Regularly)
		}
		if w.hurried.Load() {
			pause = Often
		}
		if unfinished {
			// Surveys overlap, since a frozen hub holds one open until it times out.
			pause = max(pause, Regularly)
		}
		timer.Reset(Jitter(pause) - time.Since(askedAt))
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		case <-timer.C:
			askedAt, unfinished = w.startSurvey(ctx), true
		case n := <-w.news:
			if n.seen != nil {
				w.hubAnswered(n.seen)
			} else {
				w.surveyEnded(n)
				unfinished = unfinished && !n.askedAt.Equal(askedAt)
			}
		}
	}
}

func (w *watch) startSurvey(ctx context.Context) (askedAt time.Time) {
	w.hurried.Store(false)
	askedAt = time.Now()
	go func() {
		toldAll := true
		err := w.survey(ctx, w.hubs.wanted, askedAt, surveyTimeout, func(seen *Sighting) {
			select {
			case w.news <- &news{seen: seen}:
			default: // a callback must not wait
				toldAll = false
			}
		})
		select {
		case w.news <- &news{askedAt: askedAt, complete: err == nil && toldAll && time.Since(askedAt) < surveyTimeout}:
		case <-ctx.Done():
		}
	}()
	return askedAt
}

func (w *watch) hubAnswered(seen *Sighting) {
	before, known := w.runs[seen.Identity]
	if known && seen.AskedAt.Before(before.AskedAt) || !known && len(w.runs) == WatchedMax {
		return
	}
	if !known {
		w.reportProblem(nil)
		w.Log.Info("hub found", "hub", seen.Hub)
		for other := range w.runs {
			if other.Hub == seen.Hub && other.Ring != seen.Ring {
				w.Log.Warn("a hub's ring was replaced, or two hubs have one id and each needs its own --hub-id", "hub", seen.Hub)
			}
		}
	}
	w.runs[seen.Identity] = seen
	w.hubs.copies.note(seen)
	w.watcher.Found(seen, !known)
}

func (w *watch) surveyEnded(end *news) {
	for id, last := range w.runs {
		if !end.complete || !last.AskedAt.Before(end.askedAt) {
			continue
		}
		delete(w.runs, id)
		idRemains := false
		for other := range w.runs {
			idRemains = idRemains || other.Hub == id.Hub
		}
		if idRemains {
			w.Log.Info("hub restarted, or one of two with its id has gone", "hub", id.Hub)
		} else {
			w.Log.Warn("hub lost", "hub", id.Hub)
		}
		w.watcher.Lost(last, idRemains)
	}
	if len(w.runs) == 0 {
		w.reportProblem(w.whyNoHub())
	}
	w.tried.Store(true)
}

func (w *watch) whyNoHub() error {
	for _, uplink := range w.Session.Network().Uplinks {
		if !uplink.Up {
			return cmp.Or(uplink.Cause, errLinkDown)
		}
	}
	return ErrNoneBehind
}
