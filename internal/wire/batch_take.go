// A take leases chunks to one consumer: a get on slim/{hub}/sync/take?limit=N;bytes=N;wait_ms=N.
// Each hub answers with one reply, on its own take key, with its origin as the attachment.
//
//	┌───────┬────┬─────┬─────────┬────────┬───────┬────┬──
//	│ count │ id │ seq │ arrival │ length │ bytes │ id │ …
//	└───────┴────┴─────┴─────────┴────────┴───────┴────┴──
//	    4     16    8       8        4
//
// A count of 0 says that nothing came due, so no reply at all means that no hub heard the take.

package wire

import (
	"encoding/binary"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"
)

const (
	// TakeBytesMax bounds the size of an answer, unless it holds a single chunk.
	TakeBytesMax = 1 << 20
	// TakeWaitMax is well within the 10 s after which Zenoh gives up a get.
	TakeWaitMax = 5 * time.Second
	// TakenHeaderBytes is what an answer adds to each chunk.
	TakenHeaderBytes = IDBytes + AttachmentBytes + 4
	// NothingTaken is the answer to a take that leased no chunk.
	NothingTaken = "\x00\x00\x00\x00"

	takeLimitDefault = 100
	takeSuffix       = "/sync/take"
)

var errTakenCount = fmt.Errorf("the answer to a take begins with a count of up to %d chunks, in 4 bytes", BatchChunksMax)

// TakeKey is the key of a take, and of its answer.
func TakeKey(hub string) string { return root + hub + takeSuffix }

// IsTakeKey reports whether key is spelled exactly as a take's, with a hub's id or [AnyHub].
// A wider key that merely matches it must lease nothing.
func IsTakeKey(key []byte) bool {
	hub, rest, err := cutHub(key)
	return (err == nil || string(hub) == AnyHub) && string(rest) == takeSuffix
}

// Take holds the parameters of a take. A hub may answer with less than is asked.
type Take struct {
	Limit int           // Limit is the most chunks to lease.
	Bytes int           // Bytes bounds the answer with its headers. One chunk always fits.
	Wait  time.Duration // Wait is how long to wait while no chunk is due.
}

// String spells the parameters, without the leading "?".
func (t Take) String() string {
	return fmt.Sprintf("limit=%d;bytes=%d;wait_ms=%d", t.Limit, t.Bytes, t.Wait.Milliseconds())
}

// ParseTake reads "limit=N;bytes=N;wait_ms=N". The defaults are 100, [TakeBytesMax] and 0, and
// a value over its limit is lowered. It passes over other names, since Zenoh adds its own.
func ParseTake(parameters string) (Take, error) {
	take := Take{Limit: takeLimitDefault, Bytes: TakeBytesMax}
	for parameter := range strings.SplitSeq(parameters, ";") {
		name, value, _ := strings.Cut(parameter, "=")
		if name != "limit" && name != "bytes" && name != "wait_ms" {
			continue
		}
		number, err := strconv.ParseUint(value, 10, 64)
		switch {
		case err != nil:
			return Take{}, fmt.Errorf("%q is not a whole number: write limit=N;bytes=N;wait_ms=N", name)
		case name == "wait_ms":
			take.Wait = time.Duration(min(number, uint64(TakeWaitMax.Milliseconds()))) * time.Millisecond
		case number == 0:
			return Take{}, fmt.Errorf("%q is not 1 or more: write limit=N;bytes=N;wait_ms=N", name)
		case name == "limit":
			take.Limit = int(min(number, BatchChunksMax))
		default:
			take.Bytes = int(min(number, TakeBytesMax))
		}
	}
	return take, nil
}

// A TakenChunk is one chunk in the answer to a take.
type TakenChunk struct {
	ID        ID
	Seq       uint64
	ArrivalNs int64
	Payload   []byte
}

// AppendTaken adds a chunk to answer, and counts it. An empty slice begins a new answer.
func AppendTaken(answer []byte, chunk TakenChunk) []byte {
	answer = AppendAttachment(append(countOneMore(answer), chunk.ID[:]...), chunk.Seq, chunk.ArrivalNs)
	return append(binary.BigEndian.AppendUint32(answer, uint32(len(chunk.Payload))), chunk.Payload...)
}

// Taken is an answer whose shape has been checked. It borrows the bytes that were parsed.
type Taken struct{ list }

// ParseTaken checks the shape of a whole answer.
func ParseTaken(payload []byte) (Taken, error) {
	count, ok := parseCount(payload)
	if !ok {
		return Taken{}, errTakenCount
	}
	chunks, err := parseList(payload[CountBytes:], count, TakenHeaderBytes)
	return Taken{chunks}, err
}

// All yields the chunks in order.
func (t Taken) All() iter.Seq[TakenChunk] {
	return func(yield func(TakenChunk) bool) {
		for rest := t.entries; len(rest) > 0; {
			var header, payload []byte
			header, payload, rest = cutEntry(rest, TakenHeaderBytes)
			seq, arrivalNs, _ := ParseAttachment(header[IDBytes:][:AttachmentBytes]) // only its length could be wrong
			if !yield(TakenChunk{ID(header), seq, arrivalNs, payload}) {
				return
			}
		}
	}
}
