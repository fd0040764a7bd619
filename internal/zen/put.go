// Puts, one at a time or in batches. Neither allocates on the Go heap.

package zen

/*
#include "fast.h"

// A put goes to remote sessions only, so it runs no callback.
#cgo noescape zen_put
#cgo nocallback zen_put
#cgo noescape zen_put_batch
#cgo nocallback zen_put_batch
*/
import "C"

// Priority picks one of a link's queues. Order holds within a queue, and a full one holds up no other.
type Priority uint8

const (
	Normal Priority = iota // Zenoh's default: sent chunks, gets and replies
	Urgent                 // ACKs, frames and confirmations
	Bulk                   // deliveries
)

var priorities = [...]C.z_priority_t{
	Normal: C.Z_PRIORITY_DATA,
	Urgent: C.Z_PRIORITY_INTERACTIVE_HIGH,
	Bulk:   C.Z_PRIORITY_DATA_LOW,
}

// QoS says how a put travels. The zero value is Zenoh's default.
type QoS struct {
	Priority Priority
	// Block waits while a link's queue is full, and closes a link that takes
	// nothing for 7 s or needs over 30 s for the message.
	// Without it the message is dropped for that link. The put succeeds either way.
	Block bool
	// Flush sends at once what Zenoh might hold for a millisecond to fill a packet.
	Flush bool
}

func (q QoS) toC() C.zen_qos {
	return C.zen_qos{priority: priorities[q.Priority], block: C.bool(q.Block), flush: C.bool(q.Flush)}
}

// Put sends one message. The slices are the caller's again when it returns.
func (s *Session) Put(key, payload, attachment []byte, qos QoS) error {
	if !s.inUse.TryRLock() {
		return ErrClosed
	}
	defer s.inUse.RUnlock()
	return resultError(C.zen_put(s.c, chars(key), size(key), chars(payload), size(payload), chars(attachment), size(attachment), qos.toC()))
}

// Delete sends a Zenoh delete, which a hub must ignore.
func (s *Session) Delete(key []byte) error {
	if !s.inUse.TryRLock() {
		return ErrClosed
	}
	defer s.inUse.RUnlock()
	return resultError(C.zen_delete(s.c, chars(key), size(key)))
}

// A Batch collects small messages for PutBatch. The zero value is empty.
type Batch struct {
	bytes   []byte
	lengths []C.zen_lengths
}

// Add copies one message into the batch.
func (b *Batch) Add(key, payload, attachment []byte) {
	b.bytes = append(append(append(b.bytes, key...), payload...), attachment...)
	b.lengths = append(b.lengths, C.zen_lengths{
		key: C.uint32_t(len(key)), payload: C.uint32_t(len(payload)), attachment: C.uint32_t(len(attachment)),
	})
}

// Len is the number of messages in the batch.
func (b *Batch) Len() int { return len(b.lengths) }

// PutBatch sends the batch in order, in one call into C, and empties it for reuse.
// qos.Flush applies to the last message.
func (s *Session) PutBatch(b *Batch, qos QoS) error {
	bytes, lengths := b.bytes, b.lengths
	b.bytes, b.lengths = bytes[:0], lengths[:0]
	if len(lengths) == 0 {
		return nil
	}
	if !s.inUse.TryRLock() {
		return ErrClosed
	}
	defer s.inUse.RUnlock()
	return resultError(C.zen_put_batch(s.c, chars(bytes), &lengths[0], C.size_t(len(lengths)), qos.toC()))
}
