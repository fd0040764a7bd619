// The sender's traffic on one link: chunks out; ACKs, NACKs and frames in.
//
// Chunks go by put, though a get would spare every other sender its ACK: with many
// gets in flight, a data race in Zenoh 1.7 crashes the asker, and can the hub too
// (https://github.com/eclipse-zenoh/zenoh/pull/2417).

package client

import (
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// A writer takes this much at a time. More would save no locking to speak of,
// and would commit more chunks to a link that may be about to stall.
const (
	writeChunks = 256
	writeBytes  = 256 << 10
)

// An outbox holds the chunks that wait for one link's writer.
type outbox struct {
	link  *link
	queue queue
	wake  chan struct{}

	backlog  backlog
	heldBack bool // the writer waits for the backlog to shrink
}

func (o *outbox) push(chunk *slot) {
	if o.queue.first == nil {
		signal(o.wake)
	}
	o.queue.push(chunk)
}

// A write is a pinned slot, whose id and payload stay put without the mutex.
type write struct {
	chunk *slot
	route *route
}

func (s *Sender) opened(l *link) error {
	for key, handle := range map[string]func(*link, zen.Sample){
		wire.AckKeys: s.onAck, wire.NackKeys: s.onNack, wire.FrameKey(wire.AnyHub): s.onFrame,
	} {
		_, err := l.session.Subscribe(key, func(sample zen.Sample) {
			if !sample.Delete {
				handle(l, sample)
			}
		})
		if err != nil {
			return err
		}
	}
	go s.keepWriting(s.outboxes[l])
	return nil
}

func (s *Sender) keepWriting(o *outbox) {
	var writes []write
	var key []byte
	for {
		if writes = s.nextWrites(o, writes); len(writes) == 0 {
			select {
			case <-o.wake:
			case <-s.closed:
				return
			}
		}
		for i, w := range writes {
			key = wire.AppendInKey(key[:0], w.route.hub, w.chunk.id)
			// Success proves nothing, and a failure is made good like any other loss.
			_ = o.link.session.Put(key, w.chunk.payload, nil, zen.QoS{Block: true, Flush: i == len(writes)-1})
		}
	}
}

// nextWrites unpins the writes that are done, and pins the next ones.
func (s *Sender) nextWrites(o *outbox, done []write) []write {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range done {
		if w.chunk.queue == &w.route.sent {
			w.chunk.sentAt = now
		}
		w.chunk.pins--
		s.window.recycle(w.chunk)
	}
	next := done[:0]
	for bytes := 0; o.queue.first != nil && len(next) < writeChunks && bytes < writeBytes; {
		chunk := o.queue.first
		if o.heldBack = !o.backlog.admit(chunk); o.heldBack {
			break
		}
		chunk.inBacklog = true
		chunk.pins++
		chunk.route.sent.push(chunk)
		next, bytes = append(next, write{chunk, chunk.route}), bytes+len(chunk.payload)
	}
	return next
}

// onAck takes the word of any hub in use, not only the one last tried. Every
// sender hears every ACK, so an unknown id is nothing unusual.
func (s *Sender) onAck(l *link, sample zen.Sample) {
	id, err := wire.ParseAckKey(sample.Key)
	if err != nil || string(sample.Payload) != wire.OK {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.routeTo(l, sample.Attachment)
	if r == nil {
		return
	}
	r.heard = true
	if chunk := s.window.slots[id]; chunk != nil {
		r.acked = true
		if chunk.route == r {
			r.outbox.backlog.carried[0] += linkBytes(chunk)
		}
		s.settle(chunk, nil)
	}
}

func (s *Sender) onNack(l *link, sample zen.Sample) {
	id, err := wire.ParseNackKey(sample.Key)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r, chunk := s.routeTo(l, sample.Attachment), s.window.slots[id]
	if r == nil || chunk == nil || chunk.queue != &r.sent {
		return
	}
	r.heard = true
	switch string(sample.Payload) {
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
