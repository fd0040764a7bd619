// A batch carries many chunks to one hub in one put, on slim/{hub}/in/batch/{token}.
//
//	┌───────┬────┬────────┬───────┬────┬────────┬───────┬──
//	│ count │ id │ length │ bytes │ id │ length │ bytes │ …
//	└───────┴────┴────────┴───────┴────┴────────┴───────┴──
//	    4     16     4
//
// Numbers are big-endian. Receipts and the answers to takes begin with the same count.

package wire

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
)

const (
	// BatchChunksMax is the most chunks in one batch, one receipt, or one answer to a take.
	BatchChunksMax = 1024
	// CountBytes is the size of the count with which each of the three begins.
	CountBytes = 4
	// BatchHeaderBytes is what a batch adds to each chunk.
	BatchHeaderBytes = IDBytes + 4

	batchSpareBytes = 256 << 10
	batchMiddle     = inMiddle + "batch/"
)

var (
	errToken       = errors.New(`a batch's token is "r" and 32 hex digits`)
	errBatchCount  = fmt.Errorf("a batch begins with a count of 1 to %d chunks, in 4 bytes", BatchChunksMax)
	errListShort   = errors.New("the message ends before the last of the chunks that it counts")
	errListSurplus = errors.New("the message goes on after the last of the chunks that it counts")
)

// BatchBytesMax is the size of the largest batch that a hub takes. Its largest chunk always fits.
func BatchBytesMax(maxChunkBytes int64) int64 { return maxChunkBytes + batchSpareBytes }

// A Token names the key on which one sender hears its receipts: "r" and 32 hex digits.
// The letter keeps a receipt from passing for the ACK of some id.
type Token [1 + 2*IDBytes]byte

// NewToken returns a random token.
func NewToken() Token {
	var random ID
	_, _ = rand.Read(random[:]) // documented never to fail
	token := Token{'r'}
	hex.Encode(token[1:], random[:])
	return token
}

// AppendBatchKey appends the key that sends a batch to hub.
func AppendBatchKey(dst []byte, hub string, token Token) []byte {
	return append(append(append(append(dst, root...), hub...), batchMiddle...), token[:]...)
}

// IsBatchKey reports whether a key that matches [InKeys] is meant for a batch, sound or not.
func IsBatchKey(key []byte) bool {
	_, rest, _ := cutHub(key)
	return bytes.HasPrefix(rest, []byte(batchMiddle))
}

// ParseBatchKey reads slim/{hub}/in/batch/{token}. Neither part may be a wildcard. If only
// the hub is at fault the token is returned with the error, so that the sender can be told.
func ParseBatchKey(key []byte) (Token, error) {
	_, rest, hubErr := cutHub(key)
	text, ok := bytes.CutPrefix(rest, []byte(batchMiddle))
	if !ok {
		return Token{}, errKey
	}
	digits, ok := bytes.CutPrefix(text, []byte("r"))
	if _, err := ParseID(digits); err != nil || !ok {
		return Token{}, errToken
	}
	return Token(text), hubErr
}

// AppendBatchChunk adds a chunk to batch, and counts it. An empty slice begins a new batch.
func AppendBatchChunk(batch []byte, id ID, payload []byte) []byte {
	batch = append(countOneMore(batch), id[:]...)
	return append(binary.BigEndian.AppendUint32(batch, uint32(len(payload))), payload...)
}

// A Batch is a batch whose shape has been checked. It borrows the bytes that were parsed.
type Batch struct{ list }

// ParseBatch checks the shape of a whole batch. Whether it is over [BatchBytesMax], and
// whether a chunk is empty or too large, is for the hub to judge.
func ParseBatch(payload []byte) (Batch, error) {
	count, ok := parseCount(payload)
	if !ok || count == 0 {
		return Batch{}, errBatchCount
	}
	chunks, err := parseList(payload[CountBytes:], count, BatchHeaderBytes)
	return Batch{chunks}, err
}

// All yields each chunk's id and bytes, in order.
func (b Batch) All() iter.Seq2[ID, []byte] {
	return func(yield func(ID, []byte) bool) {
		for rest := b.entries; len(rest) > 0; {
			var header, payload []byte
			header, payload, rest = cutEntry(rest, BatchHeaderBytes)
			if !yield(ID(header), payload) {
				return
			}
		}
	}
}

// A list is chunks end to end, each behind a header whose last 4 bytes are its length.
type list struct {
	count   int
	entries []byte
}

// Len is the number of chunks.
func (l list) Len() int { return l.count }

func parseList(entries []byte, count, headerBytes int) (list, error) {
	rest := entries
	for range count {
		if len(rest) < headerBytes || int(binary.BigEndian.Uint32(rest[headerBytes-4:])) > len(rest)-headerBytes {
			return list{}, errListShort
		}
		_, _, rest = cutEntry(rest, headerBytes)
	}
	if len(rest) > 0 {
		return list{}, errListSurplus
	}
	return list{count, entries}, nil
}

func cutEntry(entries []byte, headerBytes int) (header, payload, rest []byte) {
	end := headerBytes + int(binary.BigEndian.Uint32(entries[headerBytes-4:]))
	return entries[:headerBytes], entries[headerBytes:end:end], entries[end:]
}

func parseCount(message []byte) (count int, ok bool) {
	if len(message) < CountBytes {
		return 0, false
	}
	count = int(binary.BigEndian.Uint32(message))
	return count, count <= BatchChunksMax
}

// countOneMore raises the count at the start of message, which it begins if it is empty.
func countOneMore(message []byte) []byte {
	if len(message) == 0 {
		return binary.BigEndian.AppendUint32(message, 1)
	}
	binary.BigEndian.PutUint32(message, binary.BigEndian.Uint32(message)+1)
	return message
}
