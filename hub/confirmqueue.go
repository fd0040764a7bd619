// The bounded queue of confirmations that the committer has not applied yet.

package hub

import (
	"sync"
	"time"

	"slimhub/internal/wakeup"
)

const (
	// queuedIDsMax bounds the queue at 8 MiB.
	queuedIDsMax = 1 << 19
	// requestOverheadIDs is the memory of a request itself, counted in ids.
	requestOverheadIDs = 8
	// confirmWaitLimit is how long a caller waits for room. It is short, since the caller's thread may carry other senders' chunks too.
	confirmWaitLimit = 100 * time.Millisecond
)

type confirmQueue struct {
	// room gets a token when a request has been taken.
	room chan struct{}

	mu       sync.Mutex
	requests []confirmRequest
	// ids is how much of queuedIDsMax the requests use.
	ids int
	// added counts all requests that were ever queued.
	added uint64
	// closedFor is the answer to every caller once the hub is stopping.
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
	q.added++
	return "", false
}

func (q *confirmQueue) everAdded() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.added
}

// take removes the oldest request.
func (q *confirmQueue) take() (c confirmRequest, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.requests) == 0 {
		return c, false
	}
	c, q.requests[0] = q.requests[0], confirmRequest{}
	q.requests = q.requests[1:]
	q.ids -= len(c.ids) + requestOverheadIDs
	wakeup.Send(q.room)
	return c, true
}

// close refuses every later caller, for the first reason given.
func (q *confirmQueue) close(reason Refusal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closedFor == "" {
		q.closedFor = reason
	}
}
