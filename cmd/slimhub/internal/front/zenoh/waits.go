// What lets an idle consumer be silent: waits, which are answered when something is due, and the
// declaration that tells of the hub's return.

package zenoh

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const openWaitsMax = 4096

type openWait struct {
	asker    zen.Asker
	after    *uint64
	deadline time.Time
}

// waits are answered by the goroutine that serves takes, since they come after those.
type waits struct {
	replies *replyPool

	mu   sync.Mutex
	open []openWait
}

func (f *Front) onWait(q zen.Query) error {
	wait, err := wire.ParseWait(string(q.Parameters))
	if err != nil {
		return err
	}
	w := &f.waits
	if asker, ok := f.admit(w.replies, q); ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.open = append(w.open, openWait{asker, wait.After, time.Now().Add(wait.For)})
		wakeup.Send(f.takes.wake)
	}
	return nil
}

func (w *waits) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.open)
}

// answerWaits reports whether any is left open. While a take waits, whatever comes due is that take's.
func (f *Front) answerWaits(takesWait bool) (left bool) {
	w := &f.waits
	looked := w.count() // those that come meanwhile must not be told "nothing" by an older look
	if looked == 0 {
		return false
	}
	w.mu.Lock()
	forTakes := slices.ContainsFunc(w.open, func(wait openWait) bool { return wait.after == nil })
	w.mu.Unlock()
	due, lastSeq, now := forTakes && !takesWait && f.hub.AnyDue(), f.hub.Status().LastSeq, time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	kept := slices.DeleteFunc(w.open[:looked], func(wait openWait) bool {
		var answer []byte
		if wait.after == nil && due || wait.after != nil && lastSeq > *wait.after {
			answer = []byte(wire.Due)
		} else if now.Before(wait.deadline) {
			return false
		}
		w.replies.submit(wait.asker, func() error { return wait.asker.Reply([]byte(f.keys.due.own), answer, nil) })
		return true
	})
	w.open = slices.Delete(w.open, len(kept), looked)
	return len(w.open) > 0
}

func (w *waits) refuseAll(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, wait := range w.open {
		w.replies.submit(wait.asker, func() error { return cause })
	}
	w.open = nil
}

// A presence keeps the hub's [wire.HereKey] declared.
type presence struct {
	hubID string

	mu sync.Mutex
	// session is nil until the hub serves, and once it has stopped.
	session  *zen.Session
	declared *zen.Declaration
}

func (p *presence) set(session *zen.Session) {
	p.mu.Lock()
	p.session = session
	p.mu.Unlock()
	p.renew()
}

func (p *presence) renew() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.declared != nil {
		p.declared.Close()
		p.declared = nil
	}
	if p.session != nil {
		p.declared, _ = p.session.Serve(wire.HereKey(p.hubID, rand.Text()[:8]), func(zen.Query) {}) // fails only on a closed session
	}
}
