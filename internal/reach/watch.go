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
	// Often, Regularly and Seldom are the pauses between surveys that a watcher may choose from, for hubs that must be polled.
	// A hurried survey comes after Often, and an endpoint with no hub is surveyed Regularly at least.
	Often     = 50 * time.Millisecond
	Regularly = time.Second
	Seldom    = time.Minute

	surveyTimeout = 10 * time.Second
	// aheadBytesMax is about the most that a survey of one hub may be queued behind.
	aheadBytesMax = 4 << 20
	// WatchedMax is the most hubs that are used behind one endpoint.
	WatchedMax = 1024

	// The pause between two attempts to connect grows to redialMax, and then to a sixteenth of the outage, up to Seldom.
	redialMax = time.Second
	// redialTurnedAwayMax is longer, since each such attempt costs the hub a handshake and a line of its log.
	redialTurnedAwayMax = 4 * time.Second
)

var errLinkDown = errors.New("the connection is down")

// A Watcher is called by each endpoint's goroutine, and never by a Zenoh callback.
type Watcher interface {
	// Opened comes first, once the endpoint has its session.
	Opened(*Endpoint) error
	// Found reports each status. first says that this run of the hub is new to the endpoint.
	Found(seen *Sighting, first bool)
	// Lost reports that a run is no longer behind the endpoint. idRemains says that another with its hub id is.
	Lost(last *Sighting, idRemains bool)
}

// Watch connects to every endpoint in the background, and follows its hubs until ctx ends. Those that
// must be polled are surveyed with this pause.
//
// Urgent surveys pass any backlog. Normal ones travel behind sent chunks, so that all that was put before a
// status was asked for has reached that hub, or never will.
func (h *Hubs) Watch(ctx context.Context, watcher Watcher, pause time.Duration, priority zen.Priority) {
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
			w := watch{Endpoint: e, watcher: watcher, priority: priority, runs: map[Identity]*Sighting{}, news: make(chan *news, WatchedMax+1)}
			e.watchDeclarations()
			w.run(ctx, pause)
		})
	}
}

// AllTried reports whether every endpoint has been searched once. The watcher has by then been told what was found.
func (h *Hubs) AllTried() bool {
	return !slices.ContainsFunc(h.Endpoints, func(e *Endpoint) bool { return !e.tried.Load() })
}

// Hurry asks for a survey of all hubs ahead of time. It never waits.
func (e *Endpoint) Hurry() {
	if !e.hurried.Swap(true) {
		wakeup.Send(e.wake)
	}
}

func (e *Endpoint) keepDialling(ctx context.Context) (connected bool) {
	var redial Backoff
	for began := time.Now(); ; {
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
		redial.Extend(time.Now(), Often, min(max(longest, time.Since(began)/16), Seldom))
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
	watcher  Watcher
	priority zen.Priority
	runs     map[Identity]*Sighting // runs has the latest sighting of each.
	news     chan *news
}

// news is one hub's answer to a survey or, with no sighting, the survey's end.
type news struct {
	seen     *Sighting
	hub      string // hub is the one that was surveyed, or empty for all.
	askedAt  time.Time
	complete bool // complete says that whoever has not answered is not there.
}

func (w *watch) run(ctx context.Context, usualPause time.Duration) {
	timer := time.NewTimer(usualPause)
	defer timer.Stop()
	var askedAt time.Time // askedAt is when all hubs were last surveyed, and unfinished says that this has not ended.
	unfinished := false
	for {
		now := time.Now()
		due, pause := w.lookouts.takeDue(now)
		for _, hub := range due {
			w.startSurvey(ctx, hub, now)
		}
		untilPoll := Jitter(w.pollPause(usualPause, unfinished)) - now.Sub(askedAt)
		if askedAt.IsZero() || untilPoll <= 0 {
			w.hurried.Store(false)
			askedAt, unfinished = now, true
			w.startSurvey(ctx, "", now)
			continue
		}
		timer.Reset(min(pause, untilPoll))
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		case <-timer.C:
		case n := <-w.news:
			if n.seen != nil {
				w.hubAnswered(n.seen)
			} else {
				w.surveyEnded(n)
				unfinished = unfinished && (n.hub != "" || !n.askedAt.Equal(askedAt))
			}
		}
	}
}

