// The sender's traffic on one link: chunks out. What comes back is in answers.go.

package client

import (
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// A writer takes this much at a time. More would save no locking to speak of,
// and would commit more chunks to a link that may be about to stall.
const (
	writeChunks = 64
	writeBytes  = 256 << 10
)

// An outbox holds the chunks that wait for one link's writer.
type outbox struct {
	link  *link
	queue queue
	wake  chan struct{}
	crowd crowd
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
	_, err := l.session.Subscribe(wire.FrameKey(wire.AnyHub), func(sample zen.Sample) { s.onFrame(l, sample) })
	if err != nil {
		return err
	}
	unsubscribe, err := s.subscribeToAnswers(s.outboxes[l])
	if err == nil {
		go s.keepWriting(s.outboxes[l], unsubscribe)
	}
	return err
}

func (s *Sender) keepWriting(o *outbox, unsubscribe func()) {
	var writes []write
	var key []byte
	for {
		var how manner
		writes, how = s.nextWrites(o, writes)
		if how.deaf && unsubscribe != nil {
			unsubscribe()
			unsubscribe = nil
		} else if !how.deaf && unsubscribe == nil {
			unsubscribe, _ = s.subscribeToAnswers(o) // tried again with the next writes
		}
		// Success proves nothing, and a failure is made good like any other loss.
		for i, w := range writes {
			key = wire.AppendInKey(key[:0], w.route.hub, w.chunk.id)
			if how.byGet {
				_ = s.sendByGet(w, string(key), how.getTimeout)
			} else {
				_ = o.link.session.Put(key, w.chunk.payload, nil, zen.QoS{Block: true, Flush: i == len(writes)-1})
			}
		}
		if len(writes) == 0 {
			select {
			case <-o.wake:
			case <-s.closed:
				return
			}
		}
	}
}

// nextWrites unpins the writes that are done, and pins the next ones.
func (s *Sender) nextWrites(o *outbox, done []write) ([]write, manner) {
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
		chunk.pins++
		chunk.byGet = o.crowd.byGet
		chunk.route.sent.push(chunk)
		next, bytes = append(next, write{chunk, chunk.route}), bytes+len(chunk.payload)
	}
	return next, o.crowd.manner
}
