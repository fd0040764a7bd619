// A consumer can let go of chunks that it does not confirm. It puts their seqs on slim/{hub}/consumed, so it needs the right to confirm.
//
//	┌───────┬─────┬─────┬──        ┌────────┬─────┬─────┬──
//	│ later │ seq │ seq │ …   or   │ return │ seq │ seq │ …
//	└───────┴─────┴─────┴──        └────────┴─────┴─────┴──
//	    5      8     8                 6       8     8
//
// The words are ASCII, and each seq is big-endian. Neither length is a multiple of 16, so neither is a confirmation.
// A hub that does not know a word finds it malformed, so send none unless its status offers it.

package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// PostponedMax is the most seqs that may follow a word.
const PostponedMax = 1024

// Coming is a whole payload on [ConsumedKey]. It says that a delivery is still crossing the consumer's link, and restarts the hub's timers.
const Coming = "coming"

// A LetGo is the word that says what becomes of the chunks.
type LetGo string

const (
	// Postponement is for pushed chunks that are left pending. They make room in the window, and come again later.
	Postponement LetGo = "later"
	// HandBack is for leased chunks that were not begun. They are due at once.
	HandBack LetGo = "return"
)

// Append appends a whole message with these seqs.
func (word LetGo) Append(dst []byte, seqs []uint64) []byte {
	dst = append(dst, word...)
	for _, seq := range seqs {
		dst = binary.BigEndian.AppendUint64(dst, seq)
	}
	return dst
}

// Is reports whether a payload on [ConsumedKey] is meant for such a message, sound or not.
// Whole ids are a confirmation, whatever bytes the first one has.
func (word LetGo) Is(payload []byte) bool {
	return len(payload)%IDBytes != 0 && bytes.HasPrefix(payload, []byte(word))
}

// Parse returns the seqs of such a message.
func (word LetGo) Parse(payload []byte) (seqs []uint64, _ error) {
	rest, ok := bytes.CutPrefix(payload, []byte(word))
	if !ok || len(rest) == 0 || len(rest)%8 != 0 || len(rest) > 8*PostponedMax {
		return nil, fmt.Errorf("%q is followed by 1 to %d seqs of 8 bytes each", word, PostponedMax)
	}
	for ; len(rest) > 0; rest = rest[8:] {
		seqs = append(seqs, binary.BigEndian.Uint64(rest))
	}
	return seqs, nil
}
