package inbound

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/cespare/xxhash/v2"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/seal"
)

// A stream commits by itself after every 4 MiB that it writes. Where that was the
// batch's last work, a file of the same batch must still get its name.
func TestAFileIsPlacedWhenAStreamHasJustCommitted(t *testing.T) {
	keyFile, folder := filepath.Join(t.TempDir(), "key"), t.TempDir()
	if err := seal.WriteNewKey(keyFile); err != nil {
		t.Fatal(err)
	}
	key, err := seal.ReadKey(keyFile)
	if err != nil {
		t.Fatal(err)
	}
	r := &receiver{
		Options:   Options{Hubs: client.Options{Log: slog.New(slog.DiscardHandler)}, Key: key, Folder: folder, Meter: &progress.Meter{}},
		delivered: map[string]bool{},
	}
	if err := r.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.streams.Hubs = []string{"hub-a"}

	var batch []client.Chunk
	add := func(piece format.Piece) {
		id, payload := key.Seal(nil, piece.Append(nil))
		batch = append(batch, client.Chunk{Hub: "hub-a", ID: id, Payload: payload})
	}
	text := []byte("a small file")
	entry := format.Entry{Path: "file", Data: text,
		EntryHeader: format.EntryHeader{Type: format.File, Mode: 0o644, Size: uint64(len(text)), Sum: xxhash.Sum64(text)}}
	add(format.Piece{Header: format.Header{Kind: format.Files, Run: format.RunID{1}}, Name: "source", Data: entry.Append(nil)})
	const pieces, pieceBytes = 128, 32 << 10
	for number := range uint64(pieces) {
		header := format.Header{Kind: format.Bytes, Run: format.RunID{2}, Number: number, Offset: number * pieceBytes}
		add(format.Piece{Header: header, Name: "log", Data: make([]byte, pieceBytes)})
	}
	batch[1], batch[pieces] = batch[pieces], batch[1] // so that the stream is written from the spool
	if err := r.handle(t.Context(), batch); err != nil {
		t.Fatal(err)
	}

	if log, err := os.ReadFile(filepath.Join(folder, "log")); len(log) != pieces*pieceBytes {
		t.Errorf("the stream has %d bytes: %v", len(log), err)
	}
	if got, err := os.ReadFile(filepath.Join(folder, "file")); !bytes.Equal(got, text) {
		t.Errorf("the file has %q: %v", got, err)
	}
}
