// What a sender hears: its own receipts, the hubs' levels and, only while a hub
// in reach gets its chunks singly, the ACKs and NACKs that every sender shares.

package client

import (
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func (s *Sender) opened(l *link) error {
	o := s.outboxes[l]
	if _, err := o.subscribe(string(wire.AppendReceiptKey(nil, o.token)), s.onReceipt); err != nil {
		return err
	}
	if _, err := o.subscribe(wire.FrameKey(wire.AnyHub), s.onFrame); err != nil {
		return err
	}
	go s.keepWriting(o)
	return nil
}

func (o *outbox) subscribe(key string, handle func(*link, zen.Sample)) (*zen.Declaration, error) {
	return o.link.session.Subscribe(key, func(sample zen.Sample) {
		if !sample.Delete {
			handle(o.link, sample)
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

func (s *Sender) onReceipt(l *link, sample zen.Sample) {
	hub, instance, originErr := wire.ParseOrigin(sample.Attachment)
	receipt, err := wire.ParseReceipt(sample.Payload)
	if err != nil || originErr != nil {
		return
	}
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.routeTo(l, hub)
	if r == nil {
		return
	}
	r.lastHeard = now
	if len(receipt.Refusal) > 0 {
		// Its chunks are repeated like any that go unanswered, under the limits of a new status.
		l.log.Warn("a hub refused a whole batch", "hub", r.hub, "reason", string(receipt.Refusal[:min(len(receipt.Refusal), 200)]))
		l.hurry()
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

func (s *Sender) onAck(l *link, sample zen.Sample) {
	if id, err := wire.ParseAckKey(sample.Key); err == nil && string(sample.Payload) == wire.OK {
		s.onSingleAnswer(l, sample.Attachment, id, wire.OutcomeOK)
	}
}

func (s *Sender) onNack(l *link, sample zen.Sample) {
	if id, err := wire.ParseNackKey(sample.Key); err == nil && string(sample.Payload) != wire.OK {
		s.onSingleAnswer(l, sample.Attachment, id, wire.OutcomeOf(string(sample.Payload)))
	}
}

func (s *Sender) onSingleAnswer(l *link, hub []byte, id ID, outcome wire.Outcome) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.routeTo(l, hub); r != nil {
		r.lastHeard = now
		s.answered(r, id, outcome, now)
		s.offerAmpleRoom()
	}
}

// answered acts on a hub's word about one chunk. An ACK counts from any hub in use, not only
// the one last tried. An unknown id is nothing unusual: it is another sender's, or a repeat's.
func (s *Sender) answered(r *route, id ID, outcome wire.Outcome, now time.Time) {
	chunk := s.window.slots[id]
	if chunk == nil {
		return
	}
	awaited := chunk.queue == &r.sent
	if awaited && chunk == r.sent.first {
		r.oldestAnswered(now)
	}
	if outcome == wire.OutcomeOK {
		if awaited {
			r.outbox.backlog.carried[0] += linkBytes(chunk)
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
	}
	s.place(chunk)
}

// onFrame also tells a sender of a new hub, so that an idle one need not keep asking.
func (s *Sender) onFrame(l *link, sample zen.Sample) {
	frame, err := wire.ParseFrame(sample.Payload)
	if err != nil || string(sample.Key) != wire.FrameKey(frame.HubID) || !l.wants(frame.HubID) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.routeTo(l, []byte(frame.HubID))
	if r == nil {
		l.hurry()
		return
	}
	r.setLevel(frame.Level, frame.SuggestedIntervalMs)
	s.placeWaiting()
}
