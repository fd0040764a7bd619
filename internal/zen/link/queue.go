// The queue of one priority, and cutting what it holds into wire batches. That is done as late as
// can be, so that their size suits the link as it is then.
//
// Small messages are copied, and share a wire frame for as long as it has not been written. A large one
// whose sender waits is not copied: it is written from the sender's own memory.

package link

import (
	"encoding/binary"
	"sync"

	"slimhub/internal/zen/codec"
)

const (
	// framingBytes is the most that goes before a message or a fragment in a wire batch.
	framingBytes = codec.LengthBytes + codec.HeaderBytesMax
	// piecesPerTurn bounds the slices in one write. A fragment has up to three.
	piecesPerTurn = 48
)

type queue struct {
	first, last *entry
	// copiedBytes is the memory that its entries own, and messageBytes the part of that which messages fill.
	// Neither counts the parked entries, which parkedBytes does.
	copiedBytes, messageBytes, parkedBytes int
	// overdrawn counts the bytes that were forced into it since it last had room.
	overdrawn int
	nextSeq   uint32
}

// A form says what an entry holds.
type form uint8

const (
	// A bare entry is a transport message, which needs only its length.
	bare form = iota
	// A run is whole messages, which make one wire frame.
	run
	// The rest are one message, which may be cut into fragments. It is copied, or copied so that its source need
	// not wait (parked), or has its tail in the memory of its sender (lent), who frees the entry once it is done.
	copied
	parked
	lent
)

type entry struct {
	next *entry
	form form
	// own has room for the framing, and then the bytes that were copied. tail follows those.
	own  *buffer
	tail []byte
	// cut counts the bytes that have gone into wire batches.
	cut int
	// done says that it has left the queue, and written that the socket took all of it.
	done, written bool
	// then holds the calls of AfterDelivery that wait for it.
	then []func(ok bool)
}

func (e *entry) size() int { return len(e.own.bytes) - framingBytes + len(e.tail) }

var entries = sync.Pool{New: func() any { return new(entry) }}

// newEntry queues an empty entry with room for size bytes.
func (l *Link) newEntry(q *queue, size int, form form) *entry {
	e := entries.Get().(*entry)
	e.own, e.form = newBuffer(framingBytes+size), form
	e.own.bytes = e.own.bytes[:framingBytes]
	if q.last == nil {
		q.first = e
	} else {
		q.last.next = e
	}
	q.last = e
	l.count(q, e, cap(e.own.bytes))
	return e
}

func (l *Link) count(q *queue, e *entry, bytes int) {
	if e.form == parked {
		q.parkedBytes += bytes
		l.memory.parkedBytes.Add(int64(bytes))
	} else {
		q.copiedBytes += bytes
		l.memory.queuedBytes.Add(int64(bytes))
	}
}

// removeFirst takes an entry off the queue.
func (l *Link) removeFirst(q *queue, written bool) {
	e := q.first
	q.first = e.next
	if q.first == nil {
		q.last = nil
	}
	l.count(q, e, -cap(e.own.bytes))
	if e.form == run || e.form == copied {
		q.messageBytes -= e.size()
	}
	for _, left := range e.then {
		if written && l.cause == nil {
			l.mark(left)
		} else {
			go left(false)
		}
	}
	e.done, e.written = true, written
	if e.form != lent {
		e.free()
	}
}

func (e *entry) free() {
	e.own.free()
	*e = entry{}
	entries.Put(e)
}

func (l *Link) discardQueues() {
	for i := range l.queues {
		for q := &l.queues[i]; q.first != nil; {
			l.removeFirst(q, false)
		}
	}
}

func appendWireBatch(b, batch []byte) []byte {
	return append(binary.LittleEndian.AppendUint16(b, uint16(len(batch))), batch...)
}

// queueWireBatch queues a transport message that is no wire frame.
func (l *Link) queueWireBatch(priority codec.Priority, batch []byte) {
	e := l.newEntry(&l.queues[priority], len(batch), bare)
	e.own.bytes = append(e.own.bytes, batch...)
}

// wireRoom is how many bytes of messages a wire batch should hold now.
func (l *Link) wireRoom() int { return min(l.wireBatchBytes, l.turnBytes()) - framingBytes }

// queueCopy queues a copy of a message. One that fits a wire frame joins the last run, if it can.
func (l *Link) queueCopy(q *queue, head, tail []byte) {
	e, size, room := q.last, len(head)+len(tail), l.wireRoom()
	if size > room {
		e = l.newEntry(q, size, copied)
	} else if e == nil || e.form != run || e.cut > 0 || e.size()+size > min(room, cap(e.own.bytes)-framingBytes) {
		// A queue that is behind gets larger buffers, so that its wire frames are long.
		e = l.newEntry(q, max(size, min(4*q.copiedBytes, room)), run)
	}
	e.own.bytes = append(append(e.own.bytes, head...), tail...)
	q.messageBytes += size
}

// cutTurn cuts the next wire batches from a queue, and leaves them in l.turn.
func (l *Link) cutTurn(priority codec.Priority) {
	l.turn, l.framing = l.turn[:0], l.framing[:0]
	total, limit := 0, l.turnBytes()
	for e := l.queues[priority].first; e != nil && len(l.turn)+3 <= piecesPerTurn; {
		size := e.size() - e.cut
		if e.form > run {
			size = min(size, l.wireRoom())
		}
		if total > 0 && total+size > limit {
			break
		}
		l.cutWireBatch(priority, e, size)
		total += size
		if e.cut == e.size() {
			e = e.next
		}
	}
	l.noteWrite(total)
}

// cutWireBatch adds the next size bytes of e to l.turn, with their framing.
func (l *Link) cutWireBatch(priority codec.Priority, e *entry, size int) {
	q, from, to := &l.queues[priority], e.cut, e.cut+size
	e.cut = to
	start := len(l.framing)
	l.framing = append(l.framing, 0, 0)
	if e.form != bare {
		h := codec.Header{Kind: codec.Frame, Channel: codec.Channel{Priority: priority, Reliable: true}, Seq: q.nextSeq}
		if size < e.size() {
			h.Kind, h.First, h.More = codec.Fragment, from == 0 && l.markers, to < e.size()
		}
		l.framing, q.nextSeq = h.Append(l.framing), (q.nextSeq+1)&l.seqMask
	}
	framing := l.framing[start:]
	binary.LittleEndian.PutUint16(framing, uint16(len(framing)-codec.LengthBytes+size))

	own := e.own.bytes[framingBytes:]
	if from == 0 { // the framing has its place before the first bytes, so that a wire frame is one piece
		piece := e.own.bytes[framingBytes-len(framing) : framingBytes+min(to, len(own))]
		copy(piece, framing)
		l.turn, l.framing = append(l.turn, piece), l.framing[:start]
	} else {
		l.turn = append(l.turn, framing)
		if from < len(own) {
			l.turn = append(l.turn, own[from:min(to, len(own))])
		}
	}
	if to > len(own) {
		l.turn = append(l.turn, e.tail[max(from-len(own), 0):to-len(own)])
	}
}
