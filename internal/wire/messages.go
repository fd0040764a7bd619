// The small payloads: answers, a delivery's attachment, confirmations and pulls.

package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// OK is the payload of an ACK.
const OK = "OK"

// The payloads of a NACK.
const (
	ReasonFull     = "full"
	ReasonBusy     = "busy"
	ReasonTooLarge = "too-large"
	ReasonEmpty    = "empty"
	ReasonIO       = "io"
)

// AttachmentBytes is the size of a delivery's attachment.
const AttachmentBytes = 16

// AppendAttachment appends a delivery's attachment.
func AppendAttachment(dst []byte, seq uint64, arrivalNs int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, seq), uint64(arrivalNs))
}

// ParseAttachment reads a delivery's attachment.
func ParseAttachment(attachment []byte) (seq uint64, arrivalNs int64, err error) {
	if len(attachment) != AttachmentBytes {
		return 0, 0, fmt.Errorf("a delivery's attachment has %d bytes, not %d", AttachmentBytes, len(attachment))
	}
	return binary.BigEndian.Uint64(attachment), int64(binary.BigEndian.Uint64(attachment[8:])), nil
}

// ConfirmIDsMax is the most ids that one confirmation may hold.
const ConfirmIDsMax = 65536

// AppendConfirmation appends ids end to end.
func AppendConfirmation(dst []byte, ids ...ID) []byte {
	for i := range ids {
		dst = append(dst, ids[i][:]...)
	}
	return dst
}

// ParseConfirmation appends the ids in payload to dst: all of them, or none.
func ParseConfirmation(dst []ID, payload []byte) ([]ID, error) {
	if len(payload)%IDBytes != 0 {
		return dst, fmt.Errorf("a confirmation is raw ids of %d bytes each, and %d bytes leave some over", IDBytes, len(payload))
	}
	if count := len(payload) / IDBytes; count < 1 || count > ConfirmIDsMax {
		return dst, fmt.Errorf("a confirmation holds 1 to %d ids, not %d", ConfirmIDsMax, count)
	}
	for ; len(payload) > 0; payload = payload[IDBytes:] {
		dst = append(dst, ID(payload))
	}
	return dst, nil
}

// Confirmed is the JSON reply to a confirmation by get.
type Confirmed struct {
	Confirmed int `json:"confirmed"`
	Unknown   int `json:"unknown"`
}

// pullLimitDefault is the limit of a pull that names none.
const pullLimitDefault = 100

// Pull holds the parameters of a pull.
type Pull struct {
	After uint64
	Limit int
}

// String spells the parameters, without the leading "?".
func (p Pull) String() string { return fmt.Sprintf("after=%d;limit=%d", p.After, p.Limit) }

// ParsePull reads "after=SEQ;limit=N", in which both are optional. It passes
// over other names, since Zenoh adds parameters of its own.
func ParsePull(parameters string) (Pull, error) {
	pull := Pull{Limit: pullLimitDefault}
	for parameter := range strings.SplitSeq(parameters, ";") {
		name, value, _ := strings.Cut(parameter, "=")
		number, err := strconv.ParseUint(value, 10, 64)
		switch name {
		case "after":
			if err != nil {
				return Pull{}, errors.New(`"after" is not a seq: write after=SEQ;limit=N`)
			}
			pull.After = number
		case "limit":
			if err != nil || number == 0 {
				return Pull{}, errors.New(`"limit" is not a count of 1 or more: write after=SEQ;limit=N`)
			}
			pull.Limit = int(min(number, math.MaxInt32))
		}
	}
	return pull, nil
}

// PullEnd is the JSON of a pull's last reply.
type PullEnd struct {
	RingID string `json:"ring_id"`
	Count  int    `json:"count"`
	More   bool   `json:"more"`
	// Unreadable is the first pending chunk that the pull passed over, if there is one.
	Unreadable *Unreadable `json:"unreadable,omitempty"`
}

// Unreadable names a pending chunk that the hub cannot read. Where that is because of its
// directory there is no ID, and Seq is the lowest that it may have.
type Unreadable struct {
	Seq uint64 `json:"seq"`
	ID  string `json:"id,omitempty"`
}
