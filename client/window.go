// The sender's window: its copies of the chunks that no hub has ACKed yet.
// Slots and their buffers are reused, so a steady stream allocates nothing.

package client

import (
	"iter"
	"time"

	"slimhub/internal/wire"
)

// A slot holds one chunk. Until it is settled it is in exactly one queue: the
// sender's waiting, an outbox, or a route's sent.
type slot struct {
	id     ID
	lone   []byte // the chunk as a batch of one, so that a large chunk is not copied again
	ticket uint64 // rises with each chunk, for Flush
	sends  int    // calls of Send that this slot answers; 0 once settled
	pins   int    // writers that are reading its bytes outside the lock

	route     *route    // nil while waiting
	sentAt    time.Time // when its put returned, or began if it is still pinned
	resendAt  time.Time // zero until the hub is known to have had its chance
	resends   int
	inBacklog bool // of its route's link

	queue      *queue
	prev, next *slot
}

// loneHeaderBytes come before the payload in a batch of one.
const loneHeaderBytes = wire.CountBytes + wire.BatchHeaderBytes

func (s *slot) payload() []byte { return s.lone[loneHeaderBytes:] }
func (s *slot) size() int64     { return int64(len(s.lone) - loneHeaderBytes) }
func (s *slot) room() int       { return max(cap(s.lone)-loneHeaderBytes, 0) }

// A queue is a list threaded through its slots. container/list would allocate.
type queue struct{ first, last *slot }

// push moves s to the back of q, from whichever queue it is in.
func (q *queue) push(s *slot) {
	s.leaveQueue()
	s.queue, s.prev = q, q.last
	if q.last == nil {
		q.first = s
	} else {
		q.last.next = s
	}
	q.last = s
}

func (s *slot) leaveQueue() {
	if s.queue == nil {
		return
	}
	if s.prev == nil {
		s.queue.first = s.next
	} else {
		s.prev.next = s.next
	}
	if s.next == nil {
		s.queue.last = s.prev
	} else {
		s.next.prev = s.prev
	}
	s.queue, s.prev, s.next = nil, nil, nil
}

// all yields the slots that are in q now. The loop may move the one it is given.
func (q *queue) all() iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		for s, last := q.first, q.last; s != nil; {
			next := s.next
			if !yield(s) || s == last {
				return
			}
			s = next
		}
	}
}

type window struct {
	chunksMax int
	bytesMax  int64

	slots      map[ID]*slot
	chunks     int // the sum of sends, so that repeats of one id are bounded too
	bytes      int64
	lastTicket uint64

	free        []*slot
	bufferBytes int64 // the room for payloads in every slot's buffer, in use or free
}

// hasRoom admits any one chunk to an empty window.
func (w *window) hasRoom(size int) bool {
	return w.chunks == 0 || w.chunks < w.chunksMax && w.bytes+int64(size) <= w.bytesMax
}

// add copies a chunk in. It returns nil if the id is there already.
func (w *window) add(id ID, payload []byte) *slot {
	w.chunks++
	if s := w.slots[id]; s != nil {
		s.sends++
		return nil
	}
	var s *slot
	if last := len(w.free) - 1; last >= 0 {
		s, w.free = w.free[last], w.free[:last]
	} else {
		s = new(slot)
	}
	buffer := s.lone[:0]
	if s.room() < len(payload) {
		w.bufferBytes += int64(len(payload) - s.room())
		buffer = make([]byte, 0, loneHeaderBytes+len(payload))
	}
	w.lastTicket++
	*s = slot{id: id, lone: wire.AppendBatchChunk(buffer, id, payload), ticket: w.lastTicket, sends: 1}
	w.slots[id] = s
	w.bytes += int64(len(payload))
	return s
}

func (w *window) remove(s *slot) {
	s.leaveQueue()
	delete(w.slots, s.id)
	w.chunks -= s.sends
	w.bytes -= s.size()
	s.sends = 0
	w.recycle(s)
}

// recycle frees a slot once it is settled and no writer is reading it. Chunks of
// mixed sizes would in time give every slot the largest buffer, hence the limit.
func (w *window) recycle(s *slot) {
	if s.sends > 0 || s.pins > 0 {
		return
	}
	if w.bufferBytes/2 > w.bytesMax {
		w.bufferBytes -= int64(s.room())
		s.lone = nil
	}
	w.free = append(w.free, s)
}
