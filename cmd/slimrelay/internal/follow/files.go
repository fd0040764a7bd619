// All that the follower asks of the file system, so that a simulation can stand in for it.

package follow

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

type fileSystem interface {
	// Glob is filepath.Glob, and Resolve is filepath.EvalSymlinks.
	Glob(pattern string) ([]string, error)
	Resolve(path string) (string, error)
	Names(folder string) ([]string, error)
	// Stat returns errNotRegular for anything but a regular file.
	Stat(path string) (stamp, error)
	Open(path string) (file, error)
}

type file interface {
	io.ReaderAt
	io.Closer
	Stamp() (stamp, error)
	Sync() error
}

var errNotRegular = errors.New("it is not a regular file")

// An identity is a hint at which file this is. Inodes are reused, and may change with a remount.
type identity struct {
	Inode uint64
	// BornNs is 0 where the file system keeps no time of birth.
	BornNs int64
}

// A stamp changes when its file does.
type stamp struct {
	Identity         identity
	Size, ModifiedNs int64
}

type realFiles struct{}

func (realFiles) Glob(pattern string) ([]string, error) {
	if _, err := os.Lstat(pattern); err == nil {
		return []string{pattern}, nil // a file's own name, whatever brackets it has
	}
	return filepath.Glob(pattern)
}

func (realFiles) Resolve(path string) (string, error) { return filepath.EvalSymlinks(path) }

func (realFiles) Names(folder string) ([]string, error) {
	dir, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }() // only read from
	return dir.Readdirnames(0)
}

func (realFiles) Stat(path string) (stamp, error) { return statAt(unix.AT_FDCWD, path, 0) }

func statAt(fd int, path string, flags int) (stamp, error) {
	var stat unix.Statx_t
	if err := unix.Statx(fd, path, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat); err != nil {
		return stamp{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return stamp{}, &fs.PathError{Op: "stat", Path: path, Err: errNotRegular}
	}
	nanoseconds := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	return stamp{identity{stat.Ino, nanoseconds(stat.Btime)}, int64(stat.Size), nanoseconds(stat.Mtime)}, nil
}

func (realFiles) Open(path string) (file, error) {
	opened, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // it may no longer be a file
	if err != nil {
		return nil, err
	}
	return realFile{opened}, nil
}

type realFile struct{ *os.File }

func (f realFile) Stamp() (stamp, error) { return statAt(int(f.Fd()), "", unix.AT_EMPTY_PATH) }

func (f realFile) Sync() error {
	if err := f.File.Sync(); !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.EROFS) {
		return err
	}
	return nil // a file system that has nothing to write
}
