// A postponement says that a subscriber has got some pushed chunks, and leaves them pending. They then
// make room in the hub's window at once. It is a put on slim/{hub}/consumed, so it needs the right to confirm.
//
//	┌───────┬─────┬─────┬──
//	│ later │ seq │ seq │ …
//	└───────┴─────┴─────┴──
//	    5      8     8
//
// The word is ASCII, and each seq is big-endian. The length is odd, so it is never a confirmation.
// A hub that knows no postponements finds it malformed, so send none unless its status offers them.

package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// PostponedMax is the most seqs that one postponement may hold.
const PostponedMax = 1024

const laterWord = "later"

var errPostponement = fmt.Errorf("%q is followed by 1 to %d seqs of 8 bytes each", laterWord, PostponedMax)

// AppendPostponement appends a whole postponement of these seqs.
func AppendPostponement(dst []byte, seqs []uint64) []byte {
	dst = append(dst, laterWord...)
	for _, seq := range seqs {
		dst = binary.BigEndian.AppendUint64(dst, seq)
	}
	return dst
}

// IsPostponement reports whether a payload on [ConsumedKey] is meant for one, sound or not.
// Whole ids are a confirmation, whatever bytes the first one has.
func IsPostponement(payload []byte) bool {
	return len(payload)%IDBytes != 0 && bytes.HasPrefix(payload, []byte(laterWord))
}

// ParsePostponement returns the seqs of a postponement.
func ParsePostponement(payload []byte) (seqs []uint64, _ error) {
	rest, ok := bytes.CutPrefix(payload, []byte(laterWord))
	if !ok || len(rest) == 0 || len(rest)%8 != 0 || len(rest) > 8*PostponedMax {
		return nil, errPostponement
	}
	for ; len(rest) > 0; rest = rest[8:] {
		seqs = append(seqs, binary.BigEndian.Uint64(rest))
	}
	return seqs, nil
}
