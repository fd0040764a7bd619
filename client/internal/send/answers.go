// What a sender hears: its own receipts, the hubs' levels and, only while a hub
// in reach gets its chunks singly, the ACKs and NACKs that every sender shares.

package send

import (
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// Opened subscribes to the answers, and starts the endpoint's writer.
func (s *Sender) Opened(e *reach.Endpoint) error {
	o := s.outboxes[e]
	if _, err := o.subscribe(string(wire.AppendReceiptKey(nil, o.token)), s.onReceipt); err != nil {
		return err
	}
	for _, hub := range s.hubs.Wanted() {
		if _, err := o.subscribe(wire.FrameKey(hub), s.onFrame); err != nil {
			return err
		}
	}
	go s.keepWriting(o)
	return nil
}

func (o *outbox) subscribe(key string, handle func(*reach.Endpoint, zen.Sample)) (*zen.Declaration, error) {
	return o.endpoint.Session.Subscribe(key, func(sample zen.Sample) {
		if !sample.Delete {
			handle(o.endpoint, sample)
		}
	})
}

// hearSharedAcks starts or stops hearing them. The writer calls it, so that
// the subscription is on its way before the first chunk that needs it.
func (s *Sender) hearSharedAcks(o *outbox, wanted bool) {
	if wanted == (o.sharedAcks != nil) {
		return
	}
	if wanted {
		acks, ackErr := o.subscribe(wire.AckKeys, s.onAck)
		nacks, nackErr := o.subscribe(wire.NackKeys, s.onNack)
		if ackErr == nil && nackErr == nil { // they fail only on a closed session
			o.sharedAcks = []*zen.Declaration{acks, nacks}
		}
		return
	}
	for _, subscription := range o.sharedAcks {
		subscription.Close()
	}
	o.sharedAcks = nil
}

func (s *Sender) onReceipt(e *reach.Endpoint, sample zen.Sample) {
	hub, instance, originErr := wire.ParseOrigin(sample.Attachment)
	receipt, err := wire.ParseReceipt(sample.Payload)
	if err != nil || originErr != nil {
		return
	}
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.routeTo(e, hub)
	if r == nil {
		return
	}
	r.lastHeard = now
	if len(receipt.Refusal) > 0 {
		// Its chunks are repeated like any that go unanswered, under the limits of a new status.
		e.Log.Warn("a hub refused a whole batch", "hub", r.hub, "reason", string(receipt.Refusal[:min(len(receipt.Refusal), 200)]))
		e.AskAgain(r.hub)
		return
	}
	if r.receiptFrom != string(instance) {
		r.receiptFrom = string(instance)
	}
	r.gotReceipt, r.batchesBlocked = true, false
	for id, outcome := range receipt.All() {
		s.answered(r, id, outcome, now)
	}
	s.offerAmpleRoom()
}

func (s *Sender) onAck(e *reach.Endpoint, sample zen.Sample) {
	if id, err := wire.ParseAckKey(sample.Key); err == nil && string(sample.Payload) == wire.OK {
		s.onSingleAnswer(e, sample.Attachment, id, wire.OutcomeOK)
	}
}

func (s *Sender) onNack(e *reach.Endpoint, sample zen.Sample) {
	if id, err := wire.ParseNackKey(sample.Key); err == nil && string(sample.Payload) != wire.OK {
		s.onSingleAnswer(e, sample.Attachment, id, wire.OutcomeOf(string(sample.Payload)))
	}
}

func (s *Sender) onSingleAnswer(e *reach.Endpoint, hub []byte, id wire.ID, outcome wire.Outcome) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.routeTo(e, hub); r != nil {
		r.lastHeard = now
		s.answered(r, id, outcome, now)
		s.offerAmpleRoom()
	}
}

// answered acts on a hub's word about one chunk. An ACK counts from any hub in use, not only
// the one last tried. An unknown id is nothing unusual: it is another sender's, or a repeat's.
func (s *Sender) answered(r *route, id wire.ID, outcome wire.Outcome, now time.Time) {
	chunk := s.unacked.slots[id]
	if chunk == nil {
		return
	}
	awaited := chunk.queue == &r.sent
	if awaited && chunk == r.sent.first {
		r.oldestAnswered(now)
	}
	if outcome == wire.OutcomeOK {
		if awaited {
			r.allowance.landed(chunk, s.elapsed(now))
			r.outbox.ceiling.Crossed(chunk.size())
		}
		r.acks++
		s.settle(chunk, nil)
		return
	}
	if !awaited {
		return
	}
	switch outcome {
	case wire.OutcomeEmpty:
		return // another sender's chunk under the same id
	case wire.OutcomeFull:
		r.level = wire.Critical
	case wire.OutcomeTooLarge:
		r.maxChunkBytes = min(r.maxChunkBytes, chunk.size()-1)
	default:
		r.rest(now)
		r.allowance.slowDiskUntil = s.elapsed(now) + slowDiskFor
	}
	chunk.setbacks++
	s.place(chunk)
}

// onFrame also tells a sender of a new hub, so that an idle one need not keep asking.
func (s *Sender) onFrame(e *reach.Endpoint, sample zen.Sample) {
	frame, err := wire.ParseFrame(sample.Payload)
	if err != nil || string(sample.Key) != wire.FrameKey(frame.HubID) || !s.hubs.Wants(frame.HubID) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.routeTo(e, []byte(frame.HubID))
	if r == nil {
		e.AskAgain(frame.HubID)
		return
	}
	r.setLevel(frame.Level, frame.SuggestedIntervalMs)
	s.placeWaiting()
	// A live hub that has not answered the survey behind a chunk is still receiving that chunk.
	if chunk := r.sent.first; chunk != nil && chunk.arrivedBy.IsZero() && chunk.setbacks < 2 && s.options.OnProgress != nil {
		s.options.OnProgress()
	}
}
