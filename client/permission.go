// Finding out that a consumer may not read, or may not confirm. Zenoh drops what its access
// rules deny without a word. So when a hub's backlog does not move, the consumer probes it with
// gets that change nothing. A hub that answers status requests and ignores those has said no.

package client

import (
	"errors"
	"math"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	probeEvery       = 500 * time.Millisecond
	probesIgnoredMax = 3
	// The rules may allow pushes and no gets. So while the hub sees a subscriber, its first chunk gets half a minute.
	probesIgnoredMatchedMax = 60
)

var (
	errMayNotRead    = errors.New("it answers status requests but no request for chunks: its access rules do not let this name read")
	errMayNotConfirm = errors.New("it delivers chunks but answers no confirmation: its access rules do not let this name confirm")
)

// A permission is what a consumer has learnt of one right at one hub. The consumer's mutex guards it.
type permission struct {
	granted  bool
	refusal  error // once enough probes have been ignored
	probing  bool
	ignored  int
	probedAt time.Time // when the last probe ended, or the wait for the first began

	confirmedTotal uint64 // the hub's, when that wait began
}

type probe struct {
	of      *permission
	request zen.Request
}

// forbidden says why the hub cannot be drained, or returns nil.
func (f *feed) forbidden() error {
	for _, p := range []*permission{&f.mayRead, &f.mayConfirm} {
		if p.refusal != nil && !p.granted {
			return p.refusal
		}
	}
	return nil
}

// planProbes is called under the mutex, for each status.
func (f *feed) planProbes(seen *sighting) (probes []probe) {
	if f.probeIsDue(&f.mayRead, seen, errMayNotRead) {
		// No chunk matches this pull, and a hub that hears it still sends the last reply.
		pull := wire.Pull{After: math.MaxInt64, Limit: 1}
		probes = append(probes, probe{&f.mayRead, zen.Request{Key: wire.PullKey(f.hub), Parameters: pull.String()}})
	}
	if f.firstConfirmed != nil && f.probeIsDue(&f.mayConfirm, seen, errMayNotConfirm) {
		probes = append(probes, probe{&f.mayConfirm, zen.Request{Key: string(f.consumedKey), Payload: f.firstConfirmed}})
	}
	return probes
}

// probeIsDue also gives the verdict. Only a status that was asked for after
// a probe ended shows that the hub was there to answer that probe.
func (f *feed) probeIsDue(p *permission, seen *sighting, refusal error) bool {
	ignoredMax := probesIgnoredMax
	if p == &f.mayRead && f.subscription != nil && seen.status.ConsumerMatched {
		ignoredMax = probesIgnoredMatchedMax
	}
	switch {
	case p.granted || p.refusal != nil || p.probing || seen.status.PendingChunks == 0 || seen.askedAt.Before(p.probedAt):
	case p.probedAt.IsZero():
		p.probedAt, p.confirmedTotal = time.Now(), seen.status.ConfirmedTotal
	case p == &f.mayConfirm && p.ignored == 0 && p.confirmedTotal != seen.status.ConfirmedTotal:
		p.probedAt = time.Time{} // confirmations are getting through, and a probe would cost a sync
	case p.ignored >= ignoredMax:
		p.refusal = refusal
		f.link.log.Error("cannot drain a hub", "hub", f.hub, "cause", refusal)
	case time.Since(p.probedAt) >= probeEvery:
		p.probing = true
		return true
	}
	return false
}

func (c *consumer) startProbe(f *feed, p probe) {
	answered := false // an error reply, from a busy hub or from Zenoh for a slow one, says nothing of the rules
	answer := func(reply zen.Reply) {
		c.mu.Lock()
		defer c.mu.Unlock()
		p.of.granted, answered = p.of.granted || !reply.IsError, true
	}
	end := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		p.of.probing, p.of.probedAt = false, time.Now()
		if !answered {
			p.of.ignored++
		}
	}
	if err := f.link.session.Ask(p.request, answer, end); err != nil {
		end()
	}
}
