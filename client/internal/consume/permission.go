// Finding out that a consumer may not read, or may not confirm. Zenoh drops what its access
// rules deny without a word. So when a hub's backlog does not move, the consumer probes it with
// gets that change nothing. A hub that answers status requests and ignores those has said no.

package consume

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	probeEvery       = 500 * time.Millisecond
	probeTimeout     = 10 * time.Second
	probesIgnoredMax = 3
	// probesIgnoredMatchedMax gives the first chunk half a minute while the hub sees a subscriber, since the rules may allow pushes and no gets.
	probesIgnoredMatchedMax = 60
)

var (
	errMayNotRead    = errors.New("it answers status requests but no request for chunks: its access rules do not let this name read")
	errMayNotConfirm = errors.New("it delivers chunks but answers no confirmation: its access rules do not let this name confirm")
)

// A permission is what a consumer has learnt of one right at one hub.
type permission struct {
	granted  bool
	refusal  error // refusal is set once enough probes have been ignored.
	probing  bool
	ignored  int
	probedAt time.Time // probedAt is when the last probe ended, or the wait for the first began.

	confirmedTotal uint64 // confirmedTotal is the hub's count when that wait began.
}

func (p *permission) inDoubt() bool { return !p.granted && p.refusal == nil }

func (p *permission) denial() error {
	if p.granted {
		return nil
	}
	return p.refusal
}

// forbidden says why the hub cannot be drained, or returns nil.
func (f *feed) forbidden() error { return cmp.Or(f.mayRead.denial(), f.mayConfirm.denial()) }

// checkPermissions is called for each status.
func (f *feed) checkPermissions(seen *reach.Sighting) {
	f.mayRead.granted = f.mayRead.granted || f.answered.Load()
	ignoredMax := probesIgnoredMax
	if f.way == ByPush && seen.Status.ConsumerMatched {
		ignoredMax = probesIgnoredMatchedMax
	}
	if f.probeIsDue(&f.mayRead, seen, ignoredMax, errMayNotRead) {
		// No chunk matches this pull, and a hub that hears it still sends the last reply.
		f.probe(&f.mayRead, zen.Request{Key: wire.PullKey(f.ID), Parameters: wire.Pull{After: math.MaxInt64, Limit: 1}.String()})
	}
	if p, s := &f.mayConfirm, &seen.Status; f.lastConfirmed != nil && seen.Watched && !f.consumer.options.UntilDrained {
		// Only a line of the log depends on it, which is not worth a status each second.
		p.granted = p.granted || s.PendingChunks == 0 || p.ignored == 0 && !p.probedAt.IsZero() && p.confirmedTotal != s.ConfirmedTotal
	}
	if f.lastConfirmed != nil && f.probeIsDue(&f.mayConfirm, seen, probesIgnoredMax, errMayNotConfirm) {
		f.probe(&f.mayConfirm, zen.Request{Key: string(f.consumedKey), Payload: bytes.Clone(f.lastConfirmed)})
	}
}

// probeIsDue also gives the verdict. Only a status that was asked for after
// a probe ended shows that the hub was there to answer that probe.
func (f *feed) probeIsDue(p *permission, seen *reach.Sighting, ignoredMax int, refusal error) bool {
	switch {
	case p.granted || p.refusal != nil || p.probing || seen.Status.PendingChunks == 0 || seen.AskedAt.Before(p.probedAt):
	case p.probedAt.IsZero():
		p.probedAt, p.confirmedTotal = time.Now(), seen.Status.ConfirmedTotal
	case p == &f.mayConfirm && p.ignored == 0 && p.confirmedTotal != seen.Status.ConfirmedTotal:
		p.probedAt = time.Time{} // confirmations are getting through, and a probe would cost a sync
	case p.ignored >= ignoredMax:
		p.refusal = refusal
		f.Log.Error("cannot drain a hub", "hub", f.ID, "cause", refusal)
	default:
		return time.Since(p.probedAt) >= probeEvery
	}
	return false
}

func (f *feed) probe(p *permission, request zen.Request) {
	p.probing = true
	request.Priority, request.Timeout = zen.Urgent, probeTimeout
	go func() {
		heard, granted := false, false
		_ = f.Session.Get(f.consumer.ctx, request, func(reply zen.Reply) { // one that fails counts as ignored
			// An error reply, from a busy hub or from Zenoh for a slow one, says nothing of the rules.
			heard, granted = true, granted || !reply.IsError
		})
		f.consumer.post(func() {
			p.granted, p.probing, p.probedAt = p.granted || granted, false, time.Now()
			if !heard {
				p.ignored++
			}
		})
	}()
}
