// The writer of one endpoint. It puts whatever has gathered while it put the last lot, so a
// lone chunk waits for no timer, and under load one message carries many chunks.

package send

import (
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	// writeChunks and writeBytes bound what a writer takes at a time. More would save no locking
	// to speak of, and would commit more chunks to a link that may be about to stall.
	writeChunks = wire.BatchChunksMax
	writeBytes  = 256 << 10

	// batchBytes lets a batch fit one wire batch, so that nobody has to piece it together again.
	batchBytes = 60 << 10
)

// An outbox holds the chunks that wait for one endpoint's writer.
type outbox struct {
	endpoint *reach.Endpoint
	// token is this outbox's alone, so that a receipt comes back only by the way that its batch went.
	token     wire.Token
	queue     queue
	wake      chan struct{}
	allowance allowance

	// The writer has these to itself.
	key, batch []byte
	others     []write
	sharedAcks []*zen.Declaration
}

func (o *outbox) push(chunk *slot) {
	if o.queue.first == nil {
		wakeup.Send(o.wake)
	}
	o.queue.push(chunk)
}

// A write is a pinned slot, whose id and bytes stay put without the mutex.
type write struct {
	chunk  *slot
	route  *route
	limits batchLimits // limits are the route's, as they were when the slot was pinned.
}

func (s *Sender) keepWriting(o *outbox) {
	var writes []write
	for {
		var singly bool
		writes, singly = s.nextWrites(o, writes)
		s.hearSharedAcks(o, singly)
		if len(writes) == 0 {
			select {
			case <-o.wake:
			case <-s.closed:
				return
			}
		}
		o.groupByHub(writes)
		for rest := writes; len(rest) > 0; {
			count := o.encode(rest)
			payload := o.batch
			switch {
			case !rest[0].limits.offered():
				payload = rest[0].chunk.payload()
			case count == 1:
				payload = rest[0].chunk.lone
			}
			rest = rest[count:]
			// Success proves nothing, and a failure is made good like any other loss.
			_ = o.endpoint.Session.Put(o.key, payload, nil, zen.QoS{Block: true, Flush: len(rest) == 0})
		}
	}
}

// groupByHub puts the writes for each hub side by side, in their order, so that they can share batches.
func (o *outbox) groupByHub(writes []write) {
	for len(writes) > 0 {
		r, grouped := writes[0].route, 0
		o.others = o.others[:0]
		for _, w := range writes {
			if w.route == r {
				writes[grouped] = w
				grouped++
			} else {
				o.others = append(o.others, w)
			}
		}
		writes = writes[grouped:]
		copy(writes, o.others)
	}
}

// encode spells the key of the next message, and returns how many of writes it carries.
// If that is more than one, it also fills the batch.
func (o *outbox) encode(writes []write) (count int) {
	first := writes[0]
	if !first.limits.offered() {
		o.key = wire.AppendInKey(o.key[:0], first.route.hub, first.chunk.id)
		return 1
	}
	o.key = wire.AppendBatchKey(o.key[:0], first.route.hub, o.token)
	bytes := int64(len(first.chunk.lone))
	for count = 1; count < min(len(writes), first.limits.chunks) && writes[count].route == first.route; count++ {
		bytes += wire.BatchHeaderBytes + writes[count].chunk.size()
		if bytes > first.limits.bytes {
			break
		}
	}
	if count > 1 {
		o.batch = o.batch[:0]
		for _, w := range writes[:count] {
			o.batch = wire.AppendBatchChunk(o.batch, w.chunk.id, w.chunk.payload())
		}
	}
	return count
}

// nextWrites unpins the writes that are done, and pins the next ones. It also reports
// whether some hub behind the endpoint gets its chunks singly.
func (s *Sender) nextWrites(o *outbox, done []write) (next []write, singly bool) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range done {
		if w.chunk.queue == &w.route.sent {
			w.chunk.sentAt = now
		}
		w.chunk.pins--
		s.unacked.recycle(w.chunk)
	}
	next = done[:0]
	o.allowance.age(now)
	for bytes := int64(0); o.queue.first != nil && len(next) < writeChunks && bytes < writeBytes; {
		chunk := o.queue.first
		if !o.allowance.admit(chunk) {
			break
		}
		chunk.sentAt = now
		chunk.pins++
		chunk.route.sent.push(chunk)
		next, bytes = append(next, write{chunk, chunk.route, chunk.route.limits()}), bytes+chunk.size()
	}
	for _, r := range s.routes {
		singly = singly || r.outbox == o && !r.limits().offered()
	}
	return next, singly
}
