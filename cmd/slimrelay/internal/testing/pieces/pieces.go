// Package pieces makes what a sender would send, and reads what a receiver has written. Only tests import it.
package pieces

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

// Must fails the test at an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Lines makes the pieces of a run that began at the given second, one for each text.
// Each says that all before it were ACKed, and the last ends the run.
func Lines(name string, second int64, texts ...string) (pieces []format.Piece) {
	header := format.Header{Kind: format.Bytes, StartedNs: second * int64(time.Second)}
	_, _ = rand.Read(header.Run[:]) // documented never to fail
	for _, text := range texts {
		pieces = append(pieces, format.Piece{Header: header, Name: name, Data: []byte(text)})
		header.Number, header.AckedBelow, header.Offset = header.Number+1, header.Number+1, header.Offset+uint64(len(text))
	}
	pieces[len(pieces)-1].End = format.Finished
	return pieces
}

// Entry describes a whole file, link or folder.
func Entry(kind format.Type, name, data string) format.Entry {
	header := format.EntryHeader{Type: kind, Mode: 0o750, Size: uint64(len(data)), Sum: xxhash.Sum64String(data)}
	header.ModifiedNs = int64(header.Sum >> 8 % 1e18)
	return format.Entry{EntryHeader: header, Path: name, Data: []byte(data)}
}

// SliceBytes is the most of a file that Transfer puts in one piece.
const SliceBytes = 700

// Transfer makes the pieces of a transfer that began at the given second: some for each file and link, and then the list.
// A slice of nothing but zeros goes as a hole.
func Transfer(second int64, entries ...format.Entry) []format.Piece {
	var texts []string
	var list []byte
	for _, e := range entries {
		e.FirstPiece = uint64(len(texts))
		sum := e.Sum
		if bytes.IndexByte(e.Data, 0) >= 0 {
			sum = xxhash.Sum64(slices.Concat(slices.DeleteFunc(slices.Collect(slices.Chunk(e.Data, SliceBytes)), func(slice []byte) bool {
				return len(bytes.Trim(slice, "\x00")) == 0
			})...))
		}
		for at := 0; e.Type <= format.Link && (at == 0 || at < len(e.Data)); at += SliceBytes {
			slice := e
			slice.Offset, slice.Data = uint64(at), e.Data[at:min(at+SliceBytes, len(e.Data))]
			if slice.Sum = sum; len(slice.Data) > 0 && len(bytes.Trim(slice.Data, "\x00")) == 0 {
				slice.Type, slice.Data = format.Hole, binary.BigEndian.AppendUint64(nil, uint64(len(slice.Data)))
			}
			texts = append(texts, string(slice.Append(nil)))
		}
		e.EndPiece, e.Data = uint64(len(texts)), nil
		list = e.Append(list)
	}
	pieces := Lines("source", second, append(texts, string(list))...)
	for i := range pieces {
		pieces[i].Kind, pieces[i].Offset = format.Files, 0
	}
	pieces[len(texts)].Kind = format.List
	return pieces
}

// Round is Transfer for a watcher. previous is the second at which its last finished round began, or 0.
func Round(second, previous int64, entries ...format.Entry) []format.Piece {
	pieces := Transfer(second, entries...)
	for i := range pieces {
		pieces[i].Run = format.RunID{'r', byte(second), byte(second >> 8)}
		pieces[i].Sequel = format.Sequel{Flags: format.Round, Counter: 1, PreviousNs: previous * int64(time.Second)}
	}
	return pieces
}

// Epochs makes the pieces of a followed log, with an epoch for each text. Each says that all before it were ACKed.
func Epochs(name string, pieceBytes int, texts ...string) (pieces []format.Piece) {
	sequel := format.Sequel{Counter: 1}
	for i, text := range texts {
		header := format.Header{Kind: format.Log, Run: format.RunID{'e', byte(i), byte(i >> 8)}, StartedNs: int64(i+1) * int64(time.Second)}
		copy(header.Run[3:], name)
		for at := 0; at == 0 || at < len(text); at += pieceBytes {
			header.Offset = uint64(at)
			piece := format.Piece{Header: header, Name: name, Sequel: sequel, Data: []byte(text[at:min(at+pieceBytes, len(text))])}
			piece.AckedBelow, _ = piece.Span()
			pieces = append(pieces, piece)
		}
		sequel.PreviousNs, sequel.PreviousBytes = header.StartedNs, uint64(len(text))
	}
	return pieces
}

// Found is a file, folder or link, with the contents of a file or the target of a link.
type Found struct {
	tree.Info
	Contents string
}

// Is reports whether it is what e describes.
func (f Found) Is(e format.Entry) bool {
	switch hasMode := f.Mode&0o7777 == uint32(e.Mode); {
	case f.ModifiedNs != e.ModifiedNs:
		return false
	case e.Type == format.File:
		return f.IsFile() && hasMode && f.Contents == string(e.Data)
	case e.Type == format.Folder:
		return f.IsFolder() && hasMode
	}
	return !f.IsFile() && !f.IsFolder() && f.Contents == string(e.Data)
}

func (f Found) String() string {
	return fmt.Sprintf("mode %o, time %d, %d bytes %.40q", f.Mode, f.ModifiedNs, f.Size, f.Contents)
}

// Read returns all that is in a folder but its store, by path.
func Read(tb testing.TB, top tree.Folder) map[string]Found {
	tb.Helper()
	names, err := top.List()
	Must(tb, err)
	all := map[string]Found{}
	for _, name := range names {
		if name == store.Name {
			continue
		}
		info, err := top.Stat(name)
		Must(tb, err)
		var contents []byte
		if info.IsFile() {
			contents, err = tree.ReadFile(top, name)
			Must(tb, err)
		} else if info.IsFolder() {
			folder, err := top.Enter(name)
			Must(tb, err)
			for inner, found := range Read(tb, folder) {
				all[path.Join(name, inner)] = found
			}
			Must(tb, folder.Close())
		} else {
			target, err := top.ReadLink(name)
			Must(tb, err)
			contents = []byte(target)
		}
		all[name] = Found{info, string(contents)}
	}
	return all
}

// Compare returns an error unless found is exactly the entries.
func Compare(found map[string]Found, entries ...format.Entry) error {
	for _, e := range entries {
		if got, exists := found[e.Path]; !exists {
			return fmt.Errorf("%q: %w", e.Path, fs.ErrNotExist)
		} else if !got.Is(e) {
			return fmt.Errorf("%q has %v; want mode %o, time %d, %.40q", e.Path, got, e.Mode, e.ModifiedNs, e.Data)
		}
	}
	if len(found) != len(entries) {
		return fmt.Errorf("there are %d entries, want %d: %v", len(found), len(entries), found)
	}
	return nil
}

// A Report gathers what a receiver tells its user.
type Report struct{ strings.Builder }

// Tell adds a line.
func (r *Report) Tell(format string, args ...any) { _, _ = fmt.Fprintf(r, format+"\n", args...) }

// Want fails the test unless the report has each of texts, or is empty if there are none. It then empties the report.
func (r *Report) Want(tb testing.TB, texts ...string) {
	tb.Helper()
	if len(texts) == 0 && r.Len() > 0 {
		tb.Fatalf("reported: %s", r)
	}
	for _, text := range texts {
		if !strings.Contains(r.String(), text) {
			tb.Fatalf("the report lacks %q: %s", text, r)
		}
	}
	r.Reset()
}
