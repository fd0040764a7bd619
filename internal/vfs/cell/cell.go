// Package cell holds what every file of a data folder shares: its name, and the checksummed
// cell that it starts with.
//
//	0        7      8         12       16        32       40     40+n
//	| SLIMHUB | kind | version | length | ring id | serial | body | xxhash64 of all before |
//
// Integers are little-endian. Every later format version keeps this envelope, so that an older
// program can tell a newer file from a damaged one.
//
// The package imports only vfs. Nothing in it is safe for concurrent use.
package cell

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
)

// Version is the newest format that this program reads. Each cell is written with the oldest version
// that can express it, so an older program opens a ring until that holds something new to it.
const Version = 3

const (
	// SectorBytes is the unit that a disk is assumed to write whole or not at all.
	SectorBytes = 512
	// BlockBytes is the unit that the page cache writes and that a disk tends to lose.
	BlockBytes = 4096
	// CellOverheadBytes is the size of a cell with an empty body.
	CellOverheadBytes = bodyOffset + 8

	magic      = "SLIMHUB"
	bodyOffset = 40
)

// Kind says what a cell's body is.
type Kind byte

// The kinds of cell.
const (
	RingState         Kind = 'R'
	SegmentCheckpoint Kind = 'M'
	SegmentHeader     Kind = 'S'
	AckedHeader       Kind = 'A'
	LossLog           Kind = 'L'
)

// ErrDamaged means that the bytes are not a whole cell of the kind asked for.
var ErrDamaged = errors.New("checksum mismatch")

// Cell is a small checksummed value.
type Cell struct {
	Kind Kind
	// Version is the format version of the body. Zero is written as 1.
	Version uint32
	RingID  [16]byte
	Serial  uint64
	Body    []byte
}

// Append adds the cell's bytes to p.
func (c Cell) Append(p []byte) []byte {
	start := len(p)
	p = append(append(p, magic...), byte(c.Kind))
	p = binary.LittleEndian.AppendUint32(p, max(c.Version, 1))
	p = binary.LittleEndian.AppendUint32(p, uint32(len(c.Body)))
	p = append(p, c.RingID[:]...)
	p = binary.LittleEndian.AppendUint64(p, c.Serial)
	p = append(p, c.Body...)
	return binary.LittleEndian.AppendUint64(p, xxhash.Sum64(p[start:]))
}

// Parse reads the cell at the start of p, whose Body then points into p. An error other than
// ErrDamaged means a sound cell of another format version.
func Parse(p []byte, kind Kind) (Cell, error) {
	if len(p) < CellOverheadBytes || string(p[:7]) != magic || Kind(p[7]) != kind {
		return Cell{}, ErrDamaged
	}
	end := bodyOffset + int64(binary.LittleEndian.Uint32(p[12:]))
	if end+8 > int64(len(p)) || binary.LittleEndian.Uint64(p[end:]) != xxhash.Sum64(p[:end]) {
		return Cell{}, ErrDamaged
	}
	version := binary.LittleEndian.Uint32(p[8:])
	if version < 1 || version > Version {
		return Cell{}, fmt.Errorf("it has format version %d, and this slimhub reads up to version %d: run a newer slimhub", version, Version)
	}
	return Cell{Kind: kind, Version: version, RingID: [16]byte(p[16:]), Serial: binary.LittleEndian.Uint64(p[32:]), Body: p[bodyOffset:end]}, nil
}

// RoundUp returns the least multiple of unit that is not below n.
func RoundUp[N int | int64](n, unit N) N { return (n + unit - 1) / unit * unit }
