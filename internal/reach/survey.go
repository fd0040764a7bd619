// Asking hubs for their status. Nothing else in the client or the verbs does.

package reach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"

	"slimhub/internal/creds"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// SurveyedMax is the most hubs that one Survey takes from an endpoint.
const SurveyedMax = 16384

// ErrNoAnswer is wrapped by the cause of a context that [WithTimeout] has ended.
var ErrNoAnswer = errors.New("no answer")

// WithTimeout bounds the wait for an answer, with a cause that says how long it was.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w within %v", ErrNoAnswer, timeout))
}

// An Identity names one run of one hub: one process, from its start to its end.
// A hub of the first release has no Instance.
type Identity struct{ Hub, Ring, Instance string }

// A Sighting is one status. By this machine's clock, it proves that the hub
// had started by startedBy, and was still running at AskedAt or later.
type Sighting struct {
	Identity
	Status             wire.Status
	Endpoint           *Endpoint
	startedBy, AskedAt time.Time
	// Trip is how long the status took to come.
	Trip time.Duration
	// Watched says that declarations will show when the hub goes or returns, so nobody needs to poll it, and no
	// get is lost unnoticed. Relinked says that they have shown a new link since its last status.
	Watched, Relinked bool
}

// Survey asks every endpoint at once, until ctx ends, and returns the hubs that answered, sorted by id.
// It sets each endpoint's Problem, which may stand beside hubs that did answer.
func (h *Hubs) Survey(ctx context.Context) []*Sighting {
	answers := make([][]*Sighting, len(h.Endpoints))
	var asking sync.WaitGroup
	for i, e := range h.Endpoints {
		asking.Go(func() {
			wasOpen := e.Session != nil
			found, problem := e.surveyOnce(ctx)
			if wasOpen && e.dials() && errors.Is(problem, ErrNoneBehind) {
				// A session hides that its link has gone. Only a new attempt to connect gives the cause.
				_ = e.Session.Close() // every request has been answered or given up
				e.Session = nil
				found, problem = e.surveyOnce(ctx)
			}
			answers[i] = found
			e.setProblem(problem)
		})
	}
	asking.Wait()

	// Two endpoints may lead to one hub, and two hubs may have one id, or even copies of one ring.
	var hubs []*Sighting
	listed := map[Identity]bool{}
	for _, seen := range slices.Concat(answers...) {
		if !listed[seen.Identity] {
			listed[seen.Identity], hubs = true, append(hubs, seen)
			h.copies.note(seen)
		}
	}
	sort.Slice(hubs, func(i, j int) bool { // the single file has this sort already
		a, b := hubs[i], hubs[j]
		return cmp.Or(cmp.Compare(a.Hub, b.Hub), cmp.Compare(a.Ring, b.Ring), cmp.Compare(a.Instance, b.Instance)) < 0
	})
	return hubs
}

func (e *Endpoint) surveyOnce(ctx context.Context) (found []*Sighting, problem error) {
	if err := e.connect(ctx); err != nil {
		return nil, err
	}
	problem = e.survey(ctx, e.hubs.wanted, time.Now(), zen.Request{Priority: zen.Urgent}, func(seen *Sighting) {
		if len(found) < SurveyedMax {
			found = append(found, seen)
		}
	})
	if len(found) == 0 && problem == nil {
		problem = ErrNoneBehind
	}
	return found, problem
}

// StillRuns asks the hub again, and reports whether the same process answers.
func (s *Sighting) StillRuns(ctx context.Context) (runs bool) {
	_ = s.Endpoint.survey(ctx, []string{s.Hub}, time.Now(), zen.Request{Priority: zen.Urgent}, func(seen *Sighting) { // silence is a no
		runs = runs || seen.Identity == s.Identity
	})
	return runs
}

// survey asks these hubs for their status, and calls found for one answer at a time, from Zenoh's callbacks.
// With no error, whoever has not answered is not there. how gives the priority and the timeout.
func (e *Endpoint) survey(ctx context.Context, hubs []string, askedAt time.Time, how zen.Request, found func(*Sighting)) (problem error) {
	var mu sync.Mutex // guards problem, heard and the calls of found
	heard := map[string]bool{}
	var asking sync.WaitGroup
	for _, hub := range hubs {
		asking.Go(func() {
			err := e.Session.Get(ctx, zen.Request{Key: wire.StatusKey(hub), Priority: how.Priority, Timeout: how.Timeout}, func(reply zen.Reply) {
				status, err := parseStatus(reply)
				if err == nil && e.hubs.InFleet {
					err = creds.CheckName(status.HubID) // consumers make it a folder, so not even a router may say ".."
				}
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					problem = err
					return
				}
				if e.hubs.InFleet && heard[status.HubID] { // one node must not crowd the others out
					return
				}
				heard[status.HubID] = true
				found(&Sighting{
					Identity: Identity{status.HubID, status.RingID, status.InstanceID}, Status: status, Endpoint: e,
					startedBy: time.Now().Add(-time.Duration(status.UptimeS * float64(time.Second))), AskedAt: askedAt, Trip: time.Since(askedAt),
				})
			})
			if err != nil {
				mu.Lock()
				defer mu.Unlock()
				problem = fmt.Errorf("connected, but a hub is silent: %w", cmp.Or(context.Cause(ctx), err))
			}
		})
	}
	asking.Wait()
	return problem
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
