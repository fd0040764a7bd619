// Package wire spells and parses what slimhub says over Zenoh: keys, ids,
// attachments, batches, receipts, takes, confirmations, drops, pulls, frames and status.
// The hub's front ends and the client share it. It imports nothing of slimhub, and keeps no state.
//
// What is done for every chunk allocates nothing: builders append to the
// caller's buffer, and parsers return parts of their input.
package wire

import (
	"encoding/hex"
	"errors"
	"fmt"
)

// IDBytes is the size of a blind id.
const IDBytes = 16

// ID is a chunk's blind id.
type ID = [IDBytes]byte

// Parse errors never quote their input, which may say something about a sender
// and so must stay out of the hub's log.
var (
	errID            = errors.New("the id is not 32 hex digits")
	errHubIDLength   = fmt.Errorf("a hub id has 1 to %d characters", hubIDBytesMax)
	errHubIDAlphabet = errors.New("a hub id has only the characters A-Z a-z 0-9 . _ -")
	errHubIDReserved = errors.New(`"sync", "hub" and "status" are reserved, and cannot be a hub id`)
)

// ParseID reads 32 hex digits in either case.
func ParseID(digits []byte) (ID, error) {
	var id ID
	if len(digits) != hex.EncodedLen(IDBytes) {
		return ID{}, errID
	}
	if _, err := hex.Decode(id[:], digits); err != nil {
		return ID{}, errID
	}
	return id, nil
}

// AppendID appends id as 32 lower-case hex digits.
func AppendID(dst []byte, id ID) []byte { return hex.AppendEncode(dst, id[:]) }

// FormatID returns id as 32 lower-case hex digits.
func FormatID(id ID) string { return hex.EncodeToString(id[:]) }

const hubIDBytesMax = 64

// CheckHubID says why hub cannot be a hub's id, or returns nil.
func CheckHubID[Text string | []byte](hub Text) error {
	if len(hub) == 0 || len(hub) > hubIDBytesMax {
		return errHubIDLength
	}
	for i := range len(hub) {
		switch c := hub[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '.', c == '_', c == '-':
		default:
			return errHubIDAlphabet
		}
	}
	switch string(hub) {
	case "sync", "hub", "status":
		return errHubIDReserved
	}
	return nil
}
