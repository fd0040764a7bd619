// Writing only to this ring's files, and making sure that the next start would find them.
//
// The folder is held by its descriptor, so no name ever leads into another folder. What can still
// happen is that the path leads elsewhere, or that a file in the folder is swapped or copied over.
// A file that is open is recognised by its inode, and any other by its header.

package segment

import (
	"bytes"
	"errors"
	"fmt"
	"syscall"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// checkFindable runs between a sync and its ACKs. It makes three system calls and allocates nothing.
func (r *Ring) checkFindable() error {
	if err := r.checkPaths(); err != nil {
		return err
	}
	// Copying over a file keeps its inode. A failed read is no sign of that, and one sound copy will do.
	const half = headerBytes / 2
	if vfs.ReadPadded(r.tail.file, r.foundHeader[:], 0) != nil ||
		bytes.Equal(r.foundHeader[:half], r.openHeader[:half]) || bytes.Equal(r.foundHeader[half:], r.openHeader[half:]) {
		return nil
	}
	return fmt.Errorf("%s was overwritten: %w", r.path(r.open), vfs.ErrMoved)
}

func (r *Ring) checkPaths() error {
	if err := r.ringFile.CheckPath(); err != nil || r.tail.file == nil {
		return err
	}
	return r.tail.file.CheckPath()
}

// reopenToWrite opens a segment for writing, after recovery has made every header current. It refuses
// a file whose header is sound and not the one that this ring wrote.
func (r *Ring) reopenToWrite(s *segment) (vfs.File, error) {
	if err := r.checkPaths(); err != nil { // a ring that was deleted is not made again piece by piece
		return nil, err
	}
	file, err := r.disk.Open(cell.SegmentFile(s.number), vfs.Create)
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return nil, &vfs.ReadError{Offset: -1, Err: err}
	} else if err != nil {
		return nil, err
	}
	// An unreadable header must not take the segment out of use for ever: writing it is the cure.
	if vfs.ReadPadded(file, r.foundHeader[:], 0) == nil && r.isForeign(r.foundHeader[:], s) {
		return nil, errors.Join(fmt.Errorf("%s is now another file: %w", r.path(s), vfs.ErrMoved), file.Close())
	}
	return r.ensureAllocated(file)
}

func (r *Ring) isForeign(rawHeader []byte, s *segment) bool {
	for offset := 0; offset < headerBytes; offset += cell.SectorBytes {
		envelope, err := cell.Parse(rawHeader[offset:], cell.SegmentHeader)
		if !errors.Is(err, cell.ErrDamaged) && (envelope.RingID != r.id || envelope.Serial != s.Generation) {
			return true
		}
	}
	return false
}

// openToWrite opens a segment whose header recovery has just read.
func (r *Ring) openToWrite(s *segment) (vfs.File, error) {
	file, err := r.disk.Open(cell.SegmentFile(s.number), vfs.Create)
	if err != nil {
		return nil, err
	}
	return r.ensureAllocated(file)
}

// ensureAllocated makes a file whole again if it had gone missing or was cut short, or closes it.
func (r *Ring) ensureAllocated(file vfs.File) (vfs.File, error) {
	size, err := file.Size()
	if err == nil && size < r.segmentBytes {
		err = file.Allocate(r.segmentBytes)
		if err == nil {
			err = r.disk.SyncDir()
		}
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
