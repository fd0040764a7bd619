// What hubs tell a sender: ACKs, NACKs, the replies that stand in for them, and frames.

package client

import (
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// zenohTimeout is the error reply that Zenoh makes up for a get with no answer.
const zenohTimeout = "Timeout"

func (s *Sender) subscribeToAnswers(o *outbox) (unsubscribe func(), err error) {
	acks, err := o.link.session.Subscribe(wire.AckKeys, func(sample zen.Sample) {
		if id, err := wire.ParseAckKey(sample.Key); err == nil && string(sample.Payload) == wire.OK {
			s.onAnswer(o, sample.Attachment, id, true, nil)
		}
	})
	if err != nil {
		return nil, err
	}
	nacks, err := o.link.session.Subscribe(wire.NackKeys, func(sample zen.Sample) {
		if id, err := wire.ParseNackKey(sample.Key); err == nil && !sample.Delete {
			s.onAnswer(o, sample.Attachment, id, false, sample.Payload)
		}
	})
	if err != nil {
		acks.Close()
		return nil, err
	}
	return func() {
		acks.Close()
		nacks.Close()
	}, nil
}

func (s *Sender) sendByGet(w write, key string, timeout time.Duration) error {
	r, id := w.route, w.chunk.id
	return r.outbox.link.session.Ask(zen.Request{Key: key, Payload: w.chunk.payload, Timeout: timeout}, func(reply zen.Reply) {
		if text := string(reply.Payload); reply.IsError && text != zenohTimeout || !reply.IsError && text == wire.OK {
			s.onAnswer(r.outbox, []byte(r.hub), id, !reply.IsError, reply.Payload)
		}
	}, func() {})
}

// onAnswer takes an ACK from any hub in use, and a NACK only from the one that has the chunk now.
func (s *Sender) onAnswer(o *outbox, hub []byte, id ID, acked bool, reason []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, chunk := s.routeTo(o.link, hub), s.window.slots[id]
	if r != nil {
		r.heard = true
	}
	if r == nil || chunk == nil {
		o.crowd.foreign++
		return
	}
	o.crowd.own++
	if acked {
		r.acked = true
		s.settle(chunk, nil)
		return
	}
	if chunk.queue != &r.sent {
		return
	}
	switch string(reason) {
	case wire.ReasonEmpty:
		return // another sender's chunk under the same id
	case wire.ReasonFull:
		r.level = wire.Critical
	case wire.ReasonTooLarge:
		r.maxChunkBytes = min(r.maxChunkBytes, int64(len(chunk.payload))-1)
	default:
		r.restUntil = time.Now().Add(restAfterRefusal)
	}
	s.place(chunk)
}

func (s *Sender) onFrame(l *link, sample zen.Sample) {
	frame, err := wire.ParseFrame(sample.Payload)
	if err != nil || string(sample.Key) != wire.FrameKey(frame.HubID) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.routeTo(l, []byte(frame.HubID)); r != nil {
		r.setLevel(frame.Level, frame.SuggestedIntervalMs)
		s.placeWaiting()
	}
}
