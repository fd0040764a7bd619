// When to ask a node for its status, and asking it.

package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen/api"
)

const (
	// DefaultAskEvery costs a node about 0.2 MB a day, at 2 KB for each status.
	DefaultAskEvery = 15 * time.Minute
	// A node with a backlog is asked this many times as often.
	backlogFactor = 3
	// A node whose link has carried busyBytes since it was asked may be asked this many times as often,
	// which adds under 1% to that traffic.
	busyFactor = 60
	busyBytes  = 256 << 10

	askTimeout = time.Minute
	// textBytesMax bounds each text that is kept of what a node says.
	textBytesMax = 200
)

// questions is how the asking of one node stands.
type questions struct {
	open    bool
	askedAt time.Time
	// askedLinks and askedBytes are its count of links, and its traffic, when it was last asked.
	askedLinks, askedBytes uint64
	// failures counts the questions in a row that its link has not answered, and problem says why.
	failures int
	problem  string
}

func (n *node) due(now time.Time, askEvery time.Duration) bool {
	if n.open || !n.presence.Linked || askEvery == 0 {
		return false
	}
	pause := askEvery
	switch {
	case n.askedLinks != n.presence.Links:
		return true
	case n.failures > 0: // at first it may only be that the hub has yet to declare its keys
		pause = min(reviewInterval<<min(n.failures-1, 20), askEvery)
	case n.BytesIn+n.BytesOut-n.askedBytes >= busyBytes:
		pause /= busyFactor
	case n.Status.PendingChunks > 0 || n.Status.Level != wire.Normal || n.Status.Stalled:
		pause /= backlogFactor
	}
	return now.Sub(n.askedAt) >= pause
}

func (w *Watch) askThoseDue(ctx context.Context, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, n := range w.nodes {
		if !n.due(now, w.options.AskEvery) {
			continue
		}
		if n.askedLinks != n.presence.Links {
			n.failures = 0
		}
		n.open, n.askedAt, n.askedLinks, n.askedBytes = true, now, n.presence.Links, n.BytesIn+n.BytesOut
		w.asking.Go(func() {
			status, err := w.ask(ctx, name)
			w.mu.Lock()
			defer w.mu.Unlock()
			n.open = false
			if err != nil {
				n.failures, n.problem = n.failures+1, clip(err.Error())
				return
			}
			n.failures = 0
			n.addStatus(status, time.Now())
		})
	}
}

var errNoAnswer = errors.New("no hub answers on its link")

func (w *Watch) ask(ctx context.Context, name string) (status wire.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	err = errNoAnswer
	// The get's own error can only say that no answer came.
	_ = w.options.Router.Get(ctx, api.Request{Key: wire.StatusKey(name), Priority: api.Urgent, Borrow: true}, func(reply api.Reply) {
		if reply.IsError {
			err = fmt.Errorf("its hub refuses to give its status: %.100s", reply.Payload)
		} else if status, err = wire.ParseStatus(reply.Payload); err == nil && status.HubID != name {
			err = fmt.Errorf("its hub calls itself %s", status.HubID)
		}
		cancel() // one reply is all that a hub has
	})
	return status, err
}
