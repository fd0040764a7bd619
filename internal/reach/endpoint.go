// One endpoint's session: opening it, and saying why no hub is behind it.

package reach

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"slimhub/internal/zen"
)

// ErrNoneBehind is the problem of an endpoint at which a survey ends with no answer.
var ErrNoneBehind = errors.New("connected, but no hub answers a status request: " +
	"none is behind this endpoint, or its access rules do not let this name ask")

// A Session is the part of a [zen.Session] that is needed to use a hub.
type Session interface {
	Put(key, payload, attachment []byte, qos zen.QoS) error
	Subscribe(key string, handle func(zen.Sample)) (*zen.Declaration, error)
	Ask(r zen.Request, handle func(zen.Reply), done func()) error
	Get(ctx context.Context, r zen.Request, handle func(zen.Reply)) error
	WatchQueryables(key string, changed func(key string, present bool)) (*zen.Declaration, error)
	Network() zen.Network
	Close() error
}

// Open opens every session. Tests that run on simulated time replace it, since a socket knows only real time.
var Open = func(o zen.Options) (Session, error) { return zen.Open(o) }

// An Endpoint is a hub or a router that is dialled, or the Zenoh file of a session that waits for hubs.
type Endpoint struct {
	Name string
	Log  *slog.Logger
	// Session is set before any hub is reported. It reconnects by itself.
	Session Session

	hubs    *Hubs
	options zen.Options
	opening chan opened // opening is set while an attempt to connect is under way.

	tried    atomic.Bool // tried says that the first search for hubs has ended, well or badly.
	hurried  atomic.Bool // hurried says that the watcher wants a survey ahead of time.
	wake     chan struct{}
	lookouts lookouts

	mu           sync.Mutex // mu guards the two fields below.
	problem      error
	problemSince time.Time
}

type opened struct {
	session Session
	err     error
}

// dials is false for an endpoint that waits for hubs to come to it.
func (e *Endpoint) dials() bool { return e.options.Mode == "client" }

// connect makes one attempt, unless there is a session. One that outlasts ctx is left for the next call to wait for.
func (e *Endpoint) connect(ctx context.Context) error {
	if e.Session != nil {
		return nil
	}
	if e.opening == nil {
		opening := make(chan opened)
		e.opening = opening
		go func() {
			session, err := Open(e.options)
			select {
			case opening <- opened{session, err}:
			case <-e.hubs.open.Done():
				if err == nil {
					_ = session.Close() // never used
				}
			}
		}()
	}
	select {
	case result := <-e.opening:
		e.opening = nil
		if result.err == nil {
			e.Session = result.session
		}
		return result.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Problem says why a hub may be missing behind the endpoint, or is nil.
func (e *Endpoint) Problem() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.problem
}

// TurnedAway returns the endpoint's problem, if for that long it has listened and refused to be dialled.
func (e *Endpoint) TurnedAway(lasted time.Duration) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.dials() && errors.Is(e.problem, zen.ErrTurnedAway) && time.Since(e.problemSince) >= lasted {
		return e.problem
	}
	return nil
}

// setProblem reports whether the problem is of another kind than the last.
func (e *Endpoint) setProblem(problem error) (changed bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	changed = (e.problem == nil) != (problem == nil)
	for _, kind := range []error{zen.ErrTurnedAway, ErrNoneBehind} {
		changed = changed || errors.Is(e.problem, kind) != errors.Is(problem, kind)
	}
	e.problem = problem
	if changed {
		e.problemSince = time.Now()
	}
	return changed
}
