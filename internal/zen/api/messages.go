// The messages that a session sends and receives.

package api

import (
	"context"
	"iter"
	"sync"
	"time"
)

// Priority picks one of a link's queues. Order holds within a queue, and a full one holds up no other.
type Priority uint8

const (
	// Normal is Zenoh's default. Sent chunks and most gets have it. A reply has that of its get.
	Normal Priority = iota
	// Urgent is for ACKs, receipts, frames and confirmations.
	Urgent
	// Bulk is for deliveries.
	Bulk
)

// QoS says how a put travels. The zero value is Zenoh's default.
type QoS struct {
	Priority Priority
	// Block waits while a link's queue is full, for as long as the link makes progress (on zenoh-c, for 30 s).
	// On the Go engine a large put returns once all but about a second of it has been sent.
	// Without it the message is dropped for that link. The put succeeds either way.
	Block bool
	// Flush sends at once what might be held for a moment to fill a packet.
	Flush bool
	// OnlyToSubscribers keeps the put from a router, which is otherwise sent everything, unless that has declared
	// a subscriber for it. A router does so only for a key that is watched. zenoh-c ignores it.
	OnlyToSubscribers bool
	// Local keeps the put off the uplinks, as the answer to a Local sample. zenoh-c ignores it.
	Local bool
}

// A Sample is a received put or delete. Its slices are borrowed: they are valid,
// and read-only, until the callback returns.
type Sample struct {
	Key, Payload, Attachment []byte
	Delete                   bool
	// Oversized says that the payload was over MaxPayloadBytes, and is left out.
	Oversized bool
	// Local says that it came by a link that is no uplink. On zenoh-c it is always false.
	Local bool
}

// A Query is a received get, with slices borrowed like a Sample's.
// It ends with no reply when the callback returns, unless it is kept.
type Query struct {
	Key, Parameters, Payload []byte
	Oversized                bool
	// OpenGets counts the open gets of the link that it came by, itself included. On zenoh-c it is always 0.
	OpenGets int
	Keeper
}

// A Keeper holds a get open after its callback.
type Keeper interface {
	// Keep may be called once, in the callback. It keeps none of the borrowed bytes.
	Keep() Asker
}

// An Asker is a get that waits for replies. Use it from one goroutine at a time, and
// call Finish or FinishThen exactly once. Each method may block while the asker's link is full.
// On the Go engine a short first reply never does: if there is no room for it, it fails, and the asker is told "busy".
type Asker interface {
	// Reply sends one reply, whose key must intersect the get's. The Go engine also fails if the asker has gone.
	Reply(key, payload, attachment []byte) error
	// Refuse sends an error reply.
	Refuse(reason string) error
	// Finish tells the asker that no more replies will come.
	Finish()
	// FinishThen is Finish, and later calls left once, with no lock held: with true when the next hop has
	// acknowledged the replies, or with false if the link ends first. zenoh-c calls it at once, with true.
	FinishThen(left func(ok bool))
}

// A Request is a get. It goes to every queryable that matches, and replies keep their order.
type Request struct {
	Key string
	// Parameters are written "name=value;name=value".
	Parameters string
	Payload    []byte
	Priority   Priority
	// Timeout, if zero, is Zenoh's 10 s. For Get it is then the context's deadline, if there is one.
	Timeout time.Duration
	// Borrow lets the engine lend each reply's slices, which are then valid only in the callback.
	Borrow bool
}

// A Reply is one answer to a get. Its slices are the receiver's to keep, unless the get said Borrow.
type Reply struct {
	// Key is empty in an error reply.
	Key                 string
	Payload, Attachment []byte
	// IsError marks an error reply, whose Payload is the reason.
	// When a get times out, Zenoh itself sends one that says "Timeout".
	IsError bool
}

// A Batch collects small puts for one call of PutBatch. Each stays a message of its own, so this is
// not the protocol's batch of chunks. The zero value is empty.
type Batch struct {
	// Bytes holds each message's key, payload and attachment, end to end.
	Bytes   []byte
	Lengths []Lengths
}

// Lengths are those of one message in a Batch.
type Lengths struct{ Key, Payload, Attachment uint32 }

// Add copies one message into the batch.
func (b *Batch) Add(key, payload, attachment []byte) {
	b.Bytes = append(append(append(b.Bytes, key...), payload...), attachment...)
	b.Lengths = append(b.Lengths, Lengths{uint32(len(key)), uint32(len(payload)), uint32(len(attachment))})
}

// Len is the number of messages in the batch.
func (b *Batch) Len() int { return len(b.Lengths) }

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() { b.Bytes, b.Lengths = b.Bytes[:0], b.Lengths[:0] }

// All yields the messages in order.
func (b *Batch) All() iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		rest := b.Bytes
		for _, n := range b.Lengths {
			key, payload, attachment := rest[:n.Key], rest[n.Key:][:n.Payload], rest[n.Key+n.Payload:][:n.Attachment]
			rest = rest[n.Key+n.Payload+n.Attachment:]
			if !yield(Sample{Key: key, Payload: payload, Attachment: attachment}) {
				return
			}
		}
	}
}

// Get is a session's Get, made of its Ask.
func Get(ctx context.Context, s Session, r Request, handle func(Reply)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && r.Timeout == 0 {
		// A little later, so that the caller sees its own deadline and not Zenoh's error reply.
		r.Timeout = max(time.Until(deadline), 0) + time.Second
	}
	var mu sync.Mutex
	returned := false
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		returned = true
	}()
	done := make(chan struct{})
	err := s.Ask(r, func(reply Reply) {
		mu.Lock()
		defer mu.Unlock()
		if !returned {
			handle(reply)
		}
	}, func() { close(done) })
	if err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
