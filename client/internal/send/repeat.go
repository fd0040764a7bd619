// When a sender asks after a hub, and when it sends a chunk again.
// Everything here but onTick runs under the sender's mutex.
//
// No timer alone causes a repeat, since a timer cannot tell a slow link from a
// lossy one. A link keeps order, so a hub that answers a survey has had every
// chunk put before it. Once it also says that none so old still waits for its disk, a chunk's wait
// for its ACK begins, and goes on for as long as the hub is still answering older chunks.
//
// Every pause grows while the trouble lasts, and has jitter, so that neither
// surveys nor repeats feed an overload.

package send

import (
	"cmp"
	"slices"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
)

const (
	// ackWaitMin is the shortest wait for an ACK. It doubles with each repeat, up to ackWaitDoublings times.
	ackWaitMin       = time.Second
	ackWaitDoublings = 5
	// silenceMax is how long a hub may say nothing before its chunks go to others. A live one sends a frame every 5 s.
	silenceMax = 15 * time.Second

	// restMin is how long a hub is first left out, after a refusal or a repeat.
	restMin    = 250 * time.Millisecond
	backoffMax = 4 * time.Second

	// tick is the pause between two calls of onTick. It grows to tickMax while nothing moves.
	tick    = 50 * time.Millisecond
	tickMax = 250 * time.Millisecond

	// busyAcks since the last status make a sender busy. If it must poll, it can then afford a survey each second, and finds new hubs sooner.
	busyAcks = 64

	// repeatsBeforeSingly with no receipt ever suggest that the access rules do not let batches through.
	repeatsBeforeSingly = 3
)

// timing is what a route knows of how quickly its hub answers.
type timing struct {
	latency     time.Duration // latency is the smoothed time from a put to its answer.
	answeredAt  time.Time     // answeredAt is when the oldest sent chunk was last answered.
	acks        int           // acks counts the ACKs since the last status.
	lateSurveys reach.Backoff // lateSurveys spaces the surveys that ask after an unanswered chunk.
	rests       reach.Backoff
	warned      bool // warned says that the log has been told that the hub does not answer chunks.
}

func (r *route) oldestAnswered(now time.Time) {
	if now != r.answeredAt { // one sample for each receipt
		took := now.Sub(r.sent.first.sentAt)
		r.latency = cmp.Or(r.latency, took)
		r.latency += (took - r.latency) / 4
		r.answeredAt, r.lateSurveys, r.warned = now, reach.Backoff{}, false
	}
}

// rest gives the hub no new chunk for a pause, which is twice the last if that has only just ended.
func (r *route) rest(now time.Time) {
	if now.Before(r.restUntil) {
		return
	}
	if now.Sub(r.rests.Until) > backoffMax {
		r.rests = reach.Backoff{}
	}
	r.rests.Extend(now, restMin, backoffMax)
	r.restUntil = r.rests.Until
}

// startAckWaits acts on a status from r: the chunks that were put before it was asked for have arrived, or never
// will. Those that it is past are sent again: at once if the hub or its link has changed, and else after a wait for their ACKs.
func (s *Sender) startAckWaits(r *route, seen *reach.Sighting, restarted bool) {
	r.acks = 0
	if seen.Relinked {
		s.noteCut(r)
	}
	uncommitted := time.Duration(seen.Status.UncommittedS * float64(time.Second))
	for chunk := range r.sent.all() {
		if chunk.pins > 0 || !chunk.sentAt.Before(seen.AskedAt) {
			continue
		}
		if chunk.arrivedBy.IsZero() {
			chunk.arrivedBy = r.statusAt
		}
		past := uncommitted == 0 || uncommitted < seen.AskedAt.Sub(chunk.arrivedBy)
		switch {
		case restarted || past && seen.Relinked:
			s.takeBack(chunk)
		case chunk.resendAt.IsZero() && (past || r.stalled && len(s.routes) > 1):
			chunk.resendAt = r.statusAt.Add(reach.Jitter(r.ackWait() << min(chunk.resends, ackWaitDoublings)))
		}
	}
}

func (r *route) ackWait() time.Duration { return min(max(ackWaitMin, 4*r.latency), backoffMax) }

func (s *Sender) startTicking() {
	if s.ticking {
		return
	}
	s.ticking, s.idleTicks = true, 0
	if s.timer == nil {
		s.timer = time.AfterFunc(tick, s.onTick)
	} else {
		s.timer.Reset(tick)
	}
}

