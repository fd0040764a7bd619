// Accepting chunks, alone or in batches, and the answers that they can get.

package hub

import (
	"cmp"
	"fmt"

	"slimhub/segment"
)

// Refusal is why a chunk was not stored, in the word that the sender is told.
type Refusal string

// A sender may retry after Full or Busy. TooLarge and Empty are final.
// IO means that the hub is stopping on a disk error.
const (
	Full     Refusal = "full"
	Busy     Refusal = "busy"
	TooLarge Refusal = "too-large"
	Empty    Refusal = "empty"
	IO       Refusal = "io"
)

// Receipt is the answer to a Put. With no Refusal it is an ACK: the chunk is on stable storage, or
// was confirmed already.
type Receipt struct {
	ID        ID
	Refusal   Refusal
	Duplicate bool
	// ArrivalNs is when the stored copy came. It is zero if there is none.
	ArrivalNs int64
}

// Answerer is told the outcome of a Put. Answer must neither block nor call the hub's steps.
type Answerer interface {
	Answer(Receipt)
}

// Put stages a copy of payload, and allocates nothing. The Answerer is called exactly once: after
// the sync, or within Put for an early refusal. While staging is full, Put waits for up to a second.
func (h *Hub) Put(id ID, payload []byte, to Answerer) { h.intake.put(id, payload, to) }

func (in *intake) put(id ID, payload []byte, to Answerer) {
	chunk := [1]BatchChunk{{ID: id, Payload: payload}}
	payloadBytes := in.examine(chunk[:])
	refusal := chunk[0].refusal
	if refusal == "" {
		refusal = in.staging.addChunks(chunk[:], payloadBytes, to, nil)
	}
	if refusal != "" {
		in.board.refusedEarly.Add(1)
		to.Answer(Receipt{ID: id, Refusal: refusal})
	}
}

// BatchChunk is one chunk of a PutBatch.
type BatchChunk struct {
	ID      ID
	Payload []byte

	refusal  Refusal
	checksum uint64
}

// BatchAnswerer is told the outcomes of a PutBatch, in the order of its chunks. The slice is borrowed.
// AnswerBatch must neither block nor call the hub's steps.
type BatchAnswerer interface {
	AnswerBatch([]Receipt)
}

// PutBatch is Put for several chunks in one step, and uses their slice as scratch space. It is no
// transaction: each chunk has an outcome of its own. The BatchAnswerer is called exactly once, unless
// the batch is empty or too large, which is the error. It may hold 4,096 chunks, and 256 KiB more
// than Options.MaxChunkBytes.
func (h *Hub) PutBatch(chunks []BatchChunk, to BatchAnswerer) error {
	return h.intake.putBatch(chunks, to)
}

func (in *intake) putBatch(chunks []BatchChunk, to BatchAnswerer) error {
	if len(chunks) == 0 || len(chunks) > stagingChunks {
		return fmt.Errorf("a batch holds 1 to %d chunks, not %d", stagingChunks, len(chunks))
	}
	payloadBytes := in.examine(chunks)
	if limit := in.options.maxBatchBytes(); int64(payloadBytes) > limit {
		return fmt.Errorf("a batch holds up to %d bytes of chunks, not %d", limit, payloadBytes)
	}
	refusal := in.staging.addChunks(chunks, payloadBytes, nil, to)
	if refusal == "" {
		return nil
	}
	receipts := make([]Receipt, len(chunks))
	for i, c := range chunks {
		receipts[i] = Receipt{ID: c.ID, Refusal: cmp.Or(c.refusal, refusal)}
	}
	in.board.refusedEarly.Add(uint64(len(chunks)))
	to.AnswerBatch(receipts)
	return nil
}

// examine refuses the chunks of a wrong size, and returns the size of the rest. It works out their
// checksums on the caller's goroutine, to spare the committer.
func (in *intake) examine(chunks []BatchChunk) (payloadBytes int) {
	for i := range chunks {
		switch c := &chunks[i]; {
		case len(c.Payload) == 0:
			c.refusal = Empty
		case int64(len(c.Payload)) > in.options.MaxChunkBytes:
			c.refusal = TooLarge
		default:
			c.refusal, c.checksum = "", segment.Checksum(c.Payload)
			payloadBytes += len(c.Payload)
		}
	}
	return payloadBytes
}
