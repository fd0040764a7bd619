// The disk under the servers: a cold cache, and what it does with no server in the way.

package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Scratch makes a new folder under parent, which must be on a disk: in memory a sync costs nothing.
func Scratch(parent string) (string, error) {
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return "", err
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(parent, &stat); err != nil {
		return "", fmt.Errorf("%s: %w", parent, err)
	}
	if kind := uint32(stat.Type); kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC {
		return "", fmt.Errorf("%s is in memory, where nothing is durable: choose a folder on a disk", parent)
	}
	return os.MkdirTemp(parent, "scratch-")
}

// Discard removes a folder, and waits until the file system has done so, lest the next run pay for it.
func Discard(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return withFile(filepath.Dir(dir), func(parent *os.File) error { return unix.Syncfs(int(parent.Fd())) })
}

// EvictFromCache drops the files under dir from the page cache. Pages that a process has mapped stay.
func EvictFromCache(dir string) error {
	return eachFile(dir, func(file *os.File) error {
		if err := file.Sync(); err != nil { // dirty pages would stay too
			return err
		}
		return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
	})
}

// ReadCold times one sequential read, from the disk, of every file under dir.
func ReadCold(ctx context.Context, dir string) (time.Duration, error) {
	if err := EvictFromCache(dir); err != nil {
		return 0, err
	}
	buffer := make([]byte, 1<<20)
	began := time.Now()
	err := eachFile(dir, func(file *os.File) error {
		for ctx.Err() == nil {
			if _, err := file.Read(buffer); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	return time.Since(began), err
}

func eachFile(dir string, use func(*os.File) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return withFile(path, use)
	})
}

func withFile(path string, use func(*os.File) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// bareFile is the least that a durable store can do: one write and one sync for
// each chunk, into a preallocated file, as on a ring's first lap.
type bareFile struct{ file *os.File }

// CreateBareFile allocates a file in dir.
func CreateBareFile(dir string, sizeBytes int64) (Sender, error) {
	file, err := os.CreateTemp(dir, "bare-")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(unix.Fallocate(int(file.Fd()), 0, 0, sizeBytes), file.Sync()); err != nil {
		return nil, errors.Join(fmt.Errorf("allocating %s: %w", file.Name(), err), file.Close())
	}
	return bareFile{file}, nil
}

func (b bareFile) Send(_ context.Context, _ ID, payload []byte) error {
	_, err := b.file.Write(payload)
	return err
}

func (b bareFile) Flush(context.Context) error { return unix.Fdatasync(int(b.file.Fd())) }
func (b bareFile) Close() error                { return b.file.Close() }
