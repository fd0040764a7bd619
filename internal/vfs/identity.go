// Whether a path still leads to an open file. This runs between every sync and its ACKs, so it
// takes one system call and allocates nothing.

package vfs

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// identity tells a file from all others for as long as it is open.
type identity struct{ device, inode uint64 }

func (f *file) CheckPath() error {
	if f.cPath == nil {
		var stat unix.Stat_t
		if err := unix.Fstat(f.fd, &stat); err != nil {
			return f.failure("stat", err)
		}
		f.identity, f.cPath = identity{stat.Dev, stat.Ino}, append([]byte(f.absolutePath), 0)
	}
	var found identity
	err := uninterrupted(func() (err error) {
		found, err = identityAt(f.cPath)
		return err
	})
	switch {
	case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR):
		return fmt.Errorf("%s is gone: %w", f.Name(), ErrMoved)
	case err != nil:
		return f.failure("stat", err)
	case found != f.identity:
		return fmt.Errorf("%s is now another file: %w", f.Name(), ErrMoved)
	}
	return nil
}

// identityAt makes the system call itself, since unix.Statx copies the path to the heap. It asks for
// no times: once they have been asked for, Linux 6.13 and later update the inode at the next write.
func identityAt(cPath []byte) (identity, error) {
	var statx unix.Statx_t
	workingDir := unix.AT_FDCWD
	_, _, errno := unix.Syscall6(unix.SYS_STATX, uintptr(workingDir), uintptr(unsafe.Pointer(&cPath[0])),
		0, unix.STATX_INO, uintptr(unsafe.Pointer(&statx)), 0)
	switch errno {
	case 0:
		return identity{unix.Mkdev(statx.Dev_major, statx.Dev_minor), statx.Ino}, nil
	case unix.ENOSYS, unix.EPERM: // Linux before 4.11, or a container's filter of that age
		var stat unix.Stat_t
		err := unix.Stat(string(cPath[:len(cPath)-1]), &stat)
		return identity{stat.Dev, stat.Ino}, err
	default:
		return identity{}, errno
	}
}
