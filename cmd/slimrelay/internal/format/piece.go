// Package format lays out what is inside a sealed chunk. docs/internals/format.md describes the bytes.
// Each struct that is written whole has its fields in order, big-endian, with no padding.
//
// The package imports only seal, and has no state.
package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"slimhub/cmd/slimrelay/internal/seal"
)

const (
	// ChunkBytesMax is the size of the largest payload.
	ChunkBytesMax = 64 << 10
	// NameBytesMax bounds a run's name.
	NameBytesMax = 200
	// numberMax keeps the sum of any two counts within an int64.
	numberMax = 1 << 61
)

var (
	errCutShort   = errors.New("it is cut short")
	errOutOfRange = errors.New("its numbers are out of range")
)

// Unusable is the error for a chunk that this receiver cannot take. It stays on its hub, and the others go on.
type Unusable struct{ Cause error }

func (u Unusable) Error() string { return u.Cause.Error() }
func (u Unusable) Unwrap() error { return u.Cause }

// Kind says what a piece's data is.
type Kind uint8

// A piece of Files has entries with the contents of files, and one of List has entries that name all that a
// transfer had. A piece of Bytes is part of a stream, and one of Samples is part of a stream of Zenoh samples.
// A piece of Log is part of an epoch of a followed log.
const (
	Files   Kind = 1
	List    Kind = 2
	Bytes   Kind = 3
	Samples Kind = 4
	Log     Kind = 5
)

// End is set in the last piece of a run, and says how the run ended.
type End uint8

const (
	// Finished means that the sender read all of its input.
	Finished End = 1
	// Stopped means that a signal or an error stopped the sender, which sent all that it had read.
	Stopped End = 2
)

// A RunID names one run of a sender, from its start to its exit. It is random.
type RunID [16]byte

// Header begins every piece.
type Header struct {
	Kind Kind
	End  End
	Run  RunID
	// StartedNs is when the run began, by the sender's clock.
	StartedNs int64
	// Number counts the run's pieces from 0. When this one was sealed, hubs had ACKed all below AckedBelow.
	Number, AckedBelow uint64
	// Offset is where the data begins in its stream.
	Offset uint64
	// A sample that needs several pieces has them to itself. Each has number Fragment of Fragments.
	Fragment, Fragments uint16
}

// A Piece is the plaintext of one chunk.
type Piece struct {
	Header
	// Name names the stream, or a transfer's source.
	Name string
	// Sequel is zero in a piece of the released format.
	Sequel
	Data []byte
}

// DataBytesMax is how much data fits a piece of the run with this name.
func DataBytesMax(name string) int {
	return ChunkBytesMax - seal.OverheadMax - binary.Size(Header{}) - 2 - len(name) - binary.Size(Sequel{})
}

// Append encodes the piece.
func (p *Piece) Append(to []byte) []byte {
	header := p.Header
	header.Kind |= hasSequel
	return p.appendSequelAndData(appendText(appendStruct(to, &header), p.Name))
}

// ParsePiece returns a piece whose Data is part of plaintext, or of buffer.
func ParsePiece(plaintext []byte, buffer *Unpacked) (p Piece, err error) {
	p.Name, p.Data, err = cutStructAndText(plaintext, &p.Header)
	if err == nil && p.Kind&hasSequel != 0 {
		p.Kind &^= hasSequel
		err = p.cutSequel(buffer)
	}
	switch first, _ := p.Span(); {
	case err != nil:
		return p, err
	case p.Kind < Files || p.Kind > Log || p.End > Stopped:
		return p, errors.New("it is of a kind that only a newer slimrelay knows")
	case max(p.Number, p.Offset) > numberMax || p.AckedBelow > first || p.Fragment >= max(p.Fragments, 1) || p.Fragments > fragmentsMax,
		p.Kind == Log && (p.Fragments > 0 || p.End != 0):
		return p, errOutOfRange
	case len(p.Name) > NameBytesMax || len(plaintext) > ChunkBytesMax-seal.Overhead:
		return p, errors.New("it is too long")
	case p.Kind >= Bytes:
		return p, CheckStreamName(p.Name)
	}
	return p, nil
}

// CheckStreamName accepts the names that are safe as the name of a file.
func CheckStreamName(name string) error {
	if name == "" || len(name) > NameBytesMax || name[0] == '.' || strings.Contains(name, "/") || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%q cannot name a stream: use 1 to %d bytes, with no slash, control character or leading dot", name, NameBytesMax)
	}
	return nil
}

func appendStruct(to []byte, fixed any) []byte {
	to, _ = binary.Append(to, binary.BigEndian, fixed) // fails only for a type of no fixed size
	return to
}

// appendText writes two bytes of length, then the text.
func appendText(to []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(to, uint16(len(text))), text...)
}

// cutStructAndText undoes appendStruct followed by appendText.
func cutStructAndText(encoded []byte, fixed any) (text string, rest []byte, err error) {
	size, err := binary.Decode(encoded, binary.BigEndian, fixed)
	if err != nil || len(encoded) < size+2 {
		return "", nil, errCutShort
	}
	textBytes, rest := int(binary.BigEndian.Uint16(encoded[size:])), encoded[size+2:]
	if len(rest) < textBytes {
		return "", nil, errCutShort
	}
	return string(rest[:textBytes]), rest[textBytes:], nil
}
