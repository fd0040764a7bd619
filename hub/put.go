// Accepting a chunk, and the answers that it can get.

package hub

// Refusal is why a chunk was not stored, in the word that the sender is told.
type Refusal string

// Full and Busy pass; TooLarge and Empty do not. IO means that the hub is stopping on a disk error.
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
func (h *Hub) Put(id ID, payload []byte, to Answerer) {
	var refusal Refusal
	switch {
	case len(payload) == 0:
		refusal = Empty
	case int64(len(payload)) > h.options.MaxChunkBytes:
		refusal = TooLarge
	default:
		refusal = h.staging.addChunk(id, payload, to)
	}
	if refusal != "" {
		h.board.refusedEarly.Add(1)
		to.Answer(Receipt{ID: id, Refusal: refusal})
	}
}
