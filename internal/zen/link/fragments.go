// Gathering a message from its fragments. Its first bytes tell its size, so one buffer is enough,
// and a message that is too large is passed over without being held.

package link

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	"slimhub/internal/zen/codec"
)

// secondClaimWait bounds the wait of a link that holds memory already, since all holders could wait for each other.
const secondClaimWait = time.Second

// A partial is the message in progress on one channel.
type partial struct {
	channel codec.Channel
	claim
	// skipping says that the rest is read and thrown away. If the handler would not hold the message, head is its start.
	skipping bool
	head     []byte
}

var sparePartials = sync.Pool{New: func() any { return new(partial) }}

// fragment takes one fragment: data, and unread more bytes from the socket.
func (r *receiver) fragment(h codec.Header, seqSkipped bool, data []byte, unread int) error {
	if h.First || h.Abandoned || seqSkipped {
		r.abandon(h.Channel)
	}
	p := r.partialOn(h.Channel)
	if p == nil {
		p = sparePartials.Get().(*partial)
		// Where first fragments are marked, any other here is the tail of a message that its sender dropped.
		*p = partial{channel: h.Channel, skipping: h.Abandoned || r.link.markers && !h.First}
		r.partials = append(r.partials, p)
	}
	if err := r.makeRoom(p, data, unread); err != nil {
		return err
	}
	if !p.skipping && !r.link.memory.extend(&p.claim, len(p.bytes)+len(data)+unread, r.waitFor(p)) {
		r.giveUp(p, noMemoryCause)
	}
	if !p.skipping {
		p.bytes = append(p.bytes, data...)
	}
	if err := r.readRest(p, unread); err != nil {
		return err
	}
	if h.More && !h.Abandoned {
		return nil
	}
	defer r.abandon(h.Channel)
	return r.deliver(p)
}

func (r *receiver) readRest(p *partial, unread int) error {
	for unread > 0 {
		if err := r.review(); err != nil {
			return err
		}
		if p.skipping {
			skipped, err := r.take(min(unread, len(r.small)))
			if err != nil {
				return err
			}
			unread -= len(skipped)
			continue
		}
		n, err := r.read(p.bytes[len(p.bytes):][:unread])
		if err != nil {
			return err
		}
		p.bytes, unread = p.bytes[:len(p.bytes)+n], unread-n
	}
	return nil
}

// makeRoom claims a buffer for the whole message, as far as its size can be known yet, or begins to skip it.
func (r *receiver) makeRoom(p *partial, data []byte, unread int) error {
	known, held := data, 0
	if p.buffer != nil {
		known, held = p.bytes, len(p.bytes)
	}
	least := held + len(data) + unread
	if p.skipping || p.buffer != nil && least <= p.size {
		return nil
	}
	size, err := r.message.Parse(known)
	if err != nil && !errors.Is(err, codec.ErrShort) {
		return Broken("%w", err)
	}
	size = max(size, least)
	if !r.handler.Holds(&r.message, size) {
		p.skipping, p.head = true, bytes.Clone(known[:min(len(known), smallBytes)])
		r.link.memory.release(&p.claim)
		return nil
	}
	// Growing by a quarter at least keeps the copying in proportion to the size.
	size = max(size, held+held/4)
	others, small := r.heldBytes(p)
	w := r.waitFor(p)
	switch {
	case others > 0 && small+size <= smallClaimBytes: // it passes a large message, as it would in one wire frame
		w = wait{}
	case others > 0 && others+size > r.link.memory.linkBytesMax():
		r.giveUp(p, "its link has other large messages in progress")
		return nil
	case p.buffer != nil:
		w.timeout, w.replaces = secondClaimWait, &p.claim
	}
	larger := r.link.memory.claim(size, r.slow, w)
	if larger.buffer == nil {
		r.giveUp(p, noMemoryCause)
		return nil
	}
	larger.bytes = append(larger.bytes, known[:held]...) // the caller extends the claim to cover them
	r.link.memory.release(&p.claim)
	p.claim = larger
	return nil
}

const noMemoryCause = "other links had the memory for it"

// waitFor says how long p may wait for memory.
func (r *receiver) waitFor(p *partial) wait {
	if others, _ := r.heldBytes(p); others > 0 || r.whole.buffer != nil {
		return wait{reader: r, timeout: secondClaimWait}
	}
	return wait{reader: r}
}

func (r *receiver) deliver(p *partial) error {
	if p.head != nil {
		_, _ = r.message.Parse(p.head) // it is cut short, as it was in makeRoom
		return r.handler.Handle(&r.message, true)
	}
	if p.skipping {
		return nil
	}
	if p.size > smallClaimBytes {
		r.slow = time.Since(p.since) >= slowAfter
	}
	length, err := r.message.Parse(p.bytes)
	if err != nil {
		return Broken("%w", err)
	} else if length != len(p.bytes) {
		return Broken("fragments hold more than one message")
	}
	return r.handler.Handle(&r.message, false)
}

func (r *receiver) partialOn(channel codec.Channel) *partial {
	for _, p := range r.partials {
		if p.channel == channel {
			return p
		}
	}
	return nil
}

func (r *receiver) holdsFragments() bool {
	all, _ := r.heldBytes(nil)
	return all > 0
}

// heldBytes is the size of the messages in progress, but for one, and that of the small ones among them.
func (r *receiver) heldBytes(except *partial) (all, small int) {
	for _, p := range r.partials {
		if p == except {
			continue
		}
		all += p.size
		if p.size <= smallClaimBytes {
			small += p.size
		}
	}
	return all, small
}

// abandon forgets the message in progress on a channel, if there is one.
func (r *receiver) abandon(channel codec.Channel) {
	if p := r.partialOn(channel); p != nil {
		r.link.memory.release(&p.claim)
		r.partials = slices.DeleteFunc(r.partials, func(other *partial) bool { return other == p })
		sparePartials.Put(p)
	}
}

// giveUp drops a message for want of memory. Its sender gets no ACK, and sends it again.
func (r *receiver) giveUp(p *partial, cause string) {
	r.link.memory.release(&p.claim)
	p.skipping = true
	select {
	case <-r.link.done: // that is why the wait ended
	default:
		r.handler.Dropped(cause)
	}
}
