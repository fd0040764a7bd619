// Package fleet asks running hubs on an operator's behalf: which of them answer and why the others
// do not, what is pending, what was lost, and to drop chunks. It prints nothing.
//
// It imports internal/wire and internal/zen. It has no locks: use a Fleet from one goroutine at a time.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sort"
	"sync"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// hubsMax bounds the hubs that are taken from one endpoint, and those that a Fleet remembers.
const hubsMax = 16384

// Options say where to look for hubs.
type Options struct {
	Connect         []string
	ZenohConfigFile string
	Hubs            []string      // the ids to look for; none means every hub
	Timeout         time.Duration // for a survey, and for each later request to a hub
}

// A Fleet keeps a connection to each endpoint, from one survey to the next.
type Fleet struct {
	options   Options
	endpoints []*endpoint
	expected  map[string]*endpoint // each hub that was named or has answered, and where it last did
}

// A Hub has answered a survey. It can be asked more until the next survey.
type Hub struct {
	wire.Status
	Endpoint string

	session *zen.Session
	timeout time.Duration
}

// An Absence is an endpoint or a hub that did not answer. One of the two names may be empty.
type Absence struct {
	HubID, Endpoint string
	Reason          error
}

// Name is the hub's id if that is known, and else the endpoint.
func (a Absence) Name() string { return cmp.Or(a.HubID, a.Endpoint) }

// New checks the options, and connects to nothing yet.
func New(o Options) (*Fleet, error) {
	endpoints, err := endpointsOf(o)
	if err != nil {
		return nil, err
	}
	f := &Fleet{options: o, endpoints: endpoints, expected: map[string]*endpoint{}}
	for _, id := range o.Hubs {
		f.expected[id] = nil
	}
	return f, nil
}

// Survey asks every endpoint at once. It returns the hubs that answered, sorted by id, and what did not:
// endpoints, hubs named in the options, and hubs that answered an earlier survey.
func (f *Fleet) Survey(ctx context.Context) ([]Hub, []Absence) {
	ctx, cancel := withTimeout(ctx, f.options.Timeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, e := range f.endpoints {
		asking.Go(func() { e.survey(ctx, f.options) })
	}
	asking.Wait()

	var hubs []Hub
	answered := map[string]bool{}
	for _, e := range f.endpoints {
		for _, h := range e.hubs {
			hubs = append(hubs, h)
			answered[h.HubID] = true
			if len(f.expected) < hubsMax {
				f.expected[h.HubID] = e
			}
		}
	}
	// Two endpoints may lead to one hub, and two hubs may have one id, or even copies of one ring.
	order := func(a, b Hub) int {
		return cmp.Or(cmp.Compare(a.HubID, b.HubID), cmp.Compare(a.RingID, b.RingID), cmp.Compare(a.InstanceID, b.InstanceID))
	}
	sort.SliceStable(hubs, func(i, j int) bool { return order(hubs[i], hubs[j]) < 0 }) // a generic sort would add 20 KB to the program
	return slices.CompactFunc(hubs, func(a, b Hub) bool { return order(a, b) == 0 }), f.absences(answered)
}

func (f *Fleet) absences(answered map[string]bool) []Absence {
	var absences []Absence
	told := map[*endpoint]bool{}
	for _, id := range slices.Sorted(maps.Keys(f.expected)) {
		if answered[id] {
			continue
		}
		absence, e := Absence{HubID: id, Reason: errNotInReach}, f.expected[id]
		if e == nil && len(f.endpoints) == 1 {
			e = f.endpoints[0]
		}
		if e != nil {
			absence.Endpoint = e.name
			if e.problem != nil && !errors.Is(e.problem, errNoHub) {
				absence.Reason = e.problem
			}
			told[e] = true
		}
		absences = append(absences, absence)
	}
	for _, e := range f.endpoints {
		// Where hubs are named, an endpoint may well lead only to others.
		leadsToOthers := len(f.options.Hubs) > 0 && errors.Is(e.problem, errNoHub)
		if e.problem != nil && !told[e] && !leadsToOthers {
			absences = append(absences, Absence{Endpoint: e.name, Reason: e.problem})
		}
	}
	return absences
}

// Close closes the connections.
func (f *Fleet) Close() {
	var closing sync.WaitGroup
	for _, e := range f.endpoints {
		closing.Go(e.close)
	}
	closing.Wait()
}
