// When a sender asks after a hub, and when it sends a chunk again.
// Everything here but onTick runs under the sender's mutex.
//
// No timer alone causes a repeat, since a timer cannot tell a slow link from a
// lossy one. A link keeps order, so a hub that answers a survey has had every
// chunk put before it. Only then does a chunk's wait for its ACK begin, and it
// goes on for as long as the hub is still answering older chunks.
//
// Every pause grows while the trouble lasts, and has jitter, so that neither
// surveys nor repeats feed an overload.

package client

import (
	"slices"
	"time"

	"slimhub/internal/wire"
)

const (
	ackWaitMin       = time.Second // doubles with each repeat
	ackWaitDoublings = 5
	silenceMax       = 15 * time.Second // a live hub sends a frame every 5 s

	restMin    = 250 * time.Millisecond // after a refusal or a repeat
	backoffMax = 4 * time.Second
	tickMax    = 250 * time.Millisecond

	// An idle sender hears of new hubs by their frames. One that has had busyAcks
	// since its last survey can afford one a second, and finds them sooner.
	idleSurveyEvery = time.Minute
	busyAcks        = 64

	// After this many repeats with no receipt ever, the access rules may not let batches through.
	repeatsBeforeSingly = 3
)

// A backoff is a pause that doubles each time that it is taken.
type backoff struct {
	pause time.Duration
	until time.Time
}

func (b *backoff) extend(now time.Time, shortest, longest time.Duration) {
	b.pause = min(max(2*b.pause, shortest), longest)
	b.until = now.Add(jitter(b.pause))
}

// timing is what a route knows of how quickly its hub answers.
type timing struct {
	latency     time.Duration // from put to answer, smoothed
	answeredAt  time.Time     // when the oldest sent chunk was last answered
	acks        int           // since the last status
	lateSurveys backoff       // of the surveys made for an unanswered chunk
	rests       backoff
	warned      bool // that the hub does not answer chunks
}

func (r *route) oldestAnswered(now time.Time) {
	if now != r.answeredAt { // one sample for each receipt
		r.latency += (now.Sub(r.sent.first.sentAt) - r.latency) / 4
		r.answeredAt, r.lateSurveys, r.warned = now, backoff{}, false
	}
}

// rest gives the hub no new chunk for a pause, which is twice the last if that has only just ended.
func (r *route) rest(now time.Time) {
	if now.Before(r.restUntil) {
		return
	}
	if now.Sub(r.rests.until) > backoffMax {
		r.rests = backoff{}
	}
	r.rests.extend(now, restMin, backoffMax)
	r.restUntil = r.rests.until
}

// startAckWaits acts on a status from r: the chunks that were put before it was asked for have arrived,
// so their wait for an ACK begins. If the hub has restarted, they are sent again at once.
func (s *Sender) startAckWaits(r *route, seen *sighting, restarted bool) {
	r.acks = 0
	for _, other := range s.routes {
		if other.outbox != r.outbox {
			continue
		}
		for chunk := range other.sent.all() {
			if chunk.pins > 0 || !chunk.sentAt.Before(seen.askedAt) {
				continue
			}
			chunk.leaveBacklog() // whichever hub it was for, it has left this end of the link
			switch {
			case other != r:
			case restarted:
				s.takeBack(chunk)
			case chunk.resendAt.IsZero():
				chunk.resendAt = r.statusAt.Add(jitter(r.ackWait() << min(chunk.resends, ackWaitDoublings)))
			}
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

// onTick does whatever has fallen due. Ticks slow down while nothing moves, and stop when the window is empty.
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
		silent.outbox.link.log.Warn("hub silent", "hub", silent.hub)
		s.dropRoute(silent)
	}
	s.placeWaiting()
	s.surveyForWaiting(now)
	s.offerRoom()

	s.idleTicks++
	s.ticking = len(s.window.slots) > 0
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
			resends = max(resends, chunk.resends)
			s.takeBack(chunk)
		}
	}
	if resends == 0 {
		return
	}
	r.rest(now) // a hub that listens and does not ACK would look idle, and draw the same chunks again
	log := r.outbox.link.log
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
		shortest, longest = tick, surveyEvery
	}
	oldest := r.sent.first
	late := oldest != nil && now.Sub(oldest.sentAt) >= min(max(shortest, 2*r.latency), longest) &&
		now.Sub(r.answeredAt) >= shortest && now.After(r.lateSurveys.until)
	if late {
		r.lateSurveys.extend(now, shortest, longest)
	}
	if late || r.acks >= busyAcks && now.Sub(r.statusAt) >= surveyEvery {
		r.outbox.link.hurry()
	}
}

// surveyForWaiting looks for a hub that will take the chunks which none takes now.
func (s *Sender) surveyForWaiting(now time.Time) {
	if s.waiting.first == nil {
		s.waitingSurveys = backoff{}
		return
	}
	resting := slices.ContainsFunc(s.routes, func(r *route) bool { return !r.restUntil.IsZero() })
	if len(s.routes) > 0 {
		if resting || now.Before(s.waitingSurveys.until) {
			return
		}
		s.waitingSurveys.extend(now, restMin, backoffMax)
	}
	for _, l := range s.links {
		l.hurry()
	}
}
