// Package fleet asks running hubs on an operator's behalf: which of them are missing and why,
// what is pending, what was lost, and to drop chunks. It prints nothing.
//
// It finds hubs through internal/reach. It has no locks: use a Fleet from one goroutine at a time.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
)

var (
	errNoneBehind = errors.New("connected, but no hub answers: none is behind it, or the access rules give these credentials no role")
	errNotInReach = errors.New("not in reach: it is stopped or cut off, or the access rules hide it")
)

// A Fleet keeps its connections from one survey to the next, and remembers which hubs ought to answer.
type Fleet struct {
	hubs      *reach.Hubs
	hubsNamed bool
	timeout   time.Duration
	// expected has each hub that was named or has answered, and the endpoint at which it last did.
	expected map[string]*reach.Endpoint
}

// A Hub has answered a survey. It can be asked more until the next survey.
type Hub struct {
	wire.Status
	Endpoint string

	seen    *reach.Sighting
	timeout time.Duration
}

// An Absence is an endpoint or a hub that did not answer. One of the two names may be empty.
type Absence struct {
	HubID, Endpoint string
	Reason          error
}

// Name is the hub's id if that is known, and else the endpoint.
func (a Absence) Name() string { return cmp.Or(a.HubID, a.Endpoint) }

// New checks the options, and connects to nothing yet. The timeout is for a survey, and for each later request to a hub.
func New(o reach.Options, timeout time.Duration) (*Fleet, error) {
	hubs, err := reach.New(o)
	if err != nil {
		return nil, err
	}
	f := &Fleet{hubs: hubs, hubsNamed: len(o.Hubs) > 0, timeout: timeout, expected: map[string]*reach.Endpoint{}}
	for _, id := range o.Hubs {
		f.expected[id] = nil
	}
	return f, nil
}

// Survey returns the hubs that answered, sorted by id, and what did not:
// endpoints, hubs named in the options, and hubs that answered an earlier survey.
func (f *Fleet) Survey(ctx context.Context) (hubs []Hub, _ []Absence) {
	ctx, cancel := reach.WithTimeout(ctx, f.timeout)
	defer cancel()
	answered := map[string]bool{}
	for _, seen := range f.hubs.Survey(ctx) {
		hubs = append(hubs, Hub{seen.Status, seen.Endpoint.Name, seen, f.timeout})
		answered[seen.Hub] = true
		if len(f.expected) < reach.SurveyedMax {
			f.expected[seen.Hub] = seen.Endpoint
		}
	}
	return hubs, f.absences(answered)
}

func (f *Fleet) absences(answered map[string]bool) []Absence {
	var absences []Absence
	told := map[*reach.Endpoint]bool{}
	for _, id := range slices.Sorted(maps.Keys(f.expected)) {
		if answered[id] {
			continue
		}
		absence, e := Absence{HubID: id, Reason: errNotInReach}, f.expected[id]
		if e == nil && len(f.hubs.Endpoints) == 1 {
			e = f.hubs.Endpoints[0]
		}
		if e != nil {
			absence.Endpoint, told[e] = e.Name, true
			if problem := e.Problem(); problem != nil && !errors.Is(problem, reach.ErrNoneBehind) {
				absence.Reason = problem
			}
		}
		absences = append(absences, absence)
	}
	for _, e := range f.hubs.Endpoints {
		switch problem := e.Problem(); {
		case problem == nil || told[e]:
		case !errors.Is(problem, reach.ErrNoneBehind):
			absences = append(absences, Absence{Endpoint: e.Name, Reason: problem})
		case !f.hubsNamed: // where they are, an endpoint may well lead only to others
			absences = append(absences, Absence{Endpoint: e.Name, Reason: errNoneBehind})
		}
	}
	return absences
}

// Close closes the connections.
func (f *Fleet) Close() { _ = f.hubs.Close() } // every request has been answered or given up
