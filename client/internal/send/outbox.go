// The writer of one endpoint. It puts whatever has gathered while it put the last lot, so a
// lone chunk waits for no timer, and under load one message carries many chunks.

package send

import (
	"time"

	"slimhub/internal/gauge"
	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	// writeChunks and writeBytes bound what a writer takes for one hub at a time. More would save no locking
	// to speak of, and would commit more chunks to a link that may be about to stall.
	writeChunks = wire.BatchChunksMax
	writeBytes  = 256 << 10

	// batchBytes lets a batch fit one wire batch, so that nobody has to piece it together again.
	batchBytes = 60 << 10
	// batchesInFlight makes batches smaller on a slow link, so that receipts come steadily and a drop wastes little.
	batchesInFlight = 4
)

// An outbox is one endpoint's writer.
type outbox struct {
	endpoint *reach.Endpoint
	// token is this outbox's alone, so that a receipt comes back only by the way that its batch went.
	token wire.Token
	wake  chan struct{}
	// ceiling is kept here because it must outlast the routes, which end with each drop.
	ceiling gauge.Ceiling

	// The writer has these to itself.
	key, batch []byte
	sharedAcks []*zen.Declaration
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
	for _, r := range s.routes {
		if r.outbox == o {
			next, singly = r.pinWrites(next, now, s.elapsed(now)), singly || !r.limits().offered()
		}
	}
	return next, singly
}

// pinWrites appends the queued chunks that the allowance admits.
func (r *route) pinWrites(writes []write, now time.Time, elapsed time.Duration) []write {
	limits := r.limits()
	limits.bytes = min(limits.bytes, r.allowance.bytes(elapsed)/batchesInFlight)
	for count, bytes := 0, int64(0); r.queued.first != nil && count < writeChunks && bytes < writeBytes; count++ {
		chunk := r.queued.first
		if !r.allowance.admit(chunk, elapsed) {
			break
		}
		chunk.sentAt = now
		chunk.pins++
		r.sent.push(chunk)
		writes, bytes = append(writes, write{chunk, r, limits}), bytes+chunk.size()
	}
	return writes
}
