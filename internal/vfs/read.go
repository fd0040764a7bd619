// Reads, and the difference between a read that failed and bytes that are wrong.

package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// ReadError means that a file could not be opened or read. It says nothing about the bytes, which
// may be sound, so nothing may be given up or overwritten because of it.
type ReadError struct {
	// Offset is where the read stopped, or -1 if the file did not open.
	Offset int64
	Err    error
}

func (e *ReadError) Error() string {
	if e.Offset < 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("%v, at offset %d", e.Err, e.Offset)
}

func (e *ReadError) Unwrap() error { return e.Err }

// Unreadable reports whether err is or wraps a [ReadError].
func Unreadable(err error) bool {
	_, ok := errors.AsType[*ReadError](err)
	return ok
}

// OpenToRead is Open whose error is a [ReadError], unless the file is missing.
func OpenToRead(disk Disk, name string) (File, error) {
	file, err := disk.Open(name, ReadOnly)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, &ReadError{Offset: -1, Err: err}
	}
	return file, err
}

// ReadPadded fills p, with zeros for whatever lies past the end of the file. Zeros fail every
// checksum, so a file that was cut short counts as damaged. Any error is a [ReadError], and for a
// [File] it means that a block under p itself cannot be read.
func ReadPadded(from io.ReaderAt, p []byte, offset int64) error {
	n, err := from.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		if file, ok := from.(File); ok {
			var rest int
			rest, err = file.ReadDirect(p[n:], offset+int64(n))
			n += rest
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return &ReadError{Offset: offset + int64(n), Err: err}
	}
	clear(p[n:])
	return nil
}

// PastCache returns the file with a ReadAt that asks the disk itself. Linux drops the cached pages under an
// uncached write, but does not promise to, so nothing is given up on the word of the cache.
func PastCache(file File) File { return pastCache{file} }

type pastCache struct{ File }

func (f pastCache) ReadAt(p []byte, offset int64) (int, error) {
	skip := int(offset % directBytes)
	blocks, err := NewMemory((skip+len(p)-1)/directBytes*directBytes + directBytes)
	if err != nil {
		return 0, err
	}
	defer blocks.Free()
	n, err := f.ReadUncached(blocks, offset-int64(skip))
	if errors.Is(err, errors.ErrUnsupported) {
		return f.File.ReadAt(p, offset)
	}
	if n = copy(p, blocks[min(skip, n):n]); n == len(p) {
		return n, nil
	}
	return n, err
}
