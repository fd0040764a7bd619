// A real file: written by system call, so that a full disk is an error and not a signal, and
// read through a small sliding map, so that a replay does not leave the ring resident.

package vfs

import (
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"unsafe"

	mmap "github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"
)

// mappingBytes is how much of a file is mapped at a time. It is a multiple of every page size.
const mappingBytes = 2 << 20

// populateBytes is as much as Linux maps for one page fault.
const populateBytes = 64 << 10

type file struct {
	*os.File
	fd     int
	folder *folder
	name   string
	access int

	// uncached is the file opened again with O_DIRECT, once that is needed. uncachedRefused says that it cannot be.
	uncached        *file
	uncachedRefused bool

	// mapping is the part of the file that is mapped now, and mappingStart is its offset.
	mapping      mmap.MMap
	mappingStart int64
	// populated has a bit for each populateBytes of the mapping that populate has been asked for.
	populated uint64
	// failedMapping numbers, from 1, the stretch of mappingBytes in which the page cache last failed.
	failedMapping atomic.Int64

	absolutePath string
	// cPath and identity are filled in by the first CheckPath.
	cPath    []byte
	identity identity
}

func (f *file) ReadMapped(p []byte, offset int64) bool {
	for len(p) > 0 {
		if f.failedNear(offset) || f.slideTo(offset-offset%mappingBytes) != nil {
			return false
		}
		f.populate(int(offset-f.mappingStart), len(p))
		n, ok := copyGuarded(p, f.mapping[offset-f.mappingStart:])
		if !ok {
			return false
		}
		p, offset = p[n:], offset+int64(n)
	}
	return true
}

func (f *file) slideTo(start int64) error {
	if f.mapping != nil && start == f.mappingStart {
		return nil
	}
	if f.mapping != nil && start == f.mappingStart+mappingBytes {
		f.Prefetch(start, 2*mappingBytes)
	}
	if err := f.unmap(); err != nil {
		return err
	}
	mapping, err := mmap.MapRegion(f.File, mappingBytes, mmap.RDONLY, 0, start)
	f.mapping, f.mappingStart, f.populated = mapping, start, 0
	return err
}

// populate waits for the disk in a system call, and not in a page fault. Go cannot stop a goroutine that
// is in a fault, so the next garbage collection would hold up the whole process as long as the disk takes.
func (f *file) populate(offset, length int) {
	from, to := offset/populateBytes, (min(offset+length, mappingBytes)-1)/populateBytes+1
	if wanted := uint64(1)<<to - 1<<from; wanted&^f.populated != 0 {
		f.populated |= wanted
		if part := f.mapping[from*populateBytes : to*populateBytes]; !cached(part) {
			// If this fails, as it does before Linux 5.14, the copy faults the pages in or fails itself.
			_ = unix.Madvise(part, unix.MADV_POPULATE_READ)
		}
	}
}

// cached reports whether the page cache has all of a part of a mapping. Faults are then quicker than populating.
func cached(part []byte) bool {
	var pages [mappingBytes / 4096]byte
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&part[0])), uintptr(len(part)), uintptr(unsafe.Pointer(&pages[0])))
	return errno == 0 && !slices.ContainsFunc(pages[:(len(part)-1)/os.Getpagesize()+1], func(page byte) bool { return page&1 == 0 })
}

func (f *file) unmap() error {
	if f.mapping == nil {
		return nil
	}
	return f.mapping.Unmap()
}

// copyGuarded turns the SIGBUS of an unreadable page into false.
func copyGuarded(to, mapped []byte) (n int, ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { ok = recover() == nil }()
	return copy(to, mapped), true
}

func (f *file) Prefetch(offset, length int64) {
	_ = unix.Fadvise(f.fd, offset, length, unix.FADV_WILLNEED) // only a hint
}

// WriteBack does not wait, so it consumes no write error: Sync still reports those.
func (f *file) WriteBack(offset, length int64) {
	_ = unix.SyncFileRange(f.fd, offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

func (f *file) Uncache() { _ = unix.Fadvise(f.fd, 0, 0, unix.FADV_DONTNEED) }

func (f *file) Allocate(sizeBytes int64) error {
	err := uninterrupted(func() error { return unix.Fallocate(f.fd, 0, 0, sizeBytes) })
	if errors.Is(err, unix.EOPNOTSUPP) {
		return f.extendWithZeros(sizeBytes)
	}
	return f.failure("allocate", err)
}

// extendWithZeros allocates on file systems without fallocate, such as ext2 and UBIFS.
func (f *file) extendWithZeros(sizeBytes int64) error {
	zeros := make([]byte, 256<<10)
	size, err := f.Size()
	for ; err == nil && size < sizeBytes; size += int64(len(zeros)) {
		_, err = f.WriteAt(zeros[:min(int64(len(zeros)), sizeBytes-size)], size)
	}
	return err
}

func (f *file) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f *file) Sync() error {
	return f.failure("sync", uninterrupted(func() error { return unix.Fdatasync(f.fd) }))
}

func (f *file) Close() error {
	var err error
	if f.uncached != nil {
		err = f.uncached.Close()
	}
	return errors.Join(err, f.unmap(), f.File.Close())
}

func (f *file) failure(op string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: f.Name(), Err: err}
}

// uninterrupted repeats a call that a signal cut short. EINTR is not a verdict on the data.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
