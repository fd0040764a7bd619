// The real machine: a folder of a Linux file system, and the system's clocks.

package vfs

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Real returns this machine, with dir as its folder.
func Real(dir string) *Machine {
	return &Machine{Disk: folder(dir), Clock: systemClock{start: time.Now()}, Entropy: rand.Reader, Concurrent: true}
}

type systemClock struct{ start time.Time }

func (systemClock) WallNs() int64            { return time.Now().UnixNano() }
func (c systemClock) Elapsed() time.Duration { return time.Since(c.start) }

type folder string

func (d folder) Path(name string) string { return filepath.Join(string(d), name) }

// Lock takes the lock on the folder itself, so that a refused hub leaves no file behind.
func (d folder) Lock(mode Mode) (io.Closer, error) {
	if mode == Create {
		if err := makeDurableDir(d.Path("")); err != nil {
			return nil, err
		}
	}
	dir, err := os.OpenFile(d.Path(""), os.O_RDONLY|unix.O_DIRECTORY, 0)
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
		return nil, errors.Join(&fs.PathError{Op: "lock", Path: d.Path(""), Err: err}, dir.Close())
	}
	return dir, nil
}

// makeDurableDir is MkdirAll that syncs each parent: a power cut must not take the folder's name.
func makeDurableDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := makeDurableDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return folder(parent).SyncDir()
}

func (d folder) List() ([]string, error) {
	entries, err := os.ReadDir(d.Path(""))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (d folder) Open(name string, mode Mode) (File, error) {
	flags := [...]int{ReadOnly: os.O_RDONLY, ReadWrite: os.O_RDWR, Create: os.O_RDWR | os.O_CREATE}
	f, err := os.OpenFile(d.Path(name), flags[mode], 0o600)
	if err != nil {
		return nil, err
	}
	return &file{File: f, fd: int(f.Fd())}, nil
}

func (d folder) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }
func (d folder) Remove(name string) error     { return os.Remove(d.Path(name)) }

func (d folder) SyncDir() error {
	dir, err := os.Open(d.Path(""))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (d folder) Space() (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(d.Path(""), &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: d.Path(""), Err: err}
	}
	return Space{
		UsedBytes: int64(stat.Blocks-stat.Bfree) * stat.Frsize,
		FreeBytes: int64(stat.Bavail) * stat.Frsize,
	}, nil
}
