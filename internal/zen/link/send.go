// Sending: what happens when a queue is full, and who writes to the socket.
//
// No goroutine waits for work here. Whoever finds the socket free takes it, by setting Link.writing,
// and gives it up once the queues are empty.

package link

import (
	"errors"

	"slimhub/internal/zen/codec"
)

const (
	// A sender that waits goes on while the queue is under queueBytesWaiting. One that may not wait has its
	// message queued under queueBytesDropping, and one that forces it under queueBytesForced.
	queueBytesWaiting  = 128 << 10
	queueBytesDropping = 2 << 20
	queueBytesForced   = 4 << 20
	// When the memory that links share is used up, each queue still has a floor of its own. A sender that waits
	// loses nothing by a low floor, and leaves the rest to those that cannot.
	floorBytesWaiting = 2 << 10
	floorBytes        = 64 << 10
	// overdraftBytes is how much may be forced into a full queue before its link is closed.
	overdraftBytes = 256 << 10

	// lendFromBytes is the size from which it is cheaper to wait for the write than to copy.
	lendFromBytes = 16 << 10
	// A relayed message is queued under queueBytesRelayed if it is smaller than that. A larger one is parked,
	// within parkedBytesMax, unless the link writes it in one part in quickShare of a turn's time.
	queueBytesRelayed = 1 << 20
	parkedBytesMax    = 4 << 20
	quickShare        = 8
)

// WhenFull says what to do with a message that finds its queue full.
type WhenFull uint8

const (
	// Drop fails with [ErrFull].
	Drop WhenFull = iota
	// Wait returns once there is room, or the link has ended. For a large message that is once it is written.
	Wait
	// Relay is Wait for a caller that reads another link, and would hold up all that comes by that. It takes more room first.
	Relay
	// Force is for small messages that can neither be lost nor wait. A link that leaves too many unread is closed.
	Force
)

// ErrFull is returned for a message that was dropped.
var ErrFull = errors.New("the link's queue is full")

// Send queues one network message, which is head followed by tail. Both are the caller's again
// when it returns. With flush, the caller writes the message itself if it can do so without waiting.
func (l *Link) Send(priority codec.Priority, head, tail []byte, whenFull WhenFull, flush bool) error {
	q, size := &l.queues[l.agreed(priority)], len(head)+len(tail)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.cause != nil:
	case whenFull == Wait && size >= lendFromBytes:
		return l.sendLent(q, head, tail)
	case whenFull == Wait:
		l.awaitRoom(q, queueBytesWaiting)
	case whenFull == Relay && size >= lendFromBytes:
		return l.relayLarge(q, head, tail)
	case whenFull == Relay:
		l.awaitRoom(q, queueBytesRelayed)
	case whenFull == Drop && !l.hasRoom(q, queueBytesDropping, size):
		return ErrFull
	case whenFull == Force && l.hasRoom(q, queueBytesForced, size):
		q.overdrawn = 0
	case whenFull == Force:
		q.overdrawn += size
		if q.overdrawn > overdraftBytes {
			l.end(Broken("it does not read what it has asked for"))
		}
	}
	if l.cause != nil {
		return l.cause
	}
	l.queueCopy(q, head, tail)
	l.wake(flush)
	return nil
}

// agreed is the priority that a message gets on this link.
func (l *Link) agreed(priority codec.Priority) codec.Priority {
	if !l.priorities {
		return codec.Data
	}
	return priority
}

func (l *Link) hasRoom(q *queue, limit, size int) bool {
	return q.messageBytes < floorBytes && size <= floorBytes || l.mayShare(q, limit)
}

func (l *Link) mayShare(q *queue, limit int) bool {
	return q.copiedBytes < limit && l.memory.queuedBytes.Load() < l.memory.queuedBytesMax
}

// AwaitRoom returns once a message of this priority would not have to wait, or the link has ended.
func (l *Link) AwaitRoom(priority codec.Priority) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaitRoom(&l.queues[l.agreed(priority)], queueBytesWaiting)
}

