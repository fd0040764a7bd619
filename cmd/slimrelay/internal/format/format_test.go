package format

import (
	"crypto/rand"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"slimhub/cmd/slimrelay/internal/seal"
)

// The bytes are written out from the manual's tables, so that a change to a struct cannot pass unseen.
func TestTheBytesAreAsTheManualDrawsThem(t *testing.T) {
	piece := Piece{Header{Samples, Stopped, RunID{0xaa, 15: 0xbb}, -2, 5, 4, 6, 1, 3}, "n", Sequel{MoreLost, 7, 0, 8, 9}, []byte("data")}
	entry := Entry{EntryHeader{Link, 0o755, 7, 9, 8, 10, 11, 12, 1}, "p", []byte("d")}
	sample := Sample{[]byte("k"), []byte("pay"), []byte("at"), true}
	for _, c := range []struct {
		value   any
		encoded []byte
		want    string
		parse   func([]byte) (any, error)
		// shortest is the shortest prefix that may parse.
		shortest int
	}{
		{piece, piece.Append(nil), "84 02 aa0000000000000000000000000000bb fffffffffffffffe 0000000000000005 0000000000000004 0000000000000006 0001 0003 0001 6e" +
			" 04 00000007 0000000000000000 0000000000000008 0000000000000009 64617461",
			func(p []byte) (any, error) { return ParsePiece(p, new(Unpacked)) }, len(piece.Append(nil)) - len(piece.Data)},
		{[]Entry{entry}, entry.Append(nil), "02 01ed 0000000000000007 0000000000000009 0000000000000008 000000000000000a 000000000000000b 000000000000000c 00000001 0001 70 64",
			func(p []byte) (any, error) { return ParseEntries(p) }, entry.EncodedBytes()},
		{sample, sample.Append(nil), "01 00000001 00000002 00000003 6b 6174 706179",
			func(p []byte) (any, error) { return ParseSample(p) }, sample.EncodedBytes()},
	} {
		if got := hex.EncodeToString(c.encoded); got != strings.ReplaceAll(c.want, " ", "") {
			t.Errorf("%T is %s, want %s", c.value, got, c.want)
		}
		if got, err := c.parse(c.encoded); err != nil || !reflect.DeepEqual(got, c.value) {
			t.Errorf("read %+v, %v; want %+v", got, err, c.value)
		}
		for size := 1; size < c.shortest; size++ {
			if _, err := c.parse(c.encoded[:size]); err == nil {
				t.Errorf("%T was read from its first %d bytes", c.value, size)
			}
		}
	}
}

func TestAPieceOutOfBoundsIsRefused(t *testing.T) {
	for i, c := range []struct {
		change func(*Piece)
		want   string
	}{
		{func(p *Piece) { p.Kind = Log + 1 }, "newer slimrelay"},
		{func(p *Piece) { p.End = Stopped + 1 }, "newer slimrelay"},
		{func(p *Piece) { p.Number = numberMax + 1 }, "out of range"},
		{func(p *Piece) { p.Offset = numberMax + 1 }, "out of range"},
		{func(p *Piece) { p.AckedBelow = 1 }, "out of range"},
		{func(p *Piece) { p.Fragment, p.Fragments = 2, 2 }, "out of range"},
		{func(p *Piece) { p.Fragments = fragmentsMax + 1 }, "out of range"},
		{func(p *Piece) { p.Flags = flagsEnd }, "newer slimrelay"},
		{func(p *Piece) { p.PreviousNs = 1 }, "out of range"},
		{func(p *Piece) { p.PreviousBytes = numberMax + 1 }, "out of range"},
		{func(p *Piece) { p.Kind, p.End = Log, Finished }, "out of range"},
		{func(p *Piece) {
			p.Data = append(p.Data, make([]byte, seal.OverheadMax-seal.Overhead+1)...)
			_, _ = rand.Read(p.Data)
		}, "too long"},
		{func(p *Piece) { p.Name = "a/b" }, "cannot name a stream"},
		{func(p *Piece) { p.Name = ".." }, "cannot name a stream"},
		{func(p *Piece) { p.Name = "a\n" }, "cannot name a stream"},
		{func(p *Piece) { p.Name = "" }, "cannot name a stream"},
	} {
		piece := Piece{Header{Kind: Bytes}, "log", Sequel{}, make([]byte, DataBytesMax("log"))}
		if _, err := ParsePiece(piece.Append(nil), new(Unpacked)); err != nil {
			t.Fatalf("the largest piece: %v", err)
		}
		c.change(&piece)
		if _, err := ParsePiece(piece.Append(nil), new(Unpacked)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: %v, want %q", i, err, c.want)
		}
	}
}

func TestAnEntryOutOfBoundsIsRefused(t *testing.T) {
	for _, header := range []EntryHeader{{Type: Hole + 1, Size: 1}, {Type: Hole, Size: 1}, {Type: File}, {Type: File, Size: 1, Offset: 1}, {Type: File, Size: 1, Offset: 1<<64 - 1}} {
		if _, err := ParseEntries((&Entry{header, "p", []byte("d")}).Append(nil)); err == nil {
			t.Errorf("%+v was read", header)
		}
	}
}
