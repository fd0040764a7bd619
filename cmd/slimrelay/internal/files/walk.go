// The one way into the receiver's folder. It follows no link, so nothing is written outside:
// holding the key does not entitle a sender to that.

package files

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"slimhub/cmd/slimrelay/internal/store"
)

const (
	// A new folder is private until the transfer's list gives its mode.
	privateFolderMode   = 0o700
	filerelayFolderMode = 0o755
	// onlyIfThere makes open create and change nothing.
	onlyIfThere = 0
)

// A tree keeps the last folder open, since files come folder by folder.
type tree struct {
	top      *os.File
	last     *os.File
	lastPath string
}

func checkPath(name string) error {
	if !filepath.IsLocal(name) || path.Clean(name) != name || name == "." {
		return errors.New("the path is not inside the folder")
	}
	if first, _, _ := strings.Cut(name, "/"); strings.EqualFold(first, store.Name) {
		return errors.New("the path is the receiver's own")
	}
	return nil
}

// checkLink allows ".." only at the start of a target. Anywhere else it could
// follow another link, and the text would not show where it leads.
func checkLink(name, target string) error {
	steps := strings.Split(target, "/")
	for len(steps) > 0 && (steps[0] == ".." || steps[0] == ".") {
		steps = steps[1:]
	}
	if path.IsAbs(target) || slices.Contains(steps, "..") || !filepath.IsLocal(path.Join(path.Dir(name), target)) {
		return fmt.Errorf("it is a link to %q, which may lead out of the folder", target)
	}
	return checkPath(name)
}

// open returns the descriptor of a folder, valid until the next call. It
// creates what is missing with the given mode, and makes the folders writable.
func (t *tree) open(folder string, mode uint32) (int, error) {
	if t.last != nil && t.lastPath == folder {
		return int(t.last.Fd()), nil
	}
	t.closeLast()
	if err := checkPath(folder); err != nil {
		return -1, err
	}
	for name := range strings.SplitSeq(folder, "/") {
		child, err := openChild(int(cmp.Or(t.last, t.top).Fd()), name, mode)
		t.closeLast()
		if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
			return -1, fmt.Errorf("%q is a link or a file here, and not a folder", name)
		} else if err != nil {
			return -1, err
		}
		t.last = os.NewFile(uintptr(child), name)
	}
	if mode != onlyIfThere {
		t.lastPath = folder
	}
	return int(t.last.Fd()), nil
}

// openParent is open for the folder that name is in.
func (t *tree) openParent(name string, mode uint32) (int, error) {
	if err := checkPath(name); err != nil {
		return -1, err
	}
	if path.Dir(name) == "." {
		return int(t.top.Fd()), nil
	}
	return t.open(path.Dir(name), mode)
}

// closeLast closes the last folder, which someone may move.
func (t *tree) closeLast() {
	if t.last != nil {
		_ = t.last.Close() // not written through
	}
	t.last, t.lastPath = nil, ""
}

func openChild(parent int, name string, mode uint32) (int, error) {
	if mode != onlyIfThere {
		var stat unix.Stat_t
		err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
		if errors.Is(err, unix.ENOENT) {
			err = unix.Mkdirat(parent, name, mode)
		} else if err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR && stat.Mode&0o700 != 0o700 {
			err = unix.Fchmodat(parent, name, stat.Mode&0o7777|0o700, 0) // the list will give its mode back
		}
		if err != nil {
			return -1, err
		}
	}
	return unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// stat reports whether anything has the path of v, and whether that has its size and time too.
func (t *tree) stat(v version) (exists, same bool) {
	parent, err := t.openParent(v.Path, onlyIfThere)
	var stat unix.Stat_t
	if err != nil || unix.Fstatat(parent, path.Base(v.Path), &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return false, false
	}
	return true, uint64(stat.Size) == v.Size && stat.Mtim.Nano() == v.ModifiedNs
}

// setModeAndTime gives a file, folder or link its time, and all but a link its mode.
func setModeAndTime(parent int, name string, mode uint16, setMode bool, modifiedNs int64) error {
	if setMode {
		// A file system with no modes, such as FAT, refuses, and the file is worth having all the same.
		err := unix.Fchmodat(parent, name, uint32(mode&modeBits), 0)
		if err != nil && !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.ENOTSUP) {
			return err
		}
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(modifiedNs)}
	return unix.UtimesNanoAt(parent, name, times, unix.AT_SYMLINK_NOFOLLOW)
}
