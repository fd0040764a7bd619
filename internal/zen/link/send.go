// Sending: what happens when a queue is full, and who writes to the socket.
//
// No goroutine waits for work here. Whoever finds the socket free takes it, by setting Link.writing,
// and gives it up once the queues are empty.

package link

import (
	"errors"
	"time"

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
	// piecesPerTurn ends a turn at the socket, so that a higher priority gets its own.
	// Each wire batch of a large message is two pieces.
	piecesPerTurn = 16
)

// WhenFull says what to do with a message that finds its queue full.
type WhenFull uint8

const (
	// Drop fails with [ErrFull].
	Drop WhenFull = iota
	// Wait returns once there is room, or the link has ended.
	Wait
	// Force is for small messages that can neither be lost nor wait. A link that leaves too many unread is closed.
	Force
)

// ErrFull is returned for a message that was dropped.
var ErrFull = errors.New("the link's queue is full")

// Send queues one network message, which is head followed by tail. Both are the caller's again
// when it returns. With flush, the caller writes the message itself if it can do so without waiting.
func (l *Link) Send(priority codec.Priority, head, tail []byte, whenFull WhenFull, flush bool) error {
	priority = l.agreed(priority)
	q, size := &l.queues[priority], len(head)+len(tail)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.cause != nil:
	case whenFull == Wait && size >= lendFromBytes:
		return l.sendLent(priority, head, tail)
	case whenFull == Wait && !l.waiterHasRoom(q):
		q.block()
		l.awaitRoom(q)
		q.unblock()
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
	if framingBytes+size <= l.wireBatchBytes {
		l.queueSmall(priority, head, tail)
	} else {
		l.queueLarge(priority, head, tail, false)
	}
	q.last.messageBytes += size
	q.messageBytes += size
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

func (l *Link) waiterHasRoom(q *queue) bool {
	return q.copiedBytes <= floorBytesWaiting || l.mayShare(q, queueBytesWaiting)
}

func (l *Link) mayShare(q *queue, limit int) bool {
	return q.copiedBytes < limit && l.memory.queuedBytes.Load() < l.memory.queuedBytesMax
}

// AwaitRoom returns once a message of this priority would not have to wait, or the link has ended.
func (l *Link) AwaitRoom(priority codec.Priority) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaitRoom(&l.queues[l.agreed(priority)])
}

func (l *Link) awaitRoom(q *queue) {
	for l.cause == nil && !l.waiterHasRoom(q) {
		l.progress.Wait()
	}
}

func (q *queue) block() {
	if q.blocked == 0 {
		q.blockedSince = time.Now()
	}
	q.blocked++
}

func (q *queue) unblock() {
	q.blocked--
	if q.blocked > 0 {
		q.blockedSince = time.Now()
	}
}

// sendLent returns once the message has been written. It does the writing itself if nobody else does.
func (l *Link) sendLent(priority codec.Priority, head, tail []byte) error {
	q := &l.queues[priority]
	e := l.queueLarge(priority, head, tail, true)
	q.block()
	if !l.writing {
		l.writing = true
		for !e.done && l.writeTurn() {
		}
		l.handOver()
	}
	for !e.done {
		l.progress.Wait()
	}
	q.unblock()
	written := e.written == len(e.pieces)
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
	if q := l.mostUrgent(); flush && l.socket.raw != nil && len(q.first.pieces) == 0 {
		e := q.first
		e.seal()
		l.mu.Unlock()
		written := l.socket.tryWrite(e.pieces[0])
		l.mu.Lock()
		l.wrote = true
		e.pieces[0] = e.pieces[0][written:]
		if len(e.pieces[0]) == 0 {
			l.removeFirst(q)
		} else {
			l.unfinished = q
		}
	}
	l.handOver()
}

// handOver passes the socket to a new goroutine, or frees it if there is nothing to write.
func (l *Link) handOver() {
	if l.cause != nil {
		l.discardQueues()
	}
	if l.mostUrgent() != nil {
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

// mostUrgent returns the queue to write from next, or nil.
func (l *Link) mostUrgent() *queue {
	if q := l.unfinished; q != nil && q.first != nil {
		return q
	}
	for i := range l.queues {
		if l.queues[i].first != nil {
			return &l.queues[i]
		}
	}
	return nil
}

// writeTurn writes some whole wire batches, and lets go of mu meanwhile. It reports whether to go on.
func (l *Link) writeTurn() bool {
	q := l.mostUrgent()
	if q == nil || l.cause != nil {
		return false
	}
	l.unfinished = nil
	pieces := l.turn[:0]
	for e := q.first; e != nil && len(pieces)+2 <= piecesPerTurn; e = e.next {
		e.seal()
		left := e.pieces[e.written:]
		pieces = append(pieces, left[:min(len(left), (piecesPerTurn-len(pieces))&^1)]...)
		if len(left) > 1 {
			break // it may not have fitted, and nothing may overtake it
		}
	}
	l.turn = pieces
	l.mu.Unlock()
	err := l.socket.write(pieces)
	clear(pieces)
	l.mu.Lock()
	if err != nil {
		l.end(err)
		return false
	}
	for count := len(pieces); count > 0; {
		e := q.first
		taken := min(count, len(e.pieces)-e.written)
		e.written, count = e.written+taken, count-taken
		if e.written == len(e.pieces) {
			l.removeFirst(q)
		}
	}
	l.wrote = true
	l.progress.Broadcast()
	return true
}

// AfterDelivery tells left whether the link has outlived the writing of the messages that waited for it.
func (l *Link) AfterDelivery(_ codec.Priority, left func(ok bool)) {
	l.mu.Lock()
	ok := l.cause == nil
	l.mu.Unlock()
	left(ok)
}
