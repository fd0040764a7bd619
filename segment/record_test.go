package segment

import "testing"

func TestARecordIsSoundOnlyInItsOwnRingGenerationAndPlace(t *testing.T) {
	const salt, generation, offset = 7, 3, 8192
	g, own := newGeometry(mib, defaultSmallestChunkBytes), seedOf(salt, generation)
	h := recordHeader{id: ID{1}, Stamp: Stamp{Seq: 9, ArrivalNs: 8, RunningMs: 7}, length: 100, ordinal: 2, payloadSum: 5}
	var raw [recordHeaderBytes]byte
	h.encode(&raw, own, offset)
	if got, ok := g.parseRecordHeader(raw[:], own, offset); !ok || got != h {
		t.Fatalf("got %+v, %v", got, ok)
	}
	entry := make([]byte, entryBytes)
	dirEntry{id: h.id, seq: h.Seq, offset: offset, length: h.length}.encode(entry, own, h.ordinal)
	for what, other := range map[string]struct {
		seed  seed
		shift int
	}{"ring": {seedOf(salt+1, generation), 0}, "generation": {seedOf(salt, generation+1), 0}, "place": {own, 8}} {
		_, recordOK := g.parseRecordHeader(raw[:], other.seed, offset+int64(other.shift))
		if _, entryOK := g.parseEntry(entry, other.seed, h.ordinal+other.shift); recordOK || entryOK {
			t.Errorf("in another %s, the record passes: %v; the entry: %v", what, recordOK, entryOK)
		}
	}
}

func TestBitmapFindsAndCountsClearBits(t *testing.T) {
	const size = 21
	for pattern := 0; pattern < 1<<size; pattern += 4099 {
		b := bitmap{byte(pattern), byte(pattern >> 8), byte(pattern >> 16)}
		for from, unset := size, 0; from >= 0; from-- {
			next := from
			for next < size && pattern>>next&1 == 1 {
				next++
			}
			if from < size && next == from {
				unset++
			}
			if b.nextClear(from, size) != next || b.clearBelow(size)-b.clearBelow(from) != unset {
				t.Fatalf("%021b from %d: next %d, count %d", pattern, from, b.nextClear(from, size), b.clearBelow(from))
			}
		}
	}
}
