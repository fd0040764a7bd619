// Seeing whether a file has a writer. The kernel grants a lease for reading only while nobody has the file open for
// writing, whichever user or container that is in.

package watch

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

var (
	errHasWriter = errors.New("it is open for writing")
	errRemote    = errors.New("other machines can write to this file system")
	// remote are the file systems whose writers this kernel does not know.
	remote = []uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.V9FS_MAGIC}
)

// lease takes a lease, which makes any new writer wait until the file is closed.
func lease(file *os.File) error {
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) == nil && slices.Contains(remote, uint32(system.Type)) {
		return errRemote
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if errors.Is(err, unix.EAGAIN) {
		return errHasWriter
	}
	return err
}

// whileIdle calls act, and reports true, if a pending file has no writer and is as it was. Otherwise the file
// waits again. act must be quick.
func (w *watcher) whileIdle(name string, act func()) bool {
	c := w.pending[name]
	if c.stamp.mode.IsRegular() {
		// A file that does not open is reported when it is read.
		if file, err := os.OpenFile(w.local(name), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0); err == nil {
			defer func() { _ = file.Close() }() // only ends the lease
			if err := lease(file); errors.Is(err, errHasWriter) {
				c.due = w.now() + max(w.Quiet, busyPause)
				return false
			} else if err != nil && !w.blind {
				w.blind = true
				w.Log.Warn("cannot see who has a file open, so only --quiet guards against a writer that pauses: "+
					"seeing that takes a local file system, and the file's owner or CAP_LEASE", "path", w.local(name), "cause", err)
			}
		}
	}
	if w.check(name); w.pending[name] != c {
		return false
	}
	act()
	return true
}