// pollPause is the pause between two surveys of all hubs.
func (w *watch) pollPause(usual time.Duration, unfinished bool) time.Duration {
	const never = 365 * 24 * time.Hour
	pause := never
	for _, run := range w.runs {
		if !run.Watched {
			pause = usual
			break
		}
	}
	switch {
	case len(w.runs) == 0 && w.lookouts.working() && errors.Is(w.Problem(), ErrNoneBehind):
		return Seldom
	case w.hurried.Load():
		pause = Often
	case len(w.runs) == 0:
		pause = min(usual, Regularly)
	}
	if unfinished {
		return max(pause, Regularly) // surveys overlap, since a frozen hub holds one open until it times out
	}
	return pause
}

// startSurvey surveys one hub, or all if hub is empty.
func (w *watch) startSurvey(ctx context.Context, hub string, askedAt time.Time) {
	hubs, how := w.hubs.wanted, zen.Request{Priority: w.priority, Timeout: surveyTimeout}
	if hub != "" {
		hubs, how.Timeout = []string{hub}, Patience(aheadBytesMax)
	}
	go func() {
		toldAll := true
		err := w.survey(ctx, hubs, askedAt, how, func(seen *Sighting) {
			select {
			case w.news <- &news{seen: seen}:
			default: // a callback must not wait
				toldAll = false
			}
		})
		select {
		case w.news <- &news{hub: hub, askedAt: askedAt, complete: err == nil && toldAll && time.Since(askedAt) < how.Timeout}:
		case <-ctx.Done():
		}
	}()
}

func (w *watch) hubAnswered(seen *Sighting) {
	before, known := w.runs[seen.Identity]
	if known && seen.AskedAt.Before(before.AskedAt) {
		return
	}
	if !known {
		for id, other := range w.runs {
			if id.Hub == seen.Hub && id.Ring != seen.Ring {
				w.Log.Warn("a hub's ring was replaced, or two hubs have one id and each needs its own --hub-id", "hub", seen.Hub)
			}
			if id.Hub == seen.Hub && w.hubs.InFleet { // a node is one process, whatever it says
				w.lose(other)
			}
		}
		if len(w.runs) == WatchedMax {
			return
		}
		w.reportProblem(nil)
		w.Log.Info("hub found", "hub", seen.Hub)
	}
	w.lookouts.answered(seen)
	w.runs[seen.Identity] = seen
	w.hubs.copies.note(seen)
	w.watcher.Found(seen, !known)
}

func (w *watch) surveyEnded(end *news) {
	for id, last := range w.runs {
		if end.complete && (end.hub == "" || end.hub == id.Hub) && last.AskedAt.Before(end.askedAt) {
			w.lose(last)
		}
	}
	if len(w.runs) == 0 {
		w.reportProblem(w.whyNoHub())
	}
	if end.hub == "" {
		w.tried.Store(true)
	} else {
		w.lookouts.ended(end.hub, end.askedAt, end.complete)
	}
}

func (w *watch) lose(last *Sighting) {
	delete(w.runs, last.Identity)
	idRemains := false
	for other := range w.runs {
		idRemains = idRemains || other.Hub == last.Hub
	}
	if idRemains {
		w.Log.Info("hub restarted, or one of two with its id has gone", "hub", last.Hub)
	} else {
		w.Log.Warn("hub lost", "hub", last.Hub)
	}
	w.watcher.Lost(last, idRemains)
}

func (w *watch) whyNoHub() error {
	for _, uplink := range w.Session.Network().Uplinks {
		if !uplink.Up {
			return cmp.Or(uplink.Cause, errLinkDown)
		}
	}
	return ErrNoneBehind
}