// onTick does whatever has fallen due. Ticks slow down while nothing moves, and stop when every chunk is settled.
func (s *Sender) onTick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	var silent *route
	for _, r := range s.routes {
		if now.After(r.restUntil) {
			r.restUntil = time.Time{}
		}
		s.repeatOverdue(r, now)
		s.surveyIfLate(r, now)
		if oldest := r.sent.first; oldest != nil && min(now.Sub(r.lastHeard), now.Sub(oldest.sentAt)) > silenceMax {
			silent = r
		}
	}
	// The only hub is kept, since its chunks could go nowhere but down the same link again.
	if silent != nil && len(s.routes) > 1 {
		silent.outbox.endpoint.Log.Warn("hub silent", "hub", silent.hub)
		s.dropRoute(silent)
	}
	s.growBounds()
	s.placeWaiting()
	s.surveyForWaiting(now)
	s.offerRoom()

	s.idleTicks++
	s.ticking = len(s.unacked.slots) > 0
	if s.ticking {
		s.timer.Reset(min(max(tick, tick*time.Duration(s.idleTicks)/8), tickMax))
	}
}

func (s *Sender) repeatOverdue(r *route, now time.Time) {
	// A hub that says its disk is stalled has the chunks, and only another hub could do better.
	if now.Sub(r.answeredAt) < r.ackWait() || r.stalled && len(s.routes) == 1 {
		return
	}
	resends := 0
	for chunk := range r.sent.all() {
		if !chunk.resendAt.IsZero() && now.After(chunk.resendAt) {
			chunk.resends++
			chunk.setbacks++
			resends = max(resends, chunk.resends)
			s.takeBack(chunk)
		}
	}
	if resends == 0 {
		return
	}
	r.rest(now) // a hub that listens and does not ACK would look idle, and draw the same chunks again
	log := r.outbox.endpoint.Log
	if resends > 1 && !r.warned {
		r.warned = true
		log.Warn("a hub answers status requests but not chunks: its disk is stuck, or its access rules do not let this name send", "hub", r.hub)
	}
	if resends >= repeatsBeforeSingly && !r.gotReceipt && r.limits().offered() {
		r.batchesBlocked = true
		log.Warn("a hub has answered no batch, so chunks go singly: its access rules should allow "+wire.InKeys(r.hub), "hub", r.hub)
	}
}

// surveyIfLate surveys a hub whose answer is late, which finds out whether it is still there.
func (s *Sender) surveyIfLate(r *route, now time.Time) {
	// With nowhere else to go there is no hurry, and a whole fleet may be asking the same hub.
	shortest, longest := 5*tick, backoffMax
	if len(s.routes) > 1 {
		shortest, longest = tick, reach.Regularly
	}
	oldest, usual := r.sent.first, max(shortest, 2*r.latency)
	if !r.watched { // nothing else would show that the link has dropped
		usual = min(usual, longest)
	}
	late := oldest != nil && now.Sub(oldest.sentAt) >= usual &&
		now.Sub(r.answeredAt) >= shortest && now.After(r.lateSurveys.Until)
	if late {
		r.lateSurveys.Extend(now, shortest, longest)
	}
	if late || !r.watched && r.acks >= busyAcks && now.Sub(r.statusAt) >= reach.Regularly {
		r.outbox.endpoint.AskAgain(r.hub)
	}
}

// surveyForWaiting looks for a hub that will take the chunks which none takes now.
func (s *Sender) surveyForWaiting(now time.Time) {
	if s.waiting.first == nil {
		s.waitingSurveys = reach.Backoff{}
		return
	}
	resting := slices.ContainsFunc(s.routes, func(r *route) bool { return !r.restUntil.IsZero() || s.overCeiling(r, s.waiting.first) })
	if len(s.routes) > 0 {
		if resting || now.Before(s.waitingSurveys.Until) {
			return
		}
		s.waitingSurveys.Extend(now, restMin, backoffMax)
	}
	for _, e := range s.hubs.Endpoints {
		if !slices.ContainsFunc(s.routes, func(r *route) bool { return r.outbox.endpoint == e }) {
			e.Hurry()
		}
	}
	for _, r := range s.routes {
		r.outbox.endpoint.AskAgain(r.hub)
	}
}
