// Going past the page cache with O_DIRECT, for two reasons.
//
// Bytes in bulk take a fraction of the processor time, since no page is allocated and nothing is copied.
//
// And Linux caches a file in folios of up to 2 MiB. One bad block fails its whole folio, through a map and
// through pread alike, and only O_DIRECT reaches the sound blocks in it.

package vfs

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// directBytes is the size and the alignment of a direct read.
const directBytes = 4096

// ReadAt spares the disk a folio that has just failed, since each try can take it seconds.
func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if f.failedNear(offset) {
		return f.ReadDirect(p, offset)
	}
	return f.File.ReadAt(p, offset)
}

func (f *file) failedNear(offset int64) bool { return f.failedMapping.Load() == offset/mappingBytes+1 }

func (f *file) ReadDirect(p []byte, offset int64) (int, error) {
	n, err := f.readBlocks(p, offset)
	if errors.Is(err, unix.EINVAL) { // the file system has no direct reads
		return f.File.ReadAt(p, offset)
	}
	f.failedMapping.Store(offset/mappingBytes + 1)
	return n, err
}

func (f *file) WriteUncached(blocks []byte, offset int64) error {
	if f.openUncached() == nil {
		if _, err := f.uncached.WriteAt(blocks, offset); !f.refuses(err) {
			return err
		}
	}
	_, err := f.WriteAt(blocks, offset)
	f.WriteBack(offset, int64(len(blocks)))
	return err
}

func (f *file) ReadUncached(blocks []byte, offset int64) (n int, err error) {
	if err := f.openUncached(); err != nil {
		return 0, err
	}
	err = uninterrupted(func() (err error) {
		n, err = unix.Pread(f.uncached.fd, blocks, offset)
		return err
	})
	switch {
	case f.refuses(err):
		return 0, errors.ErrUnsupported
	case err != nil:
		return 0, f.failure("read", err)
	case n == len(blocks):
		return n, nil
	}
	if size, err := f.Size(); err != nil || offset+int64(n) < size {
		return n, f.failure("read", unix.EIO) // it stopped short of the end, which must not pass for zeros
	}
	return n, io.EOF
}

// refuses notes EINVAL, which is the answer of a file system that has no O_DIRECT, or wants larger blocks.
func (f *file) refuses(err error) bool {
	f.uncachedRefused = errors.Is(err, unix.EINVAL)
	return f.uncachedRefused
}

func (f *file) openUncached() (err error) {
	if f.uncached == nil && !f.uncachedRefused {
		f.uncached, err = f.openDirect(f.access)
		// Only a lack of descriptors passes. If the name now leads elsewhere, CheckPath says so.
		f.uncachedRefused = err != nil && !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE)
	}
	if f.uncachedRefused {
		return errors.ErrUnsupported
	}
	return err
}

// openDirect opens the file again, since O_DIRECT on its own descriptor would apply to all that it does.
func (f *file) openDirect(access int) (*file, error) {
	direct, err := f.folder.open(f.name, access|unix.O_DIRECT)
	if err != nil {
		return nil, err
	}
	ours, _ := f.Stat()
	if found, _ := direct.Stat(); !os.SameFile(ours, found) {
		return nil, errors.Join(f.failure("read", unix.ESTALE), direct.Close())
	}
	return direct, nil
}

func (f *file) readBlocks(p []byte, offset int64) (n int, err error) {
	direct, err := f.openDirect(unix.O_RDONLY)
	if err != nil {
		return 0, err
	}
	defer func() { _ = direct.Close() }() // it was only read
	block, err := NewMemory(directBytes)
	if err != nil {
		return 0, err
	}
	defer block.Free()
	for n < len(p) {
		at := offset + int64(n)
		skip, got := int(at%directBytes), 0
		err := uninterrupted(func() (err error) {
			got, err = unix.Pread(direct.fd, block, at-int64(skip))
			return err
		})
		if err != nil {
			return n, f.failure("read", err)
		}
		if got <= skip {
			return n, io.EOF
		}
		n += copy(p[n:], block[skip:got])
	}
	return n, nil
}
