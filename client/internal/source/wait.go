// Waiting in silence for a hub to have something. A get cannot be called off, so the long one leases nothing.

package source

import (
	"slices"
	"sync/atomic"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// A waiter keeps at most one wait open. Its state is one of the three below.
type waiter struct{ state atomic.Int32 }

const (
	notWaiting = iota
	waiting
	// woken says that something is due, or that the wait failed. Either way the source should look.
	woken
)

// offersWaits reports whether the hub takes waits, and none would be lost unnoticed.
func (h *Hub) offersWaits() bool {
	return !slices.ContainsFunc(h.Runs, func(run *reach.Sighting) bool { return !run.Watched || run.Status.MaxWaitS <= 0 })
}

// sleeps opens a wait unless one is open. It is false, once, after a wait has been woken.
func (w *waiter) sleeps(h *Hub, after *uint64) bool {
	if w.state.CompareAndSwap(woken, notWaiting) {
		return false
	}
	if !w.state.CompareAndSwap(notWaiting, waiting) {
		return true
	}
	wait := wire.Wait{For: min(time.Duration(h.Runs[0].Status.MaxWaitS)*time.Second, wire.WaitMax), After: after}
	began := time.Now()
	// The first reply ends the wait, since a router may hold the get open for a dead link.
	var ended atomic.Bool
	end := func(ranOut bool) {
		if ended.Swap(true) {
			return
		}
		if ranOut && time.Since(began) > wait.For/2 {
			w.state.Store(notWaiting)
		} else {
			w.state.Store(woken)
		}
		h.Sink.Ended(false)
	}
	request := zen.Request{Key: wire.DueKey(h.ID), Parameters: wait.String(), Timeout: wait.For + time.Minute}
	if h.Session.Ask(request, func(reply zen.Reply) { end(!reply.IsError && len(reply.Payload) == 0) }, func() { end(false) }) != nil {
		end(false)
	}
	return true
}
