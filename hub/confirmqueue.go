// The bounded queue of confirmations that the committer has not applied yet.

package hub

import (
	"sync"
	"sync/atomic"
	"time"

	"slimhub/internal/wakeup"
)

const (
	// queuedIDsMax is 8 MiB. A request counts as requestOverheadIDs more than it holds.
	queuedIDsMax       = 1 << 19
	requestOverheadIDs = 8
	// confirmWaitLimit is short, since the caller's thread may carry other senders' chunks too.
	confirmWaitLimit = 100 * time.Millisecond
)

type confirmQueue struct {
	// added and finished count requests.
	added, finished atomic.Uint64
	// room gets a token when a request has been taken.
	room chan struct{}
	// taken says that the committer has a request that it has not finished. Only the committer uses it.
	taken bool

	mu        sync.Mutex
	requests  []confirmRequest
	ids       int
	closedFor Refusal
}

func (q *confirmQueue) add(c confirmRequest) Refusal {
	refusal, full := q.tryAdd(c)
	if !full {
		return refusal
	}
	limit := time.After(confirmWaitLimit)
	for full {
		select {
		case <-q.room:
		case <-limit:
			return Busy
		}
		refusal, full = q.tryAdd(c)
	}
	wakeup.Send(q.room) // there may be room for the next who waits, too
	return refusal
}

func (q *confirmQueue) tryAdd(c confirmRequest) (_ Refusal, full bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closedFor != "" {
		return q.closedFor, false
	}
	if q.ids >= queuedIDsMax {
		return "", true
	}
	q.requests = append(q.requests, c)
	q.ids += len(c.ids) + requestOverheadIDs
	q.added.Add(1)
	return "", false
}

// next leaves an unfinished request in c, or else moves the oldest queued one there. It is false if
// there is neither.
func (q *confirmQueue) next(c *confirmRequest) bool {
	if q.taken || q.added.Load() == q.finished.Load() {
		return q.taken
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	*c, q.requests[0] = q.requests[0], confirmRequest{}
	q.requests, q.taken = q.requests[1:], true
	q.ids -= len(c.ids) + requestOverheadIDs
	wakeup.Send(q.room)
	return true
}

func (q *confirmQueue) done(c *confirmRequest) {
	*c, q.taken = confirmRequest{}, false
	q.finished.Add(1)
}

// close refuses every later caller, for the first reason given.
func (q *confirmQueue) close(reason Refusal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closedFor == "" {
		q.closedFor = reason
	}
}
