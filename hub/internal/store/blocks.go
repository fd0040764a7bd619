// Finding the blocks of a folder that cannot be read, and showing or making zeros of them.

package store

import (
	"slices"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

const (
	// blockTries is how often in a row a block must fail to count as unreadable.
	blockTries = 3
	// sweepBytes are read or zeroed at a time. It is a multiple of every page size.
	sweepBytes = 1 << 20
)

// Stretch is neighbouring blocks of one file.
type Stretch struct {
	File          string
	Offset, Bytes int64
}

func findUnreadable(disk vfs.Disk, progress Progress) (found []Stretch, err error) {
	names, err := disk.List()
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !cell.OfRing(name) })
	buffer := make([]byte, sweepBytes)
	for _, name := range names {
		err := vfs.With(disk, name, vfs.ReadOnly, func(file vfs.File) error {
			size, err := file.Size()
			for offset := int64(0); offset < size; offset += sweepBytes {
				if vfs.ReadPadded(file, buffer, offset) != nil {
					found = appendUnreadable(found, file, Stretch{name, offset, min(sweepBytes, size-offset)})
				}
			}
			progress(len(names), size)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// appendUnreadable reads a stretch block by block.
func appendUnreadable(found []Stretch, file vfs.File, within Stretch) []Stretch {
	block := make([]byte, cell.BlockBytes)
	for offset, end := within.Offset, within.Offset+within.Bytes; offset < end; offset += cell.BlockBytes {
		failures, size := 0, min(cell.BlockBytes, end-offset)
		for ; failures < blockTries; failures++ {
			if _, err := file.ReadDirect(block[:size], offset); err == nil {
				break
			}
		}
		switch last := len(found) - 1; {
		case failures < blockTries:
		case last >= 0 && found[last].File == within.File && found[last].Offset+found[last].Bytes == offset:
			found[last].Bytes += size
		default:
			found = append(found, Stretch{within.File, offset, size})
		}
	}
	return found
}

// zero writes whole blocks, so the kernel need not read them first, and the disk can replace them.
func (s Stretch) zero(disk vfs.Disk) error {
	zeros := make([]byte, min(s.Bytes, sweepBytes))
	return vfs.With(disk, s.File, vfs.ReadWrite, func(file vfs.File) error {
		for done := int64(0); done < s.Bytes; done += sweepBytes {
			if _, err := file.WriteAt(zeros[:min(s.Bytes-done, sweepBytes)], s.Offset+done); err != nil {
				return err
			}
		}
		return file.Sync()
	})
}

// zeroedDisk reads as the disk will once some stretches, in order of their offsets, have been zeroed.
type zeroedDisk struct {
	vfs.Disk
	zeroed []Stretch
}

func (d zeroedDisk) Open(name string, mode vfs.Mode) (vfs.File, error) {
	file, err := d.Disk.Open(name, mode)
	if err != nil {
		return nil, err
	}
	return zeroedFile{File: file, zeroed: slices.DeleteFunc(slices.Clone(d.zeroed), func(s Stretch) bool { return s.File != name })}, nil
}

type zeroedFile struct {
	vfs.File
	zeroed []Stretch
}

func (f zeroedFile) ReadAt(p []byte, offset int64) (int, error) {
	return f.readAround(f.File.ReadAt, p, offset)
}

func (f zeroedFile) ReadDirect(p []byte, offset int64) (int, error) {
	return f.readAround(f.File.ReadDirect, p, offset)
}

func (f zeroedFile) readAround(read func([]byte, int64) (int, error), p []byte, offset int64) (done int, err error) {
	within := func(fileOffset int64) int { return int(min(max(fileOffset-offset, 0), int64(len(p)))) }
	readTo := func(end int) (err error) {
		if done < end {
			var n int
			n, err = read(p[done:end], offset+int64(done))
			done += n
		}
		return err
	}
	for _, s := range f.zeroed {
		if err := readTo(within(s.Offset)); err != nil {
			return done, err
		}
		clear(p[done:within(s.Offset+s.Bytes)])
		done = within(s.Offset + s.Bytes)
	}
	err = readTo(len(p))
	return done, err
}
