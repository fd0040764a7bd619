// Receiving: wire batches off the socket, their sequence numbers, and the other side's lease.

package link

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"time"

	"slimhub/internal/zen/codec"
)

const (
	// smallBytes is the size of the link's own buffer. A wire batch that fits it never waits for shared memory.
	smallBytes = 2 << 10
	// wholeGrace is how long a wire frame may keep memory from others. Then its link is closed:
	// the wire frame alone cannot be dropped, as it may hold declarations.
	wholeGrace = 2 * time.Second
)

// A Handler is given what a link receives, on the goroutine in Receive. While it blocks, the link
// reads nothing, and that does not count as the other side's silence.
type Handler interface {
	// Handle gets each message, borrowed for the call. An error ends the link. An unheld message is
	// one that Holds refused: it has the fields before its payload.
	Handle(m *codec.Message, unheld bool) error
	// Holds reports whether to gather a message in fragments that has at least this size. m has its first fields.
	Holds(m *codec.Message, size int) bool
	// Dropped is told of each message, or fragment of one, that the link has given up.
	Dropped(cause string)
}

type receiver struct {
	link    *Link
	handler Handler
	// lease is how long the other side has said that it may stay silent.
	lease time.Duration
	// quietSince is when the wait for the next byte began, or zero if no read is waiting.
	quietSince time.Time
	// slow makes this link's claims start in the slow lane.
	slow bool

	// nextSeq is the number that is due on each priority, for best effort and for reliable traffic.
	nextSeq [codec.Priorities][2]uint32
	// whole holds a wire batch that is being read, is no fragment, and is too large for small.
	whole    claim
	partials []*partial
	message  codec.Message

	// small[from:to] has been read and not yet used.
	from, to int
	small    [smallBytes]byte
}

func (r *receiver) start(opened codec.Open) {
	r.lease = opened.Lease
	for i := range r.nextSeq {
		r.nextSeq[i] = [2]uint32{opened.FirstSeq, opened.FirstSeq}
	}
}

