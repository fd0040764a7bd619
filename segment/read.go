// Reading a record. Reporting damage is this file's job; repairing it is Salvage's.

package segment

import (
	"errors"
	"fmt"
	"io/fs"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// ErrGone means that a chunk was settled or moved since it was found. Look again.
var ErrGone = errors.New("the chunk is no longer there")

// Damage is the error for a pending record that was read and is not sound, or whose file is missing.
// Pass it to [Ring.Salvage]. A read that failed is never a Damage.
type Damage struct {
	recordRef
	path string
}

func (d *Damage) Error() string { return fmt.Sprintf("%s: record %d is damaged", d.path, d.ordinal) }

func (rd *Reader) openFile(at recordRef) (err error) {
	wanted := recordRef{segment: at.segment, generation: at.generation}
	if rd.file != nil && rd.fileFor == wanted {
		return nil
	}
	rd.Close()
	rd.file, err = vfs.OpenToRead(rd.ring.disk, cell.SegmentFile(at.segment.number))
	rd.fileFor = wanted
	if errors.Is(err, fs.ErrNotExist) {
		return rd.ring.damagedOrGone(at)
	}
	return err
}

// damagedOrGone tells damage from a record that was overwritten in good order.
func (r *Ring) damagedOrGone(at recordRef) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !at.pending() {
		return ErrGone
	}
	return &Damage{recordRef: at, path: r.path(at.segment)}
}

// Stamp reads a chunk's stamp and not its payload.
func (rd *Reader) Stamp(e Entry) (Stamp, error) { return rd.Read(e, nil) }

// Read copies a chunk's payload into payload, which is e.Size long. It checks the copy, so nothing
// can change the bytes between the check and their use.
func (rd *Reader) Read(e Entry, payload []byte) (Stamp, error) {
	if err := rd.openFile(e.recordRef); err != nil {
		return Stamp{}, err
	}
	stamp, sound, err := rd.readRecord(e, payload, func(p []byte, offset int64) error {
		// An uncached write takes pages away from under a map. The fault that follows would wait for the
		// disk, and hold up the whole process meanwhile.
		if !e.inOpenSegment && rd.file.ReadMapped(p, offset) {
			return nil
		}
		return vfs.ReadPadded(rd.file, p, offset)
	})
	if sound || err != nil {
		return stamp, err
	}
	stamp, sound, err = rd.readRecord(e, payload, func(p []byte, offset int64) error {
		return vfs.ReadPadded(vfs.PastCache(rd.file), p, offset)
	})
	if sound || err != nil {
		return stamp, err
	}
	return stamp, rd.ring.damagedOrGone(e.recordRef)
}

// readRecord reads the header, and the payload too unless that is nil.
func (rd *Reader) readRecord(e Entry, payload []byte, read func(p []byte, offset int64) error) (_ Stamp, sound bool, _ error) {
	if err := read(rd.header[:], e.offset); err != nil {
		return Stamp{}, false, err
	}
	h, sound := rd.ring.parseRecordHeader(rd.header[:], rd.ring.seedOf(e.generation), e.offset)
	sound = sound && h.id == e.ID && h.Seq == e.Seq && h.length == e.Size
	if !sound || payload == nil {
		return h.Stamp, sound, nil
	}
	err := read(payload, e.offset+recordHeaderBytes)
	return h.Stamp, err == nil && Checksum(payload) == h.payloadSum, err
}
