// Reading a record through the map. Reporting damage is this file's job; mending it is Salvage's.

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

// Damage is the error for a pending record that cannot be read. Pass it to [Ring.Salvage].
type Damage struct {
	place
	path string
}

func (d *Damage) Error() string { return fmt.Sprintf("%s: record %d is damaged", d.path, d.ordinal) }

func (rd *Reader) openFile(at place) (err error) {
	life := place{segment: at.segment, generation: at.generation}
	if rd.file != nil && rd.fileFor == life {
		return nil
	}
	rd.Close()
	rd.file, err = rd.ring.disk.Open(cell.SegmentFile(at.segment.number), vfs.ReadOnly)
	if rd.fileFor = life; errors.Is(err, fs.ErrNotExist) {
		return rd.ring.unreadable(at)
	}
	return err
}

// unreadable tells damage from a record that was overwritten in good order.
func (r *Ring) unreadable(at place) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !at.pending() {
		return ErrGone
	}
	return &Damage{place: at, path: r.path(at.segment)}
}

func (rd *Reader) readMapped(e Entry, p []byte, offset int64) error {
	if err := rd.openFile(e.place); err != nil {
		return err
	}
	err := rd.file.ReadMapped(p, offset)
	if errors.Is(err, vfs.ErrFault) {
		return rd.ring.unreadable(e.place)
	}
	return err
}

func (rd *Reader) readHeader(e Entry) (recordHeader, error) {
	if err := rd.readMapped(e, rd.header[:], e.offset); err != nil {
		return recordHeader{}, err
	}
	h, ok := rd.ring.parseRecordHeader(rd.header[:], rd.ring.seedOf(e.generation), e.offset)
	if !ok || h.id != e.ID || h.Seq != e.Seq || h.length != e.Size {
		return h, rd.ring.unreadable(e.place)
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
		err = rd.ring.unreadable(e.place)
	}
	return h.Stamp, err
}
