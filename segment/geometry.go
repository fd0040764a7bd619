// The sizes of a ring: which are allowed, which are chosen, and what follows from them.

package segment

import (
	"cmp"
	"fmt"

	"github.com/docker/go-units"

	"slimhub/internal/vfs/cell"
)

const (
	defaultCapacityBytes = 10 << 30
	capacityBytesMax     = 4 << 40
	segmentsMin          = 32
	segmentsMax          = 1 << 16
	segmentBytesMin      = 16 << 10
	segmentBytesMax      = 1 << 30
	// chosenSegmentBytes is the largest size that is chosen unasked, since a restart scans one segment.
	chosenSegmentBytes = 256 << 20
	// The smallest chunk bounds the records of a segment, and so the memory of the index.
	defaultSmallestChunkBytes = 4096
	smallestChunkBytesMin     = 64
	smallestChunkBytesMax     = 1 << 20
	// ringRecordsMax is as many records as the index can tell apart.
	ringRecordsMax = capacityBytesMax / defaultSmallestChunkBytes
)

// Sizes are what the operator asked for. Zero means no preference, for all but MaxChunkBytes.
type Sizes struct {
	CapacityBytes, SegmentBytes, MaxChunkBytes int64
	// SmallestChunkBytes is the size of chunk with which the ring is full by count and by bytes at once.
	SmallestChunkBytes int64
}

// OptionError is a setting that cannot work, alone or with the ring that is there.
type OptionError struct {
	// Option is the name of the flag, such as "capacity".
	Option  string
	Problem string
}

func (e *OptionError) Error() string { return e.Option + ": " + e.Problem }

func refuse(option, format string, args ...any) *OptionError {
	return &OptionError{Option: option, Problem: fmt.Sprintf(format, args...)}
}

// sizeText writes a size so that it can be typed back: rounded only where that is exact.
func sizeText(n int64) string {
	text := units.BytesSize(float64(n))
	if back, err := units.RAMInBytes(text); err == nil && back == n {
		return text
	}
	return fmt.Sprintf("%d bytes", n)
}

// Validate returns what is wrong with the sizes whatever ring they meet.
func (s Sizes) Validate() (problems []*OptionError) {
	if s.MaxChunkBytes < 1 || s.MaxChunkBytes > chosenSegmentBytes/2 {
		problems = append(problems, refuse("max-chunk", "must be from 1 byte to %s", sizeText(chosenSegmentBytes/2)))
	}
	if s.CapacityBytes < 0 || s.CapacityBytes > capacityBytesMax {
		problems = append(problems, refuse("capacity", "must be from %s to %s", sizeText(segmentsMin*segmentBytesMin), sizeText(capacityBytesMax)))
	}
	if s.SegmentBytes != 0 && (s.SegmentBytes < segmentBytesMin || s.SegmentBytes > segmentBytesMax || s.SegmentBytes%cell.BlockBytes != 0) {
		problems = append(problems, refuse("segment-size", "must be a multiple of 4 KiB from %s to %s", sizeText(segmentBytesMin), sizeText(segmentBytesMax)))
	}
	if s.SmallestChunkBytes != 0 && (s.SmallestChunkBytes < smallestChunkBytesMin || s.SmallestChunkBytes > smallestChunkBytesMax) {
		problems = append(problems, refuse("smallest-chunk", "must be from %s to %s", sizeText(smallestChunkBytesMin), sizeText(smallestChunkBytesMax)))
	}
	if problems != nil || (s.CapacityBytes == 0 && s.SegmentBytes == 0) {
		return problems
	}
	if s.CapacityBytes == 0 { // the ring that is there may be of any size
		s.CapacityBytes = segmentsMin * s.SegmentBytes
	}
	if _, _, problem := s.forNewRing(); problem != nil {
		return []*OptionError{problem}
	}
	return nil
}

// Plan says what a new ring of these sizes would have, and how much memory that takes apart from the index.
func (s Sizes) Plan() (segments, recordsPerSegment int, memoryBytes int64, problem *OptionError) {
	g, segments, problem := s.forNewRing()
	return segments, g.recordsMax, int64(g.recordsMax*entryBytes + segments*bitmapBytes(g.recordsMax)), problem
}

func (s Sizes) forNewRing() (g geometry, segments int, problem *OptionError) {
	if s.CapacityBytes == 0 {
		s.CapacityBytes = defaultCapacityBytes
	}
	smallest := cmp.Or(s.SmallestChunkBytes, defaultSmallestChunkBytes)
	least := leastSegmentBytes(s.MaxChunkBytes, smallest)
	if s.SegmentBytes == 0 {
		// Many segments make the levels fine-grained; large ones waste little at their ends.
		chosen := min(s.CapacityBytes/segmentsMin, max(s.CapacityBytes/256, 16*s.MaxChunkBytes), chosenSegmentBytes)
		s.SegmentBytes = max(chosen-chosen%cell.BlockBytes, least)
	}
	if s.SegmentBytes < least {
		return g, 0, refuse("segment-size", "%s has no room for a chunk of %s: use at least %s, or a smaller --max-chunk",
			sizeText(s.SegmentBytes), sizeText(s.MaxChunkBytes), sizeText(least))
	}
	g = newGeometry(s.SegmentBytes, smallest)
	segments, problem = g.segmentsIn(s.CapacityBytes)
	return g, segments, problem
}

