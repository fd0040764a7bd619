// The queue of one priority: bytes as they will go on the wire, with their sequence numbers given.
//
// Small messages are copied, and share a wire frame for as long as it has not been written. A large one
// whose sender waits is not copied: it is written from the sender's own memory.

package link

import (
	"encoding/binary"
	"sync"
	"time"

	"slimhub/internal/zen/codec"
)

const (
	// framingBytes is the most that goes before a message or a fragment in a wire batch.
	framingBytes = codec.LengthBytes + codec.HeaderBytesMax
	// busyBufferBytes is the size of the buffers of a queue that is already behind, so that its wire frames are long.
	busyBufferBytes = 64 << 10
	noFrame         = -1
)

type queue struct {
	first, last *entry
	// copiedBytes is the memory that its entries own, and messageBytes the part of that which messages fill.
	copiedBytes, messageBytes int
	// overdrawn counts the bytes that were forced into it since it last had room.
	overdrawn int
	nextSeq   uint32
	// blocked is the number of senders that wait, and blockedSince when the last of them got through.
	blocked      int
	blockedSince time.Time
}

// An entry is a run of whole wire batches.
type entry struct {
	next *entry
	// own holds the wire batches, or for a lent message only their framing and its head.
	own *buffer
	// pieces are what is left to write. They are set when the entry takes no more messages.
	pieces [][]byte
	// written counts the pieces that the socket has taken.
	written int
	// messageBytes is its part of the queue's.
	messageBytes int
	// frameAt is where in own the wire frame begins that a further message may join.
	frameAt int
	// lent says that the pieces point into the sender's memory. The sender then frees the entry, once done is set.
	lent, done bool
}

var entries = sync.Pool{New: func() any { return new(entry) }}

func (l *Link) newEntry(q *queue, size int, lent bool) *entry {
	e := entries.Get().(*entry)
	e.own, e.frameAt, e.lent = newBuffer(size), noFrame, lent
	if q.last == nil {
		q.first = e
	} else {
		q.last.next = e
	}
	q.last = e
	q.copiedBytes += cap(e.own.bytes)
	l.memory.queuedBytes.Add(int64(cap(e.own.bytes)))
	return e
}

// removeFirst takes an entry off the queue, written or not.
func (l *Link) removeFirst(q *queue) {
	e := q.first
	q.first = e.next
	if q.first == nil {
		q.last = nil
	}
	q.copiedBytes -= cap(e.own.bytes)
	q.messageBytes -= e.messageBytes
	l.memory.queuedBytes.Add(-int64(cap(e.own.bytes)))
	e.done = true
	if !e.lent {
		e.free()
	}
}

func (e *entry) free() {
	e.own.free()
	clear(e.pieces)
	*e = entry{pieces: e.pieces[:0]}
	entries.Put(e)
}

// seal readies an entry for writing.
func (e *entry) seal() {
	if len(e.pieces) == 0 {
		e.pieces = append(e.pieces, e.own.bytes)
	}
}

func (l *Link) discardQueues() {
	for i := range l.queues {
		for q := &l.queues[i]; q.first != nil; {
			l.removeFirst(q)
		}
	}
}

func appendWireBatch(b, batch []byte) []byte {
	return append(binary.LittleEndian.AppendUint16(b, uint16(len(batch))), batch...)
}

// queueWireBatch queues a transport message that is no wire frame.
func (l *Link) queueWireBatch(priority codec.Priority, batch []byte) {
	e := l.newEntry(&l.queues[priority], codec.LengthBytes+len(batch), false)
	e.own.bytes = appendWireBatch(e.own.bytes, batch)
}

// appendFraming begins a wire batch that will hold size bytes after its header.
func (l *Link) appendFraming(b []byte, h codec.Header, size int) []byte {
	q := &l.queues[h.Priority]
	h.Reliable, h.Seq = true, q.nextSeq
	q.nextSeq = (q.nextSeq + 1) & l.seqMask
	start := len(b)
	b = h.Append(append(b, 0, 0))
	binary.LittleEndian.PutUint16(b[start:], uint16(len(b)-start-codec.LengthBytes+size))
	return b
}

// queueSmall copies a message that fits a wire batch.
func (l *Link) queueSmall(priority codec.Priority, head, tail []byte) {
	q, size := &l.queues[priority], len(head)+len(tail)
	e := q.last
	if e == nil || len(e.pieces) > 0 || cap(e.own.bytes)-len(e.own.bytes) < framingBytes+size {
		e = l.newEntry(q, max(framingBytes+size, min(4*q.copiedBytes, busyBufferBytes)), false)
	}
	b := e.own.bytes
	if e.frameAt != noFrame && len(b)-e.frameAt+size <= l.wireBatchBytes {
		binary.LittleEndian.PutUint16(b[e.frameAt:], uint16(len(b)-e.frameAt-codec.LengthBytes+size))
	} else {
		e.frameAt = len(b)
		b = l.appendFraming(b, codec.Header{Kind: codec.Frame, Channel: codec.Channel{Priority: priority}}, size)
	}
	e.own.bytes = append(append(b, head...), tail...)
}

// queueLarge queues a message as wire batches of its own, in fragments if it needs several.
func (l *Link) queueLarge(priority codec.Priority, head, tail []byte, lend bool) *entry {
	room, left := l.wireBatchBytes-framingBytes, len(head)+len(tail)
	ownBytes := (left/room+1)*framingBytes + len(head)
	if !lend {
		ownBytes += len(tail)
	}
	e := l.newEntry(&l.queues[priority], ownBytes, lend)
	h := codec.Header{Kind: codec.Frame, Channel: codec.Channel{Priority: priority}}
	if left > room {
		h.Kind, h.First = codec.Fragment, l.markers
	}
	for b := e.own.bytes; left > 0; h.First = false {
		size := min(left, room)
		left -= size
		h.More = left > 0
		ofHead := min(size, len(head))
		ofTail := size - ofHead
		start := len(b)
		b = append(l.appendFraming(b, h, size), head[:ofHead]...)
		if lend {
			e.pieces = append(e.pieces, b[start:], tail[:ofTail])
		} else {
			b = append(b, tail[:ofTail]...)
			e.pieces = append(e.pieces, b[start:], nil)
		}
		head, tail = head[ofHead:], tail[ofTail:]
	}
	return e
}
