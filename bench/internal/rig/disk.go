// The disk under the servers: a cold cache, and what it does with no server in the way.

package rig

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Scratch makes a new folder under parent, which must be on a disk: in memory a sync costs nothing.
func Scratch(parent string) string {
	Must(os.MkdirAll(parent, 0o755))
	var stat unix.Statfs_t
	Must(unix.Statfs(parent, &stat))
	if kind := uint32(stat.Type); kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC {
		Must(fmt.Errorf("%s is in memory, where nothing is durable: choose a folder on a disk", parent))
	}
	return Get(os.MkdirTemp(parent, "scratch-"))
}

// Discard removes a folder, and waits until the file system has done so, lest the next run pay for it.
func Discard(dir string) {
	Must(os.RemoveAll(dir))
	parent := Get(os.Open(filepath.Dir(dir)))
	Must(unix.Syncfs(int(parent.Fd())))
	Must(parent.Close())
}

// EvictFromCache drops the files under dir from the page cache. Pages that a process has mapped stay.
func EvictFromCache(dir string) {
	eachFile(dir, func(file *os.File) {
		Must(file.Sync()) // dirty pages would stay too
		Must(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
	})
}

// ReadCold times one sequential read, from the disk, of every file under dir.
func ReadCold(ctx context.Context, dir string) time.Duration {
	EvictFromCache(dir)
	buffer := make([]byte, 1<<20)
	began := time.Now()
	eachFile(dir, func(file *os.File) {
		for _, err := file.Read(buffer); err != io.EOF; _, err = file.Read(buffer) {
			Must(err)
			Must(ctx.Err())
		}
	})
	return time.Since(began)
}

func eachFile(dir string, use func(*os.File)) {
	Must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file := Get(os.Open(path))
		use(file)
		return file.Close()
	}))
}

// bareFile is the least that a durable store can do: one write and one sync for
// each chunk, into a preallocated file, as on a ring's first lap.
type bareFile struct{ *os.File }

// CreateBareFile allocates a file in dir.
func CreateBareFile(dir string, sizeBytes int64) Sender { return bareFile{allocate(dir, sizeBytes)} }

func allocate(dir string, sizeBytes int64) *os.File {
	file := Get(os.CreateTemp(dir, "bare-"))
	Must(os.NewSyscallError("fallocate", unix.Fallocate(int(file.Fd()), 0, 0, sizeBytes)))
	Must(file.Sync())
	return file
}

func (b bareFile) Send(_ context.Context, _ ID, payload []byte) error {
	_, err := b.Write(payload)
	return err
}

func (b bareFile) Flush(context.Context) error { return unix.Fdatasync(int(b.Fd())) }
