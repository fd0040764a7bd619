// Backpressure frames, in JSON and in Rust's postcard encoding.

package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Level is how full a hub is.
type Level string

// The levels, from best to worst.
const (
	Normal   Level = "Normal"
	Warning  Level = "Warning"
	Critical Level = "Critical"
)

// levels is indexed by a level's number in postcard.
var levels = []Level{Normal, Warning, Critical}

// frameBytesMax leaves room for fields that a later version may add.
const frameBytesMax = 4096

// Frame tells senders a hub's level.
type Frame struct {
	HubID               string `json:"hub_id"`
	DiskUsagePct        uint32 `json:"disk_usage_pct"`
	Level               Level  `json:"level"`
	SuggestedIntervalMs uint32 `json:"suggested_interval_ms"`
}

// JSON encodes the frame in the default format.
func (f Frame) JSON() []byte {
	encoded, _ := json.Marshal(f) // strings and integers cannot fail
	return encoded
}

// Postcard encodes the frame as a length-prefixed string and three varints.
func (f Frame) Postcard() []byte {
	encoded := append(binary.AppendUvarint(nil, uint64(len(f.HubID))), f.HubID...)
	encoded = binary.AppendUvarint(encoded, uint64(f.DiskUsagePct))
	encoded = binary.AppendUvarint(encoded, uint64(slices.Index(levels, f.Level)))
	return binary.AppendUvarint(encoded, uint64(f.SuggestedIntervalMs))
}

// ParseFrame reads a frame in either format. They cannot be confused: postcard
// starts with the length of the hub's id, which is less than '{'.
func ParseFrame(payload []byte) (Frame, error) {
	var frame Frame
	var err error
	switch {
	case len(payload) == 0 || len(payload) > frameBytesMax:
		err = fmt.Errorf("%d bytes is not 1 to %d", len(payload), frameBytesMax)
	case payload[0] == '{':
		err = json.Unmarshal(payload, &frame)
	default:
		frame, err = parsePostcard(payload)
	}
	if err == nil {
		err = checkSource(frame.HubID, frame.Level)
	}
	if err != nil {
		return Frame{}, fmt.Errorf("backpressure frame: %w", err)
	}
	return frame, nil
}

func parsePostcard(payload []byte) (Frame, error) {
	errPostcard := errors.New("not a string and three varints in range")
	idEnd := 1 + int(payload[0])
	if idEnd > len(payload) {
		return Frame{}, errPostcard
	}
	var fields [3]uint32
	rest := payload[idEnd:]
	for i := range fields {
		value, size := binary.Uvarint(rest)
		if size <= 0 || value > math.MaxUint32 {
			return Frame{}, errPostcard
		}
		fields[i], rest = uint32(value), rest[size:]
	}
	if len(rest) > 0 || fields[1] >= uint32(len(levels)) {
		return Frame{}, errPostcard
	}
	return Frame{string(payload[1:idEnd]), fields[0], levels[fields[1]], fields[2]}, nil
}

// checkSource checks the two fields that a client acts on, in a frame or a
// status. The id goes into keys, so it must never hold a wildcard.
func checkSource(hub string, level Level) error {
	if !slices.Contains(levels, level) {
		return errors.New("the level is not Normal, Warning or Critical")
	}
	return CheckHubID(hub)
}
