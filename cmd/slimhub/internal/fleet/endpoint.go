// This file keeps the session to one endpoint, and asks the hubs behind it for their status.

package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

var (
	errNoHub      = errors.New("connected, but no hub answers: none is behind it, or the access rules give these credentials no role")
	errNotInReach = errors.New("not in reach: it is stopped or cut off, or the access rules hide it")
	errNoAnswer   = errors.New("no answer")
)

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w within %v", errNoAnswer, timeout))
}

type endpoint struct {
	name    string // without the endpoint's options, which may hold a secret
	options zen.Options

	session *zen.Session
	opening chan opened // not nil while an attempt to connect is under way

	// The outcome of the last survey. There may be both hubs and a problem.
	hubs    []Hub
	problem error
}

type opened struct {
	session *zen.Session
	err     error
}

// endpointsOf gives each endpoint a session of its own, so that each fails with a cause of its own.
func endpointsOf(o Options) ([]*endpoint, error) {
	whole := zen.Options{Connect: o.Connect, File: o.ZenohConfigFile}
	settings, err := zen.Check(whole)
	if err != nil {
		return nil, err
	}
	if len(settings.Listen) > 0 || len(settings.Connect) == 0 {
		// The file asks to listen or to scout, which only one session can do.
		return []*endpoint{{name: o.ZenohConfigFile, options: whole}}, nil
	}
	var endpoints []*endpoint
	for _, text := range distinct(settings.Connect) {
		name, _, _ := strings.Cut(text, "#")
		endpoints = append(endpoints, &endpoint{name: name, options: zen.Options{Mode: "client", Connect: []string{text}, File: whole.File}})
	}
	return endpoints, nil
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

func (e *endpoint) survey(ctx context.Context, o Options) {
	wasOpen := e.session != nil
	e.hubs, e.problem = e.ask(ctx, o)
	if wasOpen && e.options.Mode == "client" && errors.Is(e.problem, errNoHub) {
		// A session hides that its link has gone. Only a new attempt to connect gives the cause.
		e.close()
		e.hubs, e.problem = e.ask(ctx, o)
	}
}

// open leaves an attempt that outlasts ctx for the next survey to wait for.
func (e *endpoint) open(ctx context.Context) error {
	if e.session != nil {
		return nil
	}
	if e.opening == nil {
		result := make(chan opened, 1)
		e.opening = result
		go func() {
			session, err := zen.Open(e.options)
			result <- opened{session, err}
		}()
	}
	select {
	case result := <-e.opening:
		e.session, e.opening = result.session, nil
		return result.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (e *endpoint) ask(ctx context.Context, o Options) (hubs []Hub, problem error) {
	if err := e.open(ctx); err != nil {
		return nil, err
	}
	wanted := distinct(o.Hubs)
	if len(wanted) == 0 {
		wanted = []string{wire.AnyHub}
	}
	var mu sync.Mutex // guards hubs and problem
	var asking sync.WaitGroup
	for _, id := range wanted {
		asking.Go(func() {
			err := e.session.Get(ctx, zen.Request{Key: wire.StatusKey(id)}, func(reply zen.Reply) {
				status, err := parseStatus(reply)
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					problem = err
				} else if len(hubs) < hubsMax {
					hubs = append(hubs, Hub{Status: status, Endpoint: e.name, session: e.session, timeout: o.Timeout})
				}
			})
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				problem = fmt.Errorf("connected, but a hub is silent: %w", cmp.Or(context.Cause(ctx), err))
			}
		})
	}
	asking.Wait()
	if len(hubs) == 0 && problem == nil {
		problem = errNoHub
	}
	return hubs, problem
}

// parseStatus believes a status only about the hub on whose key it came, since access rules go by keys.
func parseStatus(reply zen.Reply) (wire.Status, error) {
	if reply.IsError {
		return wire.Status{}, fmt.Errorf("a hub gave no status: %.100q", reply.Payload)
	}
	status, err := wire.ParseStatus(reply.Payload)
	if err == nil && reply.Key != wire.StatusKey(status.HubID) {
		err = fmt.Errorf("the status of %s came on another key", status.HubID)
	}
	return status, err
}

func (e *endpoint) close() {
	if e.session != nil {
		_ = e.session.Close() // every request has been answered or given up
		e.session = nil
	}
}
