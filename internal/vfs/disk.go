// The real machine: a folder of a Linux file system, and the system's clocks.

package vfs

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Real returns this machine, with dir as its folder.
func Real(dir string) *Machine {
	return &Machine{Disk: &folder{path: filepath.Clean(dir)}, Clock: systemClock{start: time.Now()}, Entropy: rand.Reader, Concurrent: true}
}

type systemClock struct{ start time.Time }

func (systemClock) WallNs() int64            { return time.Now().UnixNano() }
func (c systemClock) Elapsed() time.Duration { return time.Since(c.start) }

// folder follows its path once, in Lock. From then on it works through the descriptor, so that
// whatever is mounted or renamed meanwhile, it never touches another folder.
type folder struct {
	path string

	mu sync.RWMutex
	// dir is nil unless the folder is locked.
	dir *os.File
	// absolutePath stays right if the process changes its working directory.
	absolutePath string
}

func (d *folder) Path(name string) string { return filepath.Join(d.path, name) }

// Lock takes the lock on the folder itself, so that a refused hub leaves no file behind.
func (d *folder) Lock(mode Mode) (io.Closer, error) {
	if mode == Create {
		if err := MakeDurableDir(d.path, 0o700); err != nil {
			return nil, err
		}
	}
	dir, err := os.OpenFile(d.path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	how := unix.LOCK_EX
	if mode == ReadOnly {
		how = unix.LOCK_SH
	}
	if err := unix.Flock(int(dir.Fd()), how|unix.LOCK_NB); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, errors.Join(&fs.PathError{Op: "lock", Path: d.path, Err: err}, dir.Close())
	}
	absolutePath, err := filepath.Abs(d.path)
	if err != nil || unix.Access(absolutePath, unix.X_OK) != nil {
		absolutePath = d.path // the working directory lies below a folder that this user may not enter
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dir != nil {
		return nil, errors.Join(&fs.PathError{Op: "lock", Path: d.path, Err: ErrLocked}, dir.Close())
	}
	d.dir, d.absolutePath = dir, absolutePath
	return d, nil
}

// Close gives up the lock.
func (d *folder) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	dir := d.dir
	d.dir = nil
	return dir.Close()
}

// at makes a system call on the locked folder's descriptor.
func (d *folder) at(op, name string, call func(dirFD int) error) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	err := fs.ErrClosed
	if d.dir != nil {
		err = uninterrupted(func() error { return call(int(d.dir.Fd())) })
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: d.Path(name), Err: err}
	}
	return nil
}

// MakeDurableDir is MkdirAll that syncs each parent: a power cut must not take the folder's name.
func MakeDurableDir(path string, perm fs.FileMode) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return err
	}
	if err := MakeDurableDir(filepath.Dir(path), perm); err != nil {
		return err
	}
	if err := os.MkdirAll(path, perm); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

func (d *folder) List() ([]string, error) {
	dir, err := d.open(".", unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, errors.Join(err, dir.Close())
}

func (d *folder) Open(name string, mode Mode) (File, error) {
	f, err := d.open(name, [...]int{ReadOnly: unix.O_RDONLY, ReadWrite: unix.O_RDWR, Create: unix.O_RDWR | unix.O_CREAT}[mode])
	if err != nil {
		return nil, err
	}
	if mode != ReadOnly {
		// A read after each write would change the access time each time, even under relatime, and that
		// goes through the journal. Only the file's owner may turn it off.
		_, _ = unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, unix.O_NOATIME)
	}
	return f, nil
}

func (d *folder) open(name string, flags int) (*file, error) {
	f := &file{folder: d, name: name, access: flags & unix.O_ACCMODE}
	err := d.at("open", name, func(dirFD int) (err error) {
		f.absolutePath = d.absolutePath + "/" + name
		f.fd, err = unix.Openat(dirFD, name, flags|unix.O_CLOEXEC, 0o600)
		return err
	})
	if err != nil {
		return nil, err
	}
	f.File = os.NewFile(uintptr(f.fd), d.Path(name))
	return f, nil
}

func (d *folder) Rename(from, to string) error {
	return d.at("rename", from, func(dirFD int) error { return unix.Renameat(dirFD, from, dirFD, to) })
}

func (d *folder) Remove(name string) error {
	return d.at("remove", name, func(dirFD int) error { return unix.Unlinkat(dirFD, name, 0) })
}

func (d *folder) SyncDir() error { return d.at("sync", "", unix.Fsync) }

func (d *folder) Space() (Space, error) {
	var stat unix.Statfs_t
	err := d.at("statfs", "", func(dirFD int) error { return unix.Fstatfs(dirFD, &stat) })
	return Space{
		UsedBytes: int64(stat.Blocks-stat.Bfree) * stat.Frsize,
		FreeBytes: int64(stat.Bavail) * stat.Frsize,
		InMemory:  stat.Type == unix.TMPFS_MAGIC || stat.Type == unix.RAMFS_MAGIC,
	}, err
}
