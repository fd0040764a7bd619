// A real folder. It works through its descriptor, so a link that appears in its path leads nowhere else.

package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

type folder struct {
	*os.File
	fd     int
	writes *writes
}

// Open creates a folder if need be, and locks it until it is closed or the process ends.
// If another has the lock, the error is [unix.EWOULDBLOCK].
func Open(path string) (Folder, error) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	d := &folder{File: dir, fd: int(dir.Fd())}
	if err := d.call("lock", "", func() error { return unix.Flock(d.fd, unix.LOCK_EX|unix.LOCK_NB) }); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	d.writes = writesFor(d.fd, nil)
	return d, nil
}

// call makes a system call, again if a signal cuts it short, and names the path in its error.
func (d *folder) call(op, name string, call func() error) error {
	for {
		if err := call(); err == nil {
			return nil
		} else if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: op, Path: d.Path(name), Err: err}
		}
	}
}

func (d *folder) Path(name string) string { return filepath.Join(d.Name(), name) }

func (d *folder) open(name string, flags int, mode uint32) (opened *os.File, err error) {
	err = d.call("open", name, func() error {
		fd, err := unix.Openat(d.fd, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode)
		if err == nil {
			opened = os.NewFile(uintptr(fd), d.Path(name))
		}
		return err
	})
	return opened, err
}

func (d *folder) Open(name string, flags int, mode uint32) (File, error) {
	opened, err := d.open(name, flags, mode)
	if err != nil {
		return nil, err
	}
	return &file{File: opened, writes: d.writes}, nil
}

func (d *folder) Enter(name string) (Folder, error) {
	opened, err := d.open(name, unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	child := &folder{File: opened, fd: int(opened.Fd())}
	child.writes = writesFor(child.fd, d.writes)
	return child, nil
}

func (d *folder) List() ([]string, error) {
	opened, err := d.open(".", unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	names, err := opened.Readdirnames(0)
	return names, errors.Join(err, opened.Close())
}

func (d *folder) Stat(name string) (Info, error) {
	var stat unix.Stat_t
	err := d.call("stat", name, func() error { return unix.Fstatat(d.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	return infoOf(&stat), err
}

func infoOf(stat *unix.Stat_t) Info {
	return Info{Mode: stat.Mode, Device: stat.Dev, Inode: stat.Ino, Size: stat.Size, ModifiedNs: stat.Mtim.Nano()}
}

func (d *folder) Mkdir(name string, mode uint32) error {
	return d.call("mkdir", name, func() error { return unix.Mkdirat(d.fd, name, mode) })
}

func (d *folder) Symlink(target, name string) error {
	return d.call("symlink", name, func() error { return unix.Symlinkat(target, d.fd, name) })
}

func (d *folder) ReadLink(name string) (target string, err error) {
	err = d.call("read the link", name, func() error {
		buffer := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(d.fd, name, buffer)
		target = string(buffer[:max(size, 0)])
		return err
	})
	return target, err
}

func (d *folder) Rename(name string, to Folder, newName string) error {
	target := to.(*folder)
	return target.call("rename to", newName, func() error { return unix.Renameat(d.fd, name, target.fd, newName) })
}

func (d *folder) Remove(name string) error {
	return d.call("remove", name, func() error {
		if err := unix.Unlinkat(d.fd, name, 0); !errors.Is(err, unix.EISDIR) {
			return err
		}
		return unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR)
	})
}

func (d *folder) SetMode(name string, mode uint32) error {
	return d.call("chmod", name, func() error { return unix.Fchmodat(d.fd, name, mode, 0) })
}

func (d *folder) SetTime(name string, modifiedNs int64) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(modifiedNs)}
	return d.call("set the time of", name, func() error { return unix.UtimesNanoAt(d.fd, name, times, unix.AT_SYMLINK_NOFOLLOW) })
}

func (d *folder) Attribute(key string) ([]byte, error) {
	value, err := attribute(d.File, key)
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	return value, err
}

func attribute(of *os.File, key string) ([]byte, error) {
	size, err := unix.Fgetxattr(int(of.Fd()), key, nil)
	value := make([]byte, max(size, 0))
	if err == nil {
		size, err = unix.Fgetxattr(int(of.Fd()), key, value)
	}
	if errors.Is(err, unix.ENODATA) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the attribute %s of %s: %w", key, of.Name(), err)
	}
	return value[:min(size, len(value))], nil
}

func (d *folder) SetAttribute(key string, value []byte) error {
	return d.call("set an attribute of", "", func() error {
		if value == nil {
			return unix.Fremovexattr(d.fd, key)
		}
		return unix.Fsetxattr(d.fd, key, value, 0)
	})
}

func (d *folder) SyncAll() error {
	err := d.call("sync the file system of", "", func() error { return unix.Syncfs(d.fd) })
	return errors.Join(err, d.writes.syncKept())
}
