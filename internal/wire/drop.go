// A drop gives up pending chunks. It is a get on slim/{hub}/consumed, so it needs the right to confirm.
//
//	┌──────────┬────┬────┬──        ┌──────────────┬─────────┬─────┐
//	│ drop ids │ id │ id │ …   or   │ drop through │ ring id │ seq │
//	└──────────┴────┴────┴──        └──────────────┴─────────┴─────┘
//	     8       16   16                   12          16       8
//
// The words are ASCII, and seq is big-endian. Neither length is a multiple of 16, so a drop is
// never a confirmation, and a hub that knows no drops finds it malformed.

package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// DropIDsMax is the most ids that one drop may hold.
const DropIDsMax = 4096

const (
	dropWord         = "drop "
	dropIDsWords     = dropWord + "ids"
	dropThroughWords = dropWord + "through"
)

var (
	errDropForm    = errors.New(`a drop begins with "drop ids" or "drop through"`)
	errDropIDs     = fmt.Errorf(`"drop ids" is followed by 1 to %d raw ids of %d bytes each`, DropIDsMax, IDBytes)
	errDropThrough = errors.New(`"drop through" is followed by a ring id of 16 bytes and a seq of 8`)
)

// A Drop names chunks by their IDs or, with none, as all of a ring up to and including a seq.
type Drop struct {
	IDs        []ID
	RingID     ID
	ThroughSeq uint64
}

// Payload spells the drop.
func (d Drop) Payload() []byte {
	if len(d.IDs) > 0 {
		return AppendConfirmation([]byte(dropIDsWords), d.IDs...)
	}
	return binary.BigEndian.AppendUint64(append([]byte(dropThroughWords), d.RingID[:]...), d.ThroughSeq)
}

// IsDrop reports whether a payload on [ConsumedKey] is meant for a drop, sound or not.
// Whole ids are a confirmation, whatever bytes the first one has.
func IsDrop(payload []byte) bool {
	return len(payload)%IDBytes != 0 && bytes.HasPrefix(payload, []byte(dropWord))
}

// ParseDrop reads a drop of either form.
func ParseDrop(payload []byte) (Drop, error) {
	if rest, ok := bytes.CutPrefix(payload, []byte(dropThroughWords)); ok {
		if len(rest) != IDBytes+8 {
			return Drop{}, errDropThrough
		}
		return Drop{RingID: ID(rest), ThroughSeq: binary.BigEndian.Uint64(rest[IDBytes:])}, nil
	}
	rest, ok := bytes.CutPrefix(payload, []byte(dropIDsWords))
	if !ok {
		return Drop{}, errDropForm
	}
	if len(rest) > DropIDsMax*IDBytes {
		return Drop{}, errDropIDs
	}
	ids, err := ParseConfirmation(nil, rest)
	if err != nil {
		return Drop{}, errDropIDs
	}
	return Drop{IDs: ids}, nil
}

// Dropped is the JSON reply to a drop, which is on disk by then.
type Dropped struct {
	Dropped int `json:"dropped"`
	// Unknown lists the ids that were not pending.
	Unknown []string `json:"unknown"`
}
