// One flipped bit, anywhere in a cleanly stopped ring, costs at most one chunk, and that is reported.

package fuzz

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs/cell"
)

var everyByte = flag.Bool("every-byte", false, "flip a bit in every byte of every file, blank padding and payloads included, and give up every block")

// sampleStride thins out the ordinary run. It is prime, so every field of every kind of thing is hit.
const sampleStride = 13

// offsetsToFlip is every byte of the record headers and of each 64-byte stretch elsewhere that is
// not blank, and a sample of payloads and padding.
func offsetsToFlip(name string, contents []byte, pending []int) (offsets []int) {
	_, isSegment := cell.SegmentNumber(name)
	for at := 0; at < len(contents); at += 8 {
		rest, wanted := contents[at:], 0
		switch {
		case *everyByte:
			wanted = 8
		case isSegment && at >= simhub.DataOffset:
			if len(rest) >= 64 && slices.ContainsFunc(pending, func(n int) bool { return simhub.ID(n) == hub.ID(rest) }) {
				wanted = 64
			}
		case slices.ContainsFunc(contents[at&^63:][:64], func(b byte) bool { return b != 0 }):
			wanted = 8
		}
		if wanted == 0 && at%(8*61) == 0 {
			wanted = 1
		}
		for i := range wanted {
			offsets = append(offsets, at+i)
		}
	}
	return offsets
}

func TestOneFlippedBitCostsAtMostOneChunk(t *testing.T) {
	s := newSample(t)
	names, _ := s.disk.List()
	flips, losses := 0, 0
	for _, name := range names {
		contents := s.disk.Contents(name)
		for i, offset := range offsetsToFlip(name, contents, s.pending) {
			if !*everyByte && i%sampleStride != 0 {
				continue
			}
			contents[offset] ^= 1 << (offset % 8)
			losses += s.checkFlipped(t, name, contents, fmt.Sprintf("a bit of byte %d of %s", offset, name))
			contents[offset] ^= 1 << (offset % 8)
			flips++
		}
	}
	t.Logf("%d flips cost %d chunks", flips, losses)
	if losses == 0 {
		t.Error("no flip hit a pending chunk")
	}
}

func (s sample) checkFlipped(t *testing.T, name string, contents []byte, where string) (lost int) {
	r := simhub.OnDisk(t, s.disk.Clone())
	r.Disk.Replace(name, contents)
	var named []int
	for _, fault := range r.Verify().Faults {
		if fault.Loss.Count > 0 && fault.ID != nil {
			named = append(named, simhub.Number(*fault.ID))
		} else if fault.Loss.Count > 0 {
			named = append(named, -1)
		}
	}
	held := r.Open().Held()
	missing := without(s.pending, held)
	if len(missing) > 1 || len(without(held, s.pending)) > 0 {
		t.Fatalf("%s: lost %v and brought back %v", where, missing, without(held, s.pending))
	}
	if len(named) != len(missing) || (len(named) == 1 && named[0] != missing[0] && named[0] != -1) {
		t.Fatalf("%s: lost %v, and verify names %v", where, missing, named)
	}
	if status, log := r.Status(), r.Losses(); int(status.Corrupt) != len(missing) || len(log) != 1+len(missing) {
		t.Fatalf("%s: lost %v, with %d counted and these losses: %+v", where, missing, status.Corrupt, log)
	}
	if len(missing) > 0 && r.Send(700, missing...)[0].Duplicate {
		t.Fatalf("%s: the lost chunk was not stored when sent again", where)
	}
	r.Stop()
	r.Disk, r.Options.Machine = nil, nil // the rig lives until the test ends
	return len(missing)
}
