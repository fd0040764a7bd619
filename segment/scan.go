// Reading a segment record by record, trusting no directory. It changes nothing: recovery,
// salvage and the checker all act on what it finds.

package segment

import (
	"cmp"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"

	"slimhub/internal/vfs"
)

// findings is a segment as its records describe it.
type findings struct {
	// summary reaches to the last sound record, or to the synced point if that is later.
	summary
	// pendingBytes counts the sound records that are not settled.
	pendingBytes int64
	// lost holds the pending records from before the synced point that are not sound.
	lost []damagedRecord
	// torn holds the ordinals past the synced point that are not sound but precede one that is.
	torn []int
	// tornEnd is the offset after the last record header, sound payload or not.
	tornEnd int64
	// wrongEntries counts the sound, pending records that the given directory did not describe.
	wrongEntries int
}

// damagedRecord is what is known of a pending record that is not sound.
type damagedRecord struct {
	ordinal int
	// offset is where the record, or the damaged stretch that holds it, starts.
	offset int64
	id     ID
	// idKnown says that the record's header or its entry was sound.
	idKnown bool
	Loss
}

func (d damagedRecord) fault(file string) Fault {
	fault := Fault{File: file, Offset: d.offset, Problem: fmt.Sprintf("record %d is damaged", d.ordinal), Loss: d.Loss}
	if d.idKnown {
		fault.ID = &d.id
	}
	return fault
}

func (f findings) loss() (all Loss) {
	for _, c := range f.lost {
		all.Extend(c.Loss)
	}
	return all
}

// scan examines a segment that is known to be synced as far as synced says. With toEnd it looks
// past that point too. directory may hold what is left of the old entries, and is made right.
// A scan that cannot read all that it must has no findings.
func (g geometry) scan(file io.ReaderAt, s seed, synced summary, settled bitmap, toEnd bool, directory []byte) (findings, error) {
	sc := scanner{
		geometry: g, file: file, seed: s, synced: synced, settled: settled, directory: directory,
		findings: findings{summary: synced},
		buffer:   make([]byte, 0, g.bufferBytes()),
		before:   Stamp{Seq: synced.FirstSeq - 1, ArrivalNs: synced.FirstArrivalNs},
		soundEnd: g.dataOffset,
		headers:  map[int]recordHeader{},
	}
	limit := int64(synced.End)
	if toEnd {
		limit = g.segmentBytes
	}
	for offset := g.dataOffset; offset+recordHeaderBytes < limit; {
		offset += sc.tryRecord(offset)
		if sc.err != nil {
			return findings{}, sc.err
		}
	}
	sc.passOver(int(synced.Records), Stamp{Seq: synced.LastSeq + 1, ArrivalNs: synced.LastArrivalNs})
	return sc.findings, nil
}

type scanner struct {
	geometry
	findings
	file      io.ReaderAt
	seed      seed
	synced    summary
	settled   bitmap
	directory []byte

	// buffer holds the file's bytes from bufferStart on.
	buffer      []byte
	bufferStart int64
	// err is the first failed read. It ends the scan.
	err error

	// before is the last sound record's stamp, soundEnd its end, and next the ordinal after it.
	before   Stamp
	soundEnd int64
	next     int
	// headers holds the sound headers of damaged payloads since then, by ordinal.
	headers map[int]recordHeader
}

// bytesAt returns the buffered bytes from offset on: at least a header's worth.
func (sc *scanner) bytesAt(offset int64) []byte {
	if offset < sc.bufferStart || offset+recordHeaderBytes > sc.bufferStart+int64(len(sc.buffer)) {
		sc.buffer, sc.bufferStart = sc.buffer[:cap(sc.buffer)], offset
		sc.err = cmp.Or(sc.err, vfs.ReadPadded(sc.file, sc.buffer, offset))
	}
	return sc.buffer[offset-sc.bufferStart:]
}

// tryRecord returns how far to move on.
func (sc *scanner) tryRecord(offset int64) int64 {
	h, ok := sc.parseRecordHeader(sc.bytesAt(offset), sc.seed, offset)
	if !ok {
		return recordAlignment
	}
	sc.tornEnd = offset + recordHeaderBytes
	// Seqs jump at each start, so what an earlier crash left cannot follow newer records.
	if h.ordinal < sc.next || h.Seq <= sc.before.Seq {
		return recordHeaderBytes
	}
	if sc.payloadSum(offset+recordHeaderBytes, h.length) != h.payloadSum {
		sc.headers[h.ordinal] = h
		return recordHeaderBytes
	}
	sc.passOver(h.ordinal, h.Stamp)
	sc.keep(h, offset)
	return recordBytes(h.length)
}

func (sc *scanner) payloadSum(offset int64, length int) uint64 {
	var digest xxhash.Digest
	digest.Reset()
	for length > 0 {
		part := sc.bytesAt(offset)
		n, _ := digest.Write(part[:min(len(part), length)]) // it cannot fail
		offset, length = offset+int64(n), length-n
	}
	return digest.Sum64()
}

func (sc *scanner) keep(h recordHeader, offset int64) {
	raw := entryAt(sc.directory, h.ordinal)
	was := [entryBytes]byte(raw)
	dirEntry{id: h.id, seq: h.Seq, offset: offset, length: h.length}.encode(raw, sc.seed, h.ordinal)
	if !sc.settled.has(h.ordinal) {
		sc.pendingBytes += int64(h.length)
		if was != [entryBytes]byte(raw) {
			sc.wrongEntries++
		}
	}
	if h.ordinal >= int(sc.synced.Records) {
		sc.note(h, offset)
	}
	sc.before, sc.soundEnd, sc.next = h.Stamp, offset+recordBytes(h.length), h.ordinal+1
}

// passOver accounts for the missing ordinals below until, which lie before the given stamp.
func (sc *scanner) passOver(until int, after Stamp) {
	for ; sc.next < until; sc.next++ {
		raw := entryAt(sc.directory, sc.next)
		switch {
		case sc.next >= int(sc.synced.Records):
			sc.torn = append(sc.torn, sc.next)
		case !sc.settled.has(sc.next):
			sc.lost = append(sc.lost, sc.describe(sc.next, raw, after))
		}
		clear(raw)
	}
	if len(sc.headers) > 0 {
		clear(sc.headers)
	}
}

// describe says as much about a damaged record as its header, its entry or its neighbours tell.
func (sc *scanner) describe(ordinal int, rawEntry []byte, after Stamp) damagedRecord {
	c := damagedRecord{ordinal: ordinal, offset: sc.soundEnd, Loss: Loss{
		Count: 1, FirstSeq: sc.before.Seq + 1, LastSeq: after.Seq - 1, FirstArrivalNs: sc.before.ArrivalNs, LastArrivalNs: after.ArrivalNs,
	}}
	if e, ok := sc.parseEntry(rawEntry, sc.seed, ordinal); ok {
		c.id, c.idKnown, c.offset, c.FirstSeq, c.LastSeq = e.id, true, e.offset, e.seq, e.seq
	}
	if h, ok := sc.headers[ordinal]; ok {
		c.id, c.idKnown, c.Loss = h.id, true, LossOf(h.Stamp)
	}
	return c
}