// Receive reads until the link ends, and returns why it did.
func (l *Link) Receive(h Handler) error {
	r := &l.in
	r.handler = h
	var err error
	for err == nil {
		err = r.wireBatch()
	}
	l.memory.release(&r.whole)
	for _, p := range r.partials {
		l.memory.release(&p.claim)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(err)
	return l.cause
}

func (r *receiver) wireBatch() error {
	size, err := r.nextWireBatchSize()
	if err != nil {
		return err
	}
	start, err := r.take(min(size, len(r.small)))
	switch unread := size - len(start); {
	case err != nil:
		return err
	case size > r.link.wireBatchBytes:
		return Broken("a wire batch has %d bytes, and %d were agreed", size, r.link.wireBatchBytes)
	case unread == 0 || codec.StartsFragment(start[0]):
		return r.dispatch(start, unread) // the rest of a fragment is read straight into its message
	}
	// A link that holds memory must not wait for more, or all holders could wait for each other.
	w := wait{linkDone: r.link.done}
	if r.holdsFragments() {
		w = wait{}
	}
	r.whole = r.link.memory.claim(size, r.slow, w)
	if r.whole.buffer == nil {
		return ErrClosed
	}
	frame := append(r.whole.bytes, start...)
	for len(frame) < size {
		if err := r.review(); err != nil {
			return err
		}
		n, err := r.read(frame[len(frame):size])
		if err != nil {
			return err
		}
		frame = frame[:len(frame)+n]
	}
	r.noteFinished(r.whole)
	err = r.dispatch(frame, 0)
	r.link.memory.release(&r.whole)
	return err
}

// dispatch handles the messages of a wire batch. If it ends in a fragment, unread of its bytes are still to come.
func (r *receiver) dispatch(batch []byte, unread int) error {
	for len(batch) > 0 {
		h, rest, err := codec.ParseHeader(batch)
		if _, closed := errors.AsType[codec.CloseReason](err); closed {
			return err
		} else if err != nil {
			return Broken("%w", err)
		}
		batch = rest
		if h.Kind == codec.KeepAlive {
			continue
		}
		skipped, stale, err := r.checkSeq(h)
		switch {
		case err != nil:
			return err
		case h.Kind == codec.Fragment && stale:
			r.handler.Dropped(staleCause)
			return r.readRest(&partial{skipping: true}, unread)
		case h.Kind == codec.Fragment:
			return r.fragment(h, skipped, batch, unread)
		case !stale:
			r.abandon(h.Channel)
		}
		for len(batch) > 0 && codec.StartsMessage(batch[0]) {
			length, err := r.message.Parse(batch)
			if err != nil {
				return Broken("%w", err)
			}
			if stale {
				r.handler.Dropped(staleCause)
			} else if err := r.handler.Handle(&r.message, false); err != nil {
				return err
			}
			batch = batch[length:]
		}
	}
	return nil
}

const staleCause = "its sequence number has been used already"

// checkSeq lets numbers be skipped, as Zenoh's sender does when it drops a message. A stale number is
// one that goes back. It costs only what came under it, as in Zenoh.
func (r *receiver) checkSeq(h codec.Header) (skipped, stale bool, err error) {
	mask, next := r.link.seqMask, &r.nextSeq[h.Priority][0]
	if h.Reliable {
		next = &r.nextSeq[h.Priority][1]
	}
	if h.Seq > mask || !r.link.priorities && h.Priority != codec.Data {
		return false, false, Broken("a wire frame has number %d and priority %d, which were not agreed", h.Seq, h.Priority)
	}
	ahead := (h.Seq - *next) & mask
	if ahead > mask/2 {
		return false, true, nil
	}
	*next = (h.Seq + 1) & mask
	return ahead > 0, false, nil
}

func (r *receiver) nextWireBatchSize() (int, error) {
	length, err := r.take(codec.LengthBytes)
	if err != nil {
		return 0, err
	}
	return int(binary.LittleEndian.Uint16(length)), nil
}

// take returns the next count bytes, which must fit the small buffer. They are valid until the next call.
func (r *receiver) take(count int) ([]byte, error) {
	if r.to-r.from < count {
		r.from, r.to = 0, copy(r.small[:], r.small[r.from:r.to])
	}
	for r.to-r.from < count {
		if err := r.review(); err != nil {
			return nil, err
		}
		n, err := r.readSocket(r.small[r.to:])
		if err != nil {
			return nil, err
		}
		r.to += n
	}
	r.from += count
	return r.small[r.from-count : r.from], nil
}

// read is readSocket, after what the small buffer holds.
func (r *receiver) read(into []byte) (int, error) {
	if r.from == r.to {
		return r.readSocket(into)
	}
	n := copy(into, r.small[r.from:r.to])
	r.from += n
	return n, nil
}

// errHungUp is a link's end without Zenoh's Close, as when the other process was killed.
var errHungUp = errors.New("the other side hung up")

// readSocket may return no bytes while the link holds shared memory, so that its caller reviews that.
func (r *receiver) readSocket(into []byte) (int, error) {
	now := time.Now()
	if r.quietSince.IsZero() {
		r.quietSince = now
	}
	left := r.lease - now.Sub(r.quietSince)
	timeout := left
	if r.whole.buffer != nil || r.holdsFragments() {
		timeout = min(left, slowAfter)
	}
	_ = r.link.socket.plain.SetReadDeadline(now.Add(timeout)) // fails only once Read does
	n, err := r.link.socket.stream.Read(into)
	switch {
	case n > 0:
		r.quietSince = time.Time{}
		return n, nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return 0, errHungUp
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return 0, err
	case timeout == left:
		return 0, Broken("it was silent for %v", r.lease)
	}
	return 0, nil
}

// review gives up the shared memory that this link has kept from others for too long.
func (r *receiver) review() error {
	inTheWay, age := r.reviewClaim(&r.whole)
	if inTheWay && age > wholeGrace {
		return Broken("it sent one wire batch too slowly while memory was short")
	}
	for _, p := range r.partials {
		inTheWay, _ := r.reviewClaim(&p.claim)
		if inTheWay {
			r.giveUp(p, "it came slowly, while other links needed the memory")
		}
	}
	return nil
}

func (r *receiver) reviewClaim(c *claim) (inTheWay bool, age time.Duration) {
	if c.buffer == nil {
		return false, 0
	}
	age = time.Since(c.since)
	if age < slowAfter {
		return false, age
	}
	slow, inTheWay := r.link.memory.review(c, age)
	r.slow = r.slow || slow
	return inTheWay, age
}

// noteFinished lets a link back into the fast lane once it has filled a claim quickly.
func (r *receiver) noteFinished(c claim) { r.slow = r.slow && time.Since(c.since) >= slowAfter }
