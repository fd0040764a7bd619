// A receipt answers batches, after the sync, on slim/sync/ack/{token}.
//
//	┌───────┬────┬─────────┬────┬─────────┬──        ┌───┬────────┐
//	│ count │ id │ outcome │ id │ outcome │ …   or   │ 0 │ reason │
//	└───────┴────┴─────────┴────┴─────────┴──        └───┴────────┘
//	    4     16      1                                4    text
//
// Chunks go by id, so one receipt may answer part of a batch, or several batches. The second
// form refuses a batch whose ids could not be read. The attachment is the hub's origin.

package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
)

// An Outcome is what a hub did with one chunk of a batch.
type Outcome uint8

// All but the first mean what the NACK of the same name does. A sender takes
// an outcome that it does not know for OutcomeBusy.
const (
	OutcomeOK Outcome = iota // on disk, now or from before
	OutcomeFull
	OutcomeBusy
	OutcomeIO
	OutcomeTooLarge
	OutcomeEmpty
)

const receiptEntryBytes = IDBytes + 1

var (
	errReceipt = errors.New("a receipt is a count, and 17 bytes for each chunk that it counts")
	errOrigin  = errors.New("an origin is a hub's id, a slash and its instance id")
)

// OutcomeOf returns the outcome that stands for the payload of an ACK or a NACK.
func OutcomeOf(answer string) Outcome {
	switch answer {
	case OK:
		return OutcomeOK
	case ReasonFull:
		return OutcomeFull
	case ReasonIO:
		return OutcomeIO
	case ReasonTooLarge:
		return OutcomeTooLarge
	case ReasonEmpty:
		return OutcomeEmpty
	default:
		return OutcomeBusy
	}
}

// AppendReceiptKey appends the key of the receipts for token.
func AppendReceiptKey(dst []byte, token Token) []byte {
	return append(append(dst, ackPrefix...), token[:]...)
}

// AppendOrigin appends "{hub}/{instance_id}", the attachment of a receipt and of the answer
// to a take. The instance id tells apart two running copies of one ring.
func AppendOrigin(dst []byte, hub, instance string) []byte {
	return append(append(append(dst, hub...), '/'), instance...)
}

// ParseOrigin reads what [AppendOrigin] wrote.
func ParseOrigin(attachment []byte) (hub, instance []byte, err error) {
	hub, instance, ok := bytes.Cut(attachment, []byte("/"))
	if !ok || CheckHubID(hub) != nil {
		return nil, nil, errOrigin
	}
	return hub, instance, nil
}

// AppendOutcome adds a chunk to receipt, and counts it. An empty slice begins a
// new receipt. The caller keeps it within [BatchChunksMax].
func AppendOutcome(receipt []byte, id ID, outcome Outcome) []byte {
	return append(append(countOneMore(receipt), id[:]...), byte(outcome))
}

// AppendRefusal appends the receipt of a batch that is refused whole. The reason is
// [ReasonTooLarge], or "malformed: " and the cause.
func AppendRefusal(dst []byte, reason string) []byte {
	return append(binary.BigEndian.AppendUint32(dst, 0), reason...)
}

// A Receipt is a receipt whose shape has been checked. It borrows the bytes that were parsed.
type Receipt struct {
	// Refusal is why a batch was refused whole. It is empty if the receipt names chunks.
	Refusal []byte
	entries []byte
}

// ParseReceipt reads a receipt of either form.
func ParseReceipt(payload []byte) (Receipt, error) {
	count, ok := parseCount(payload)
	switch {
	case !ok || len(payload) == CountBytes:
		return Receipt{}, errReceipt
	case count == 0:
		return Receipt{Refusal: payload[CountBytes:]}, nil
	case len(payload) != CountBytes+count*receiptEntryBytes:
		return Receipt{}, errReceipt
	}
	return Receipt{entries: payload[CountBytes:]}, nil
}

// All yields each chunk's id and outcome.
func (r Receipt) All() iter.Seq2[ID, Outcome] {
	return func(yield func(ID, Outcome) bool) {
		for rest := r.entries; len(rest) > 0; rest = rest[receiptEntryBytes:] {
			if !yield(ID(rest), Outcome(rest[IDBytes])) {
				return
			}
		}
	}
}
