package segment

import (
	"strings"
	"testing"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

func TestSegmentSizeIsChosenFromTheCapacity(t *testing.T) {
	for _, c := range []struct {
		capacity, maxChunk, segmentBytes int64
		segments                         int
	}{
		{0, mib, 40 * mib, 256},
		{64 * mib, mib, 2 * mib, 32},
		{gib, mib, 16 * mib, 64},
		{1000_000_000, mib, 16 * mib, 59},
		{4096 * gib, mib, 256 * mib, 16384},
		{512 * kib, 1, 16 * kib, 32},
		{10 * gib, 128 * mib, 256 * mib, 40},
	} {
		g, segments, problem := Sizes{CapacityBytes: c.capacity, MaxChunkBytes: c.maxChunk}.forNewRing()
		if problem != nil || g.segmentBytes != c.segmentBytes || segments != c.segments {
			t.Errorf("%+v: %d segments of %d, %v", c, segments, g.segmentBytes, problem)
		}
		if g.chunkBytesMax() < c.maxChunk || int64(g.recordsMax) < g.segmentBytes/(4*kib) {
			t.Errorf("%+v: room for %d records of up to %d", c, g.recordsMax, g.chunkBytesMax())
		}
	}
}

func TestSizesThatCannotWorkAreRefusedWithOnesThatCan(t *testing.T) {
	for want, sizes := range map[string]Sizes{
		"capacity: 16MiB is less than 32 segments of 1069056 bytes: use at least 34209792 bytes": {CapacityBytes: 16 * mib, MaxChunkBytes: mib},
		"segment-size: 1MiB has no room for a chunk of 1MiB: use at least 1069056 bytes":         {SegmentBytes: mib, MaxChunkBytes: mib},
		"segment-size: must be a multiple of 4 KiB from 16KiB to 1GiB":                           {SegmentBytes: 1_000_000, MaxChunkBytes: 1},
		"capacity: 2GiB is more than 65536 segments of 16KiB: use at most 1GiB":                  {CapacityBytes: 2 * gib, SegmentBytes: 16 * kib, MaxChunkBytes: 1},
		"smallest-chunk: must be from 64B to 1MiB":                                               {SmallestChunkBytes: 63, MaxChunkBytes: 1},
		"capacity: 1TiB holds more than 1073741824 chunks of 64B: use at most 164GiB":            {CapacityBytes: 1024 * gib, SmallestChunkBytes: 64, MaxChunkBytes: 1},
		"max-chunk: must be from 1 byte to 128MiB":                                               {},
		"capacity: must be from 512KiB to 4TiB":                                                  {CapacityBytes: -1, MaxChunkBytes: 1},
	} {
		if problems := sizes.Validate(); len(problems) != 1 || !strings.HasPrefix(problems[0].Error(), want) {
			t.Errorf("got %v, want %s", problems, want)
		}
	}
}

func TestTheLargestChunkFitsBesideTheDirectoryOfTheSmallest(t *testing.T) {
	for _, smallest := range []int64{64, 65, 256, 4095, 4097, mib} {
		for _, sizes := range []Sizes{{CapacityBytes: 64 * mib, MaxChunkBytes: mib}, {MaxChunkBytes: 128 * mib}, {CapacityBytes: mib, MaxChunkBytes: 1}} {
			sizes.SmallestChunkBytes = smallest
			g, _, problem := sizes.forNewRing()
			if problem != nil || g.chunkBytesMax() < sizes.MaxChunkBytes || int64(g.recordsMax) < g.dataBytes()/recordBytes(int(smallest))-1 {
				t.Errorf("%+v: room for %d records of up to %d, %v", sizes, g.recordsMax, g.chunkBytesMax(), problem)
			}
		}
	}
}
