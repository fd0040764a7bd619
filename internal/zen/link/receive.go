// Receiving: wire batches off the socket, and their sequence numbers.

package link

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"slimhub/internal/zen/codec"
)

// smallBytes is the size of the link's own buffer. A wire batch that fits it never waits for shared memory.
const smallBytes = 2 << 10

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
	// slow makes this link's large claims start in the slow lane.
	slow bool
	// polling says that reads have a deadline.
	polling bool
	// These two are for the link's watch: a keep-alive has said that the other side reads, and this side waits for memory.
	toldOfReading, awaitsMemory atomic.Bool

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
	var cut CutShort
	l.memory.release(&r.whole)
	for _, p := range r.partials {
		if p.buffer != nil {
			cut.add(len(p.bytes), p.size)
		}
		l.memory.release(&p.claim)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(err)
	l.cutShort.add(cut.WastedBytes, cut.LargestBytes)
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
	w := wait{reader: r}
	if r.holdsFragments() {
		w = wait{}
	}
	c := &r.whole
	if *c = r.link.memory.claim(size, false, w); c.buffer == nil {
		return ErrClosed
	}
	for c.bytes = append(c.bytes, start...); len(c.bytes) < size; {
		if err := r.review(); err != nil {
			return err
		}
		n, err := r.read(c.bytes[len(c.bytes):size])
		if err != nil {
			return err
		}
		c.bytes = c.bytes[:len(c.bytes)+n]
	}
	err = r.dispatch(c.bytes, 0)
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
			if h.Reading {
				r.toldOfReading.Store(true)
			}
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
	if holds := r.whole.buffer != nil || r.holdsFragments(); holds || r.polling {
		var deadline time.Time
		if holds {
			deadline = time.Now().Add(slowAfter)
		}
		r.polling = holds
		_ = r.link.socket.plain.SetReadDeadline(deadline) // fails only once Read does
	}
	n, err := r.link.socket.stream.Read(into)
	switch {
	case n > 0, errors.Is(err, os.ErrDeadlineExceeded):
		return n, nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return 0, errHungUp
	}
	return 0, err
}

// review gives up the shared memory that this link has kept from others for too long. A wire frame cannot
// be dropped, as it may hold declarations, so that costs the link.
func (r *receiver) review() error {
	if r.link.memory.isInTheWay(&r.whole) {
		return Broken("it sent one wire batch too slowly while memory was short")
	}
	for _, p := range r.partials {
		if r.link.memory.isInTheWay(&p.claim) {
			r.slow = true
			r.giveUp(p, "it came slowly, while other links needed the memory")
		}
	}
	return nil
}
