// The sender's copies of the chunks that no hub has ACKed yet.
// Slots and their buffers are reused, so a steady stream allocates nothing.

package send

import (
	"iter"
	"time"

	"slimhub/internal/gauge"
	"slimhub/internal/wire"
)

// A slot holds one chunk. Until it is settled it is in exactly one queue: the
// sender's waiting, or a route's queued or sent.
type slot struct {
	id     wire.ID
	lone   []byte // lone is the chunk as a batch of one, so that a large chunk is not copied again.
	ticket uint64 // ticket rises with each chunk, so that Flush can tell which came before it.
	sends  int    // sends counts the calls of Send that this slot answers. It is 0 once settled.
	pins   int    // pins counts the writers that are reading its bytes outside the lock.

	route     *route    // route is nil while the chunk is waiting.
	sentAt    time.Time // sentAt is when its put returned, or began if it is still pinned.
	arrivedBy time.Time // arrivedBy is when a status first showed that it is no longer on its way, or zero.
	resendAt  time.Time // resendAt is zero until the hub is known to be past it.
	resends   int
	inFlight  bool // inFlight says that the chunk counts against its route's allowance.
	departure gauge.Departure
	setbacks  int // setbacks counts the times that it was refused, repeated or cut short.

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

// unacked is the slots in use, by id, and those that are free.
type unacked struct {
	chunksMax int
	bytesMax  int64

	slots      map[wire.ID]*slot
	chunks     int // chunks is the sum of the slots' sends, so that repeats of one id are bounded too.
	bytes      int64
	lastTicket uint64

	free        []*slot
	bufferBytes int64 // bufferBytes is the room for payloads in all slots, used or free.
}

// hasRoom admits any one chunk while there is no other.
func (u *unacked) hasRoom(size int) bool {
	return u.chunks == 0 || u.chunks < u.chunksMax && u.bytes+int64(size) <= u.bytesMax
}

// add copies a chunk in. It returns nil if the id is there already.
func (u *unacked) add(id wire.ID, payload []byte) *slot {
	u.chunks++
	if s := u.slots[id]; s != nil {
		s.sends++
		return nil
	}
	var s *slot
	if last := len(u.free) - 1; last >= 0 {
		s, u.free = u.free[last], u.free[:last]
	} else {
		s = new(slot)
	}
	buffer := s.lone[:0]
	if s.room() < len(payload) {
		u.bufferBytes += int64(len(payload) - s.room())
		buffer = make([]byte, 0, loneHeaderBytes+len(payload))
	}
	u.lastTicket++
	*s = slot{id: id, lone: wire.AppendBatchChunk(buffer, id, payload), ticket: u.lastTicket, sends: 1}
	u.slots[id] = s
	u.bytes += int64(len(payload))
	return s
}

func (u *unacked) remove(s *slot) {
	s.leaveQueue()
	delete(u.slots, s.id)
	u.chunks -= s.sends
	u.bytes -= s.size()
	s.sends = 0
	u.recycle(s)
}

// recycle frees a slot once it is settled and no writer is reading it. Chunks of
// mixed sizes would in time give every slot the largest buffer, hence the limit.
func (u *unacked) recycle(s *slot) {
	if s.sends > 0 || s.pins > 0 {
		return
	}
	if u.bufferBytes/2 > u.bytesMax {
		u.bufferBytes -= int64(s.room())
		s.lone = nil
	}
	u.free = append(u.free, s)
}
