// Reading past the page cache. Linux caches a file in folios of up to 2 MiB, and one bad block fails
// its whole folio, through a map and through pread alike. Only O_DIRECT reaches the sound blocks in it.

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

// readBlocks opens the file again, since O_DIRECT on its own descriptor would apply to its writes too.
func (f *file) readBlocks(p []byte, offset int64) (n int, err error) {
	direct, err := f.folder.open(f.name, unix.O_RDONLY|unix.O_DIRECT)
	if err != nil {
		return 0, err
	}
	defer func() { _ = direct.Close() }() // it was only read
	ours, _ := f.Stat()
	if found, _ := direct.Stat(); !os.SameFile(ours, found) {
		return 0, f.failure("read", unix.ESTALE)
	}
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
