// The bytes of a record and of its entry in the directory.
//
//	record   0    16    24        32        40       44        48            56       64
//	         | id | seq | arrival | running | length | ordinal | payload sum | check | payload | pad to 8 |
//
//	entry    0    16    24       28       32
//	         | id | seq | offset | length | check |
//
// Both checks also cover the segment's seed and the place where the bytes belong, so that neither a
// record of an earlier generation nor a payload that looks like a record passes for one.

package segment

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"slimhub/internal/vfs/cell"
)

const (
	recordHeaderBytes = 64
	recordAlignment   = 8
	entryBytes        = 36
	directoryOffset   = cell.BlockBytes
)

var le = binary.LittleEndian

// seed is the secret of one generation of one segment.
type seed uint64

func seedOf(salt, generation uint64) seed {
	var both [16]byte
	le.PutUint64(both[:], salt)
	le.PutUint64(both[8:], generation)
	return seed(xxhash.Sum64(both[:]))
}

func (s seed) sum(place int64, p []byte) uint64 {
	var bound [16 + recordHeaderBytes]byte
	le.PutUint64(bound[:], uint64(s))
	le.PutUint64(bound[8:], uint64(place))
	return xxhash.Sum64(bound[:16+copy(bound[16:], p)])
}

// Stamp is what the ring notes about a chunk when it comes.
type Stamp struct {
	Seq uint64
	// ArrivalNs is Unix time. It decreases with Seq only after a wall clock that was far ahead is set right.
	ArrivalNs int64
	// RunningMs is the ring's running time, from which ages are counted.
	RunningMs int64
}

type recordHeader struct {
	id ID
	Stamp
	length     int
	ordinal    int
	payloadSum uint64
}

// recordBytes is the room that a payload takes in a segment.
func recordBytes(length int) int64 {
	return cell.RoundUp(recordHeaderBytes+int64(length), recordAlignment)
}

func (h *recordHeader) encode(p *[recordHeaderBytes]byte, s seed, offset int64) {
	*(*ID)(p[:]) = h.id
	le.PutUint64(p[16:], h.Seq)
	le.PutUint64(p[24:], uint64(h.ArrivalNs))
	le.PutUint64(p[32:], uint64(h.RunningMs))
	le.PutUint32(p[40:], uint32(h.length))
	le.PutUint32(p[44:], uint32(h.ordinal))
	le.PutUint64(p[48:], h.payloadSum)
	le.PutUint64(p[56:], s.sum(offset, p[:56]))
}

// parseRecordHeader checks the ranges first, which turns away most stale bytes without hashing.
func (g geometry) parseRecordHeader(p []byte, s seed, offset int64) (recordHeader, bool) {
	length, ordinal := int64(le.Uint32(p[40:])), int64(le.Uint32(p[44:]))
	if length == 0 || ordinal >= int64(g.recordsMax) || offset+recordHeaderBytes+length > g.segmentBytes ||
		le.Uint64(p[56:]) != s.sum(offset, p[:56]) {
		return recordHeader{}, false
	}
	return recordHeader{
		id:         ID(p),
		Stamp:      Stamp{Seq: le.Uint64(p[16:]), ArrivalNs: int64(le.Uint64(p[24:])), RunningMs: int64(le.Uint64(p[32:]))},
		length:     int(length),
		ordinal:    int(ordinal),
		payloadSum: le.Uint64(p[48:]),
	}, true
}

// dirEntry locates a record. The entry of a record that was lost is all zeros, and is not sound.
type dirEntry struct {
	id     ID
	seq    uint64
	offset int64
	length int
}

func entryOffset(ordinal int) int64 { return directoryOffset + int64(ordinal)*entryBytes }

// entryAt returns the bytes of the nth entry of a directory or of a part of one.
func entryAt(directory []byte, n int) []byte { return directory[n*entryBytes:][:entryBytes] }

func (e dirEntry) encode(p []byte, s seed, ordinal int) {
	*(*ID)(p) = e.id
	le.PutUint64(p[16:], e.seq)
	le.PutUint32(p[24:], uint32(e.offset))
	le.PutUint32(p[28:], uint32(e.length))
	le.PutUint32(p[32:], uint32(s.sum(int64(ordinal), p[:32])))
}

func (g geometry) parseEntry(p []byte, s seed, ordinal int) (dirEntry, bool) {
	e := dirEntry{id: ID(p), seq: le.Uint64(p[16:]), offset: int64(le.Uint32(p[24:])), length: int(le.Uint32(p[28:]))}
	return e, e.length > 0 && e.offset+recordBytes(e.length) <= g.segmentBytes &&
		le.Uint32(p[32:]) == uint32(s.sum(int64(ordinal), p[:32]))
}
