package format

import (
	"bytes"
	"crypto/rand"
	"reflect"
	"testing"

	"github.com/klauspost/compress/zstd"

	"slimhub/cmd/slimrelay/internal/seal"
)

func TestDataIsPackedOnlyIfThatShrinksIt(t *testing.T) {
	noise := make([]byte, DataBytesMax("log"))
	_, _ = rand.Read(noise)
	plainBytes := ChunkBytesMax - seal.OverheadMax - len(noise)
	for _, c := range []struct {
		data     []byte
		bytesMax int
	}{{noise, len(noise)}, {[]byte("a line\n"), 7}, {[]byte{}, 0}, {bytes.Repeat([]byte("a line\n"), len(noise)/7), 100}} {
		piece := Piece{Header: Header{Kind: Log, StartedNs: 9, Offset: 5}, Name: "log", Sequel: Sequel{MoreLost, 1, 2, 3, 4}, Data: c.data}
		plaintext := piece.Append(nil)
		if got, err := ParsePiece(plaintext, new(Unpacked)); err != nil || !reflect.DeepEqual(got, piece) || len(plaintext) > plainBytes+c.bytesMax {
			t.Errorf("%d bytes became %d, and came back as %d: %v", len(c.data), len(plaintext), len(got.Data), err)
		}
	}
}

func TestWhatUnpacksToMoreThanAPieceIsRefused(t *testing.T) {
	var withNoSize bytes.Buffer
	writer, _ := zstd.NewWriter(&withNoSize, zstd.WithWindowSize(1<<10))
	_, _ = writer.Write(make([]byte, 1<<20))
	_ = writer.Close()
	half := packer().EncodeAll(make([]byte, ChunkBytesMax/2+1), nil)
	for name, frames := range map[string][]byte{
		"one frame": packer().EncodeAll(make([]byte, ChunkBytesMax+1), nil), "a frame that gives no size": withNoSize.Bytes(),
		"two frames": append(half, half...), "no frame": []byte("text"),
	} {
		plaintext := (&Piece{Header: Header{Kind: Bytes}, Name: "log", Sequel: Sequel{Flags: packed}}).Append(nil)
		if piece, err := ParsePiece(append(plaintext, frames...), new(Unpacked)); err == nil {
			t.Errorf("%s unpacked to %d bytes", name, len(piece.Data))
		}
	}
}
