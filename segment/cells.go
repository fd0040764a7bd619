// The bodies of the cells: a segment's header, its checkpoint, and the ring's state.
// fields.go has the order and the encoding of their fields.

package segment

import (
	"errors"

	"slimhub/internal/vfs/cell"
)

// summary describes one generation of a segment, as far as it is synced.
type summary struct {
	// Generation is new each time that a segment is reused. Zero means that it was never used.
	Generation uint64
	// FirstSeq and LastSeq bound the range that the segment stands for. It gives the segment its place
	// in the order, and replaces any older generation that starts within it.
	FirstSeq, LastSeq             uint64
	FirstArrivalNs, LastArrivalNs int64
	LastRunningMs                 int64
	Records                       uint32
	// End is the offset after the last record.
	End uint32
}

// identity is what every segment repeats, so that a ring outlives its ring file.
type identity struct {
	Salt         uint64
	SegmentBytes int64
	// SmallestChunkBytes is stored only from smallestChunkVersion on.
	SmallestChunkBytes int64
}

// The format versions that added a field.
const (
	shownIDVersion       = 2
	smallestChunkVersion = 3
)

// version is the oldest format that can express the identity.
func (i identity) version() uint32 {
	if i.SmallestChunkBytes == defaultSmallestChunkBytes {
		return 1
	}
	return smallestChunkVersion
}

func (i identity) geometry() geometry { return newGeometry(i.SegmentBytes, i.SmallestChunkBytes) }

type header struct {
	identity
	Number uint32
	// Sealed means that the directory was written. Until then the summary is as of the opening.
	Sealed bool
	summary
}

// A checkpoint says how far a segment is synced. On the disk, the bitmap of settled records follows it.
type checkpoint struct {
	Number uint32
	summary
}

type state struct {
	identity
	Segments uint32
	// Starts counts the openings. It is the upper half of each generation, so none is used twice.
	Starts uint32
	// SeqCeiling is above every seq that may have been given out.
	SeqCeiling uint64
	// Last is the newest chunk's seq, the latest arrival time ever given, and the running clock.
	Last Stamp
	// Clean means that the ring was closed in order.
	Clean bool
}

// encodeState appends the id that the ring shows, if that is not the one in its cells.
func encodeState(s state, cellID, shownID ID) (body []byte, version uint32) {
	body, version = encodeFields(s.fields(s.version())), s.version()
	if shownID == cellID {
		return body, version
	}
	return append(body, shownID[:]...), max(version, shownIDVersion)
}

func parseState(envelope cell.Cell) (s state, shownID ID, ok bool) {
	s.SmallestChunkBytes = defaultSmallestChunkBytes
	n, whole := decodeFields(envelope.Body, s.fields(envelope.Version))
	shownID = envelope.RingID
	if len(envelope.Body) == n+len(shownID) {
		shownID = ID(envelope.Body[n:])
	}
	return s, shownID, whole && s.valid() && s.Segments <= segmentsMax
}

func (i identity) valid() bool {
	return i.SegmentBytes >= segmentBytesMin && i.SegmentBytes <= segmentBytesMax && i.SegmentBytes%cell.BlockBytes == 0 &&
		i.SmallestChunkBytes >= smallestChunkBytesMin && i.SmallestChunkBytes <= smallestChunkBytesMax
}

func (g geometry) holds(s summary) bool {
	return s.Generation == 0 || (int64(s.Records) <= int64(g.recordsMax) && int64(s.End) >= g.dataOffset && int64(s.End) <= g.segmentBytes)
}

// headerBytes is two sectors with the same cell in each.
const headerBytes = 2 * cell.SectorBytes

func (h header) encode(ringID ID) []byte {
	raw := make([]byte, headerBytes)
	envelope := cell.Cell{Kind: cell.SegmentHeader, Version: h.version(), RingID: ringID, Serial: h.Generation, Body: encodeFields(h.fields(h.version()))}.Append(nil)
	copy(raw, envelope)
	copy(raw[cell.SectorBytes:], envelope)
	return raw
}

// foundHeader is the newer of a segment's sound header copies.
type foundHeader struct {
	header
	ringID ID
	// copies counts the sound copies, and agree says that there are two and they are the same.
	copies int
	agree  bool
}

func parseHeader(raw []byte, number int) (best foundHeader, err error) {
	for offset := 0; offset < headerBytes; offset += cell.SectorBytes {
		envelope, err := cell.Parse(raw[offset:][:cell.SectorBytes], cell.SegmentHeader)
		if errors.Is(err, cell.ErrDamaged) {
			continue
		} else if err != nil {
			return best, err
		}
		h := header{identity: identity{SmallestChunkBytes: defaultSmallestChunkBytes}}
		_, whole := decodeFields(envelope.Body, h.fields(envelope.Version))
		if !whole || int(h.Number) != number || !h.valid() || !h.geometry().holds(h.summary) {
			continue
		}
		best.agree = best.copies == 1 && h == best.header
		if best.copies == 0 || h.Generation > best.Generation {
			best.header, best.ringID = h, envelope.RingID
		}
		best.copies++
	}
	return best, nil
}

func statePair() cell.Pair {
	return cell.Pair{Kind: cell.RingState, CellBytes: cell.BlockBytes}
}

// checkpointPair puts each cell in blocks of its own, so that one bad block takes only one of a pair.
func (g geometry) checkpointPair(number int) cell.Pair {
	cellBytes := cell.RoundUp(cell.CellOverheadBytes+checkpointBytes+bitmapBytes(g.recordsMax), cell.BlockBytes)
	return cell.Pair{Kind: cell.SegmentCheckpoint, Offset: 2*cell.BlockBytes + int64(number)*2*int64(cellBytes), CellBytes: cellBytes}
}

func (g geometry) ringFileBytes(segments int) int64 { return g.checkpointPair(segments).Offset }

func (g geometry) parseCheckpoint(body []byte, number int) (summary, bitmap, bool) {
	var m checkpoint
	n, whole := decodeFields(body, m.fields())
	if !whole || int(m.Number) != number || !g.holds(m.summary) || len(body)-n != bitmapBytes(int(m.Records)) {
		return summary{}, nil, false
	}
	return m.summary, body[n:], true
}
