// A chunk's plaintext: a fixed header, a path, and part of that file.

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path/filepath"
)

const pieceDataBytes = 64 << 10

type header struct {
	FileBytes, Offset  int64
	ModifiedNs         int64 // gives new ids to a file that changes back, which a hub would take for a repeat
	Folder, Executable bool
}

// A folder or an empty file is one piece with no data.
type piece struct {
	header
	path string
	data []byte
}

func (p piece) encode() ([]byte, error) {
	if len(p.path) > math.MaxUint16 {
		return nil, errors.New("the path is too long")
	}
	encoded, err := binary.Append(nil, binary.BigEndian, p.header)
	encoded = binary.BigEndian.AppendUint16(encoded, uint16(len(p.path)))
	return append(append(encoded, p.path...), p.data...), err
}

// decodePiece trusts nothing: holding the key does not entitle a sender to
// write outside the folder.
func decodePiece(encoded []byte) (piece, error) {
	var p piece
	headerBytes, err := binary.Decode(encoded, binary.BigEndian, &p.header)
	rest := encoded[headerBytes:]
	if err != nil || len(rest) < 2 || len(rest)-2 < int(binary.BigEndian.Uint16(rest)) {
		return piece{}, errors.New("the piece is cut short")
	}
	pathEnd := 2 + int(binary.BigEndian.Uint16(rest))
	p.path, p.data = string(rest[2:pathEnd]), rest[pathEnd:]
	if !filepath.IsLocal(p.path) {
		return piece{}, fmt.Errorf("the path %q is not inside the folder", p.path)
	}
	if p.Offset < 0 || p.Offset > p.FileBytes || int64(len(p.data)) > p.FileBytes-p.Offset {
		return piece{}, fmt.Errorf("a piece of %q lies outside the file", p.path)
	}
	return p, nil
}
