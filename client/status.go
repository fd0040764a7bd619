// Asking every hub, once, how it is.

package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// statusTimeout is how long Status waits for a hub that is connected but silent.
const statusTimeout = 5 * time.Second

// HubStatus describes one hub. It has a field for each figure in the hub's
// status JSON, and encodes as that JSON: HubID is hub_id, and so on.
type HubStatus = wire.Status

// Status returns the status of each hub that answers, sorted by id. It waits for
// a silent one for five seconds, or until ctx ends. If none answers the error is
// [ErrNoHub], which comes at once where nothing listens.
func Status(ctx context.Context, options Options) ([]HubStatus, error) {
	log := &backgroundLog{to: options.Log}
	defer log.flush()
	links, err := options.links(log)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()

	var mu sync.Mutex // guards both, since a link may still answer after the timeout
	var answers []*HubStatus
	var causes []error
	finished := make(chan struct{}, len(links))
	for _, l := range links {
		go func() {
			err := l.askOnce(limited, func(status HubStatus) {
				mu.Lock()
				defer mu.Unlock()
				if len(answers) < hubsMax*len(links) {
					answers = append(answers, &status)
				}
			})
			mu.Lock()
			causes = append(causes, err)
			mu.Unlock()
			finished <- struct{}{}
		}()
	}
	for range links {
		select {
		case <-finished:
		case <-limited.Done():
		}
	}

	mu.Lock()
	defer mu.Unlock()
	if len(answers) == 0 {
		err := fmt.Errorf("%w at %s", ErrNoHub, linkNames(links))
		if cause := cmp.Or(ctx.Err(), errors.Join(causes...)); cause != nil {
			err = fmt.Errorf("%w: %w", err, cause)
		}
		return nil, err
	}
	// Two endpoints may lead to one hub, and two hubs may have one id or even one ring.
	order := func(a, b *HubStatus) int {
		return cmp.Or(cmp.Compare(a.HubID, b.HubID), cmp.Compare(a.RingID, b.RingID), cmp.Compare(a.InstanceID, b.InstanceID))
	}
	slices.SortFunc(answers, order)
	var hubs []HubStatus
	for i, status := range answers {
		if i == 0 || order(answers[i-1], status) != 0 {
			hubs = append(hubs, *status)
		}
	}
	return hubs, nil
}

// askOnce opens a session of its own, for one survey.
func (l *link) askOnce(ctx context.Context, answer func(HubStatus)) error {
	session, err := zen.Open(l.options)
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }() // nothing is queued that matters
	errs := make([]error, len(l.wanted))
	var asking sync.WaitGroup
	for i, hub := range l.wanted {
		asking.Go(func() {
			cause, askedAt := errNoAnswer, time.Now()
			err := session.Get(ctx, zen.Request{Key: wire.StatusKey(hub)}, func(reply zen.Reply) {
				var status HubStatus
				status, cause = parseStatus(reply)
				if cause == nil {
					l.copies.note(newSighting(status, askedAt))
					answer(status)
				}
			})
			if errors.Is(err, context.DeadlineExceeded) {
				err = errNoAnswer
			}
			errs[i] = cmp.Or(err, cause)
		})
	}
	asking.Wait()
	return cmp.Or(errs...)
}

// parseStatus believes a status only about the hub on whose key it came, since
// access control goes by keys.
func parseStatus(reply zen.Reply) (HubStatus, error) {
	if reply.IsError {
		return HubStatus{}, fmt.Errorf("status: %.100q", reply.Payload)
	}
	status, err := wire.ParseStatus(reply.Payload)
	if err == nil && reply.Key != wire.StatusKey(status.HubID) {
		err = fmt.Errorf("the status of %s came on another key", status.HubID)
	}
	return status, err
}