func (l *Link) awaitRoom(q *queue, limit int) {
	for l.cause == nil && q.copiedBytes > floorBytesWaiting && !l.mayShare(q, limit) {
		l.progress.Wait()
	}
}

// relayLarge parks a message for a slow link. With nothing parked ahead of it, it is lent if that is quick or there is no room.
func (l *Link) relayLarge(q *queue, head, tail []byte) error {
	for size := len(head) + len(tail); l.cause == nil; l.progress.Wait() {
		fits := q.parkedBytes+size <= parkedBytesMax && l.memory.parkedBytes.Load()+int64(size) <= l.memory.queuedBytesMax
		if q.parkedBytes == 0 && (!fits || size <= l.gauge.carried/quickShare) {
			return l.sendLent(q, head, tail)
		}
		if fits {
			e := l.newEntry(q, size, parked)
			e.own.bytes = append(append(e.own.bytes, head...), tail...)
			l.wake(false)
			return nil
		}
	}
	return l.cause
}

// sendLent returns once the message has been written. It does the writing itself if nobody else does.
func (l *Link) sendLent(q *queue, head, tail []byte) error {
	e := l.newEntry(q, len(head), lent)
	e.own.bytes, e.tail = append(e.own.bytes, head...), tail
	if !l.writing {
		l.writing = true
		for !e.done && l.writeTurn() {
		}
		l.handOver()
	}
	for !e.done {
		l.progress.Wait()
	}
	written := e.written
	e.free()
	if written {
		return nil
	}
	return l.cause
}

// wake sees to it that what is queued gets written. It may let go of mu meanwhile.
func (l *Link) wake(flush bool) {
	if l.writing {
		return
	}
	l.writing = true
	priority, _ := l.mostUrgent()
	if q := &l.queues[priority]; flush && l.socket.canTryWrite() && l.mayWriteNow() && q.first.form <= run {
		l.turn, l.framing = l.turn[:0], l.framing[:0]
		l.cutWireBatch(priority, q.first, q.first.size())
		l.noteWrite(q.first.size())
		l.mu.Unlock()
		written := l.socket.tryWrite(l.turn[0])
		l.mu.Lock()
		if l.turn[0] = l.turn[0][written:]; len(l.turn[0]) > 0 {
			l.unfinished = q
		} else {
			l.turn[0] = nil
			l.removeFirst(q, true)
		}
	}
	l.handOver()
}

// handOver passes the socket to a new goroutine, or frees it if there is nothing to write.
func (l *Link) handOver() {
	if l.cause != nil {
		l.discardQueues()
	}
	if _, queued := l.mostUrgent(); queued {
		go l.writer()
		return
	}
	l.writing = false
	l.progress.Broadcast()
}

func (l *Link) writeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.writeTurn() {
	}
	l.handOver()
}

// mostUrgent returns the priority to write from next.
func (l *Link) mostUrgent() (priority codec.Priority, queued bool) {
	for i := range l.queues {
		if l.queues[i].first != nil {
			return codec.Priority(i), true
		}
	}
	return 0, false
}

// writeTurn writes some whole wire batches, and lets go of mu meanwhile. It reports whether to go on.
func (l *Link) writeTurn() bool {
	if _, queued := l.mostUrgent(); !queued || l.cause != nil {
		return false
	}
	q := l.unfinished
	l.unfinished = nil
	if q == nil {
		if !l.mayWriteNow() {
			l.awaitTurn()
		}
		priority, _ := l.mostUrgent() // only now, so that what came during the wait can go first
		q = &l.queues[priority]
		l.cutTurn(priority)
	}
	before := l.socket.written.Load()
	l.mu.Unlock()
	err := l.socket.write(l.turn)
	clear(l.turn)
	if l.cap != nil {
		l.cap.spend(l.socket.written.Load()-before, l.socket.headerBytes)
	}
	l.mu.Lock()
	if err != nil {
		l.end(err)
		return false
	}
	for q.first != nil && q.first.cut == q.first.size() {
		l.removeFirst(q, true)
	}
	l.progress.Broadcast()
	return true
}
