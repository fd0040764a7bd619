// Reading a record through the map. Reporting damage is this file's job; repairing it is Salvage's.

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

func (rd *Reader) readMapped(e Entry, p []byte, offset int64) error {
	if err := rd.openFile(e.recordRef); err != nil {
		return err
	}
	if rd.file.ReadMapped(p, offset) {
		return nil
	}
	return vfs.ReadPadded(rd.file, p, offset)
}

func (rd *Reader) readHeader(e Entry) (recordHeader, error) {
	if err := rd.readMapped(e, rd.header[:], e.offset); err != nil {
		return recordHeader{}, err
	}
	h, ok := rd.ring.parseRecordHeader(rd.header[:], rd.ring.seedOf(e.generation), e.offset)
	if !ok || h.id != e.ID || h.Seq != e.Seq || h.length != e.Size {
		return h, rd.ring.damagedOrGone(e.recordRef)
	}
	return h, nil
}

// Stamp reads a chunk's stamp and not its payload.
func (rd *Reader) Stamp(e Entry) (Stamp, error) {
	h, err := rd.readHeader(e)
	return h.Stamp, err
}

// Read copies a chunk's payload into payload, which is e.Size long. It checks the copy, so nothing
// can change the bytes between the check and their use.
func (rd *Reader) Read(e Entry, payload []byte) (Stamp, error) {
	h, err := rd.readHeader(e)
	if err == nil {
		err = rd.readMapped(e, payload, e.offset+recordHeaderBytes)
	}
	if err == nil && Checksum(payload) != h.payloadSum {
		err = rd.ring.damagedOrGone(e.recordRef)
	}
	return h.Stamp, err
}
