// The entries of a transfer, and the pieces that filerelay wrote in their place.

package format

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Type says what an entry describes.
type Type uint8

// The contents of a Link are its target. Only the list has a Folder, which follows all that is in it,
// and an Unsent, which the sender could not read. A Hole is a part of a File that has no blocks: its data is its length (8).
const (
	File   Type = 1
	Link   Type = 2
	Folder Type = 3
	Unsent Type = 4
	Hole   Type = 5
)

// FileBytesMax bounds the size of a file.
const FileBytesMax = numberMax

// EntryHeader begins every entry.
type EntryHeader struct {
	Type Type
	// Mode has the low bits of st_mode.
	Mode       uint16
	ModifiedNs int64
	// Size is the size of the whole file, and Offset is where the data begins in it.
	Size, Offset uint64
	// Sum is the XXH64 of the whole file but its holes. Only the entry with its last byte has it.
	Sum uint64
	// In the list, the pieces that carry the file are those from FirstPiece up to, and without, EndPiece.
	FirstPiece, EndPiece uint64
	DataBytes            uint32
}

// An Entry is part of a file, or one line of the list.
type Entry struct {
	EntryHeader
	// Path leads from the top of the folder, with slashes.
	Path string
	Data []byte
}

// Length is how many bytes of its file the entry stands for.
func (e *Entry) Length() uint64 {
	if e.Type == Hole {
		return binary.BigEndian.Uint64(e.Data)
	}
	return uint64(len(e.Data))
}

// EncodedBytes is how much Append adds.
func (e *Entry) EncodedBytes() int {
	return binary.Size(&e.EntryHeader) + 2 + len(e.Path) + len(e.Data)
}

// Append encodes the entry.
func (e *Entry) Append(to []byte) []byte {
	e.DataBytes = uint32(len(e.Data))
	return append(appendText(appendStruct(to, &e.EntryHeader), e.Path), e.Data...)
}

// ParseEntries returns the entries of a piece. It does not judge their paths.
func ParseEntries(data []byte) (entries []Entry, err error) {
	for len(data) > 0 {
		var e Entry
		e.Path, data, err = cutStructAndText(data, &e.EntryHeader)
		if err != nil || uint64(e.DataBytes) > uint64(len(data)) {
			return nil, errCutShort
		}
		e.Data, data = data[:e.DataBytes], data[e.DataBytes:]
		if err := e.check(); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (e *Entry) check() error {
	if e.Type < File || e.Type > Hole || e.Type == Hole && len(e.Data) != 8 {
		return errors.New("it has an entry that only a newer slimrelay knows")
	}
	if max(e.Size, e.Offset, e.Length()) > FileBytesMax || e.Offset+e.Length() > e.Size {
		return fmt.Errorf("a part of %q lies outside the file", e.Path)
	}
	return nil
}

// ParseFilerelay reads the plaintext of a chunk that filerelay sealed. It has no Sum.
func ParseFilerelay(plaintext []byte) (e Entry, err error) {
	var header struct {
		Size, Offset       uint64
		ModifiedNs         int64
		Folder, Executable bool
	}
	e.Path, e.Data, err = cutStructAndText(plaintext, &header)
	if err != nil {
		return e, err
	}
	e.EntryHeader = EntryHeader{Type: File, Mode: 0o644, ModifiedNs: header.ModifiedNs, Size: header.Size, Offset: header.Offset}
	if header.Executable {
		e.Mode = 0o755
	}
	if header.Folder {
		e.Type = Folder
	}
	return e, e.check()
}
