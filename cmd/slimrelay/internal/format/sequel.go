// What the current format adds to the released one: a piece's place among runs, and packed data.

package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// hasSequel is added to the kind of a piece that has a Sequel. A released receiver takes that for a kind
// which it does not know, and leaves the chunk on its hub.
const hasSequel = 0x80

// Flags are the bits of a Sequel.
type Flags uint8

const (
	// packed means that the data is one zstd frame. A parsed piece never has it.
	packed Flags = 1 << iota
	// Round marks a transfer that has only what changed in a watched folder.
	Round
	// MoreLost means that rotation may have destroyed more of a log than LostBytes.
	MoreLost
	flagsEnd
)

// A Sequel follows a piece's name. Apart from packing, it is the same in all pieces of a run.
type Sequel struct {
	Flags Flags
	// Counter names the sender's state, within which StartedNs only rises. It is 0 if the sender has none.
	Counter uint32
	// PreviousNs is the StartedNs of the epoch before this one, or of the last round that was wholly ACKed, or 0.
	PreviousNs int64
	// PreviousBytes is the final length of the epoch before this one.
	PreviousBytes uint64
	// LostBytes of the log were destroyed before this epoch began, and belong to no epoch.
	LostBytes uint64
}

// Span returns the numbers that a piece takes in its run. Other runs count pieces, but an epoch of a log counts
// bytes, so that pieces may overlap in any way. Its number 0 stands for its beginning, which even an empty one has.
func (p *Piece) Span() (from, to uint64) {
	if p.Kind != Log {
		return p.Number, p.Number + 1
	}
	return p.Offset + min(p.Offset, 1), p.Offset + uint64(len(p.Data)) + 1
}

// The options below are valid, which is all that these calls check.
var (
	// The seal guards the data, so a frame needs no checksum.
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(ChunkBytesMax))
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(ChunkBytesMax))
		return decoder
	})
)

// appendSequelAndData packs the data, unless that does not shrink it.
func (p *Piece) appendSequelAndData(to []byte) []byte {
	flagsAt := len(to)
	to = appendStruct(to, &p.Sequel)
	withFrame := packer().EncodeAll(p.Data, to)
	if len(withFrame) >= len(to)+len(p.Data) {
		return append(withFrame[:len(to)], p.Data...)
	}
	withFrame[flagsAt] |= byte(packed)
	return withFrame
}

// cutSequel takes the Sequel from the front of p.Data, and unpacks the rest into buffer if it is packed.
func (p *Piece) cutSequel(buffer *Unpacked) error {
	size, err := binary.Decode(p.Data, binary.BigEndian, &p.Sequel)
	switch {
	case err != nil:
		return errCutShort
	case p.Flags >= flagsEnd:
		return errors.New("it has a flag that only a newer slimrelay knows")
	case max(p.PreviousBytes, p.LostBytes) > numberMax || p.PreviousNs < 0 || p.PreviousNs > 0 && p.PreviousNs >= p.StartedNs:
		return errOutOfRange
	}
	p.Data = p.Data[size:]
	if p.Flags&packed == 0 {
		return nil
	}
	p.Flags &^= packed
	if p.Data, err = unpacker().DecodeAll(p.Data, buffer[:0]); err != nil {
		return fmt.Errorf("it does not unpack to a piece: %w", err)
	}
	return nil
}

// Unpacked is room for the data of one piece, and for the few bytes that zstd's fast path writes past it.
type Unpacked [ChunkBytesMax + 64]byte
