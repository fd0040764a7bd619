// A real file, and how a write that the disk did not take comes to light.
//
// One syncfs serves any number of files, but it does not always tell of an error. Before Linux 5.8 it
// fails only for a bad descriptor (see its manual page). An overlay does not pass on the write errors of the
// file system under it, and a FUSE server is as a rule not told of it. fsync has none of these faults. So
// there each file that was written is kept open, and is synced by itself as well.

package tree

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// writeBackBytes is enough for one efficient write to the disk.
	writeBackBytes = 512 << 10
	// keptMax bounds the files that are kept open. At the bound they are synced early.
	keptMax = 256
)

// writes is what the folders and files of a tree share, as far as they are on one file system.
type writes struct {
	device uint64
	// cachedBytes counts what has been written since the disk was last started.
	cachedBytes int
	// kept has, by inode, the files that wait for a sync of their own. It is nil where syncfs is enough.
	kept map[uint64]*os.File
}

// writesFor returns parent's, unless the folder has none or is on another file system.
func writesFor(folderFD int, parent *writes) *writes {
	var stat unix.Stat_t
	if unix.Fstat(folderFD, &stat) == nil && parent != nil && parent.device == stat.Dev {
		return parent
	}
	var system unix.Utsname
	var fileSystem unix.Statfs_t
	if unix.Uname(&system) == nil && unix.Fstatfs(folderFD, &fileSystem) == nil &&
		syncfsTellsErrors(unix.ByteSliceToString(system.Release[:]), fileSystem.Type) {
		return &writes{device: stat.Dev}
	}
	return &writes{device: stat.Dev, kept: map[uint64]*os.File{}}
}

func syncfsTellsErrors(release string, fileSystem int64) bool {
	var major, minor int
	_, _ = fmt.Sscanf(release, "%d.%d", &major, &minor) // a release that cannot be read counts as old
	return (major > 5 || major == 5 && minor >= 8) && fileSystem != unix.OVERLAYFS_SUPER_MAGIC && fileSystem != unix.FUSE_SUPER_MAGIC
}

func (w *writes) syncKept() (err error) {
	for _, kept := range w.kept {
		err = errors.Join(err, kept.Sync(), kept.Close())
	}
	clear(w.kept)
	return err
}

type file struct {
	*os.File
	writes  *writes
	written bool
}

// Adopt returns a file or a pipe that is already open. No SyncAll covers it.
func Adopt(opened *os.File) File { return &file{File: opened, writes: &writes{}} }

// Attribute returns an extended attribute of a file, or nil if it has none. Only a real file can have any.
func Attribute(of File, key string) ([]byte, error) {
	if f, isReal := of.(*file); isReal {
		return attribute(f.File, key)
	}
	return nil, unix.ENOTSUP
}

// SetAttribute sets an extended attribute of a real file.
func SetAttribute(of File, key string, value []byte) error {
	if f, isReal := of.(*file); isReal {
		return os.NewSyscallError("set an attribute of "+f.Name(), unix.Fsetxattr(int(f.Fd()), key, value, 0))
	}
	return unix.ENOTSUP
}

// ReadFrom hides that of [os.File], which would write past wrote.
func (f *file) ReadFrom(from io.Reader) (int64, error) { return io.Copy(struct{ io.Writer }{f}, from) }

func (f *file) Write(p []byte) (int, error) { return f.wrote(f.File.Write(p)) }

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	return f.wrote(f.File.WriteAt(p, offset))
}

// wrote now and then starts the disk on the file, so that the next sync has less to wait for.
// It does not wait itself, so that sync still sees every write error.
func (f *file) wrote(bytes int, err error) (int, error) {
	f.written = true
	f.writes.cachedBytes += bytes
	if f.writes.cachedBytes >= writeBackBytes {
		f.writes.cachedBytes = 0
		_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // only a hint
	}
	return bytes, err
}

func (f *file) Info() (Info, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &stat)
	return infoOf(&stat), os.NewSyscallError("stat "+f.Name(), err)
}

func (f *file) Truncate(sizeBytes int64) error {
	f.written = true
	if err := f.File.Truncate(sizeBytes); err != nil {
		return err
	}
	_, err := f.Seek(0, io.SeekEnd)
	return err
}

func (f *file) Close() error {
	w := f.writes
	if w.kept == nil || !f.written {
		return f.File.Close()
	}
	info, err := f.Info()
	if err != nil || w.kept[info.Inode] != nil { // the earlier descriptor sees this one's errors too
		return errors.Join(err, f.File.Close())
	}
	w.kept[info.Inode] = f.File
	if len(w.kept) < keptMax {
		return nil
	}
	return w.syncKept()
}