// forRing returns how many segments a ring that has some already should have.
func (s Sizes) forRing(g geometry, has int) (int, *OptionError) {
	const wayOut = "drain this ring (--drain) and start a new one in an empty folder"
	if s.SegmentBytes != 0 && s.SegmentBytes != g.segmentBytes {
		return 0, refuse("segment-size", "the ring has segments of %s, which cannot change: leave the setting out, or %s", sizeText(g.segmentBytes), wayOut)
	}
	if s.SmallestChunkBytes != 0 && s.SmallestChunkBytes != g.smallestChunkBytes {
		return 0, refuse("smallest-chunk", "the ring was made for %s, which cannot change: leave the setting out, or %s", sizeText(g.smallestChunkBytes), wayOut)
	}
	if s.MaxChunkBytes > g.chunkBytesMax() {
		return 0, refuse("max-chunk", "the ring's segments hold chunks of up to %s: set no more than that, or %s", sizeText(g.chunkBytesMax()), wayOut)
	}
	if s.CapacityBytes == 0 {
		return has, nil
	}
	if s.CapacityBytes/g.segmentBytes < int64(has) {
		return 0, refuse("capacity", "the ring has %s and cannot shrink: leave the setting out, or %s", sizeText(int64(has)*g.segmentBytes), wayOut)
	}
	return g.segmentsIn(s.CapacityBytes)
}

func leastSegmentBytes(chunkBytes, smallestChunkBytes int64) int64 {
	size := max(cell.RoundUp(chunkBytes, cell.BlockBytes), segmentBytesMin)
	for newGeometry(size, smallestChunkBytes).chunkBytesMax() < chunkBytes {
		size += cell.BlockBytes
	}
	return size
}

// geometry is the layout of every segment of a ring. It follows from the first two sizes.
type geometry struct {
	segmentBytes       int64
	smallestChunkBytes int64
	recordsMax         int
	dataOffset         int64
}

func newGeometry(segmentBytes, smallestChunkBytes int64) geometry {
	// Each record is counted with its header and its entry, so the directory never crowds out the payloads.
	bytesPerRecord := recordBytes(int(smallestChunkBytes)) + entryBytes
	if smallestChunkBytes == defaultSmallestChunkBytes {
		bytesPerRecord = smallestChunkBytes // as format version 1 has it
	}
	records := max(int(segmentBytes/bytesPerRecord), 16)
	return geometry{
		smallestChunkBytes: smallestChunkBytes,
		segmentBytes:       segmentBytes,
		recordsMax:         records,
		dataOffset:         cell.RoundUp(entryOffset(records), cell.BlockBytes),
	}
}

func (g geometry) segmentsIn(capacityBytes int64) (int, *OptionError) {
	switch segments := capacityBytes / g.segmentBytes; {
	case segments < segmentsMin:
		return 0, refuse("capacity", "%s is less than %d segments of %s: use at least %s, or a smaller --max-chunk or --segment-size",
			sizeText(capacityBytes), segmentsMin, sizeText(g.segmentBytes), sizeText(segmentsMin*g.segmentBytes))
	case segments > segmentsMax:
		return 0, refuse("capacity", "%s is more than %d segments of %s: use at most %s, or a new ring with a larger --segment-size",
			sizeText(capacityBytes), segmentsMax, sizeText(g.segmentBytes), sizeText(segmentsMax*g.segmentBytes))
	case segments*int64(g.recordsMax) > ringRecordsMax:
		return 0, refuse("capacity", "%s holds more than %d chunks of %s: use at most %s, or a new ring with a larger --smallest-chunk",
			sizeText(capacityBytes), ringRecordsMax, sizeText(g.smallestChunkBytes), sizeText(ringRecordsMax/int64(g.recordsMax)*g.segmentBytes))
	default:
		return int(segments), nil
	}
}

func (g geometry) dataBytes() int64     { return g.segmentBytes - g.dataOffset }
func (g geometry) chunkBytesMax() int64 { return g.dataBytes() - recordHeaderBytes }

// bufferBytes is the size of the buffers through which a segment is scanned.
func (g geometry) bufferBytes() int { return int(min(256<<10, g.dataBytes())) }

// writeBufferBytes is the most that is written in one call.
func (g geometry) writeBufferBytes() int { return int(min(512<<10, g.dataBytes())) }

// bulkBytes is how much must be written in one go for that to pass the page cache by.
func (g geometry) bulkBytes() int64 { return min(128<<10, g.dataBytes()*2/3) }
