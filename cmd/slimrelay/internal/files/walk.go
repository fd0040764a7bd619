// The one way into the receiver's folder. It follows no link, so nothing is written outside:
// holding the key does not entitle a sender to that.

package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

const (
	// privateFolderMode is the mode of a new folder, until the transfer's list gives the right one.
	privateFolderMode = 0o700
	// filerelayFolderMode is the mode of a folder from filerelay, which sent none.
	filerelayFolderMode = 0o755
	// onlyIfThere, in the place of a mode, makes open create and change nothing.
	onlyIfThere = 0
)

// A walker keeps the last folder open, since files come folder by folder.
type walker struct {
	store    *store.Store
	last     tree.Folder
	lastPath string
}

// An obstacle is a file or link where a folder should be, or a folder where a file or link should be.
type obstacle struct{ path string }

func (o obstacle) Error() string { return fmt.Sprintf("%q is of another type here", o.path) }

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

// open returns a folder that is valid until the next call. It creates
// what is missing with the given mode, and makes the folders writable.
func (w *walker) open(folder string, mode uint32) (tree.Folder, error) {
	if w.last != nil && w.lastPath == folder {
		return w.last, nil
	}
	w.closeLast()
	if err := checkPath(folder); err != nil {
		return nil, err
	}
	reached := ""
	for name := range strings.SplitSeq(folder, "/") {
		reached = path.Join(reached, name)
		child, err := w.enter(cmp.Or(w.last, w.store.Top), name, mode)
		w.closeLast()
		if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) {
			return nil, obstacle{reached}
		} else if err != nil {
			return nil, err
		}
		w.last = child
	}
	if mode != onlyIfThere {
		w.lastPath = folder
	}
	return w.last, nil
}

// openParent is open for the folder that name is in.
func (w *walker) openParent(name string, mode uint32) (tree.Folder, error) {
	if err := checkPath(name); err != nil || path.Dir(name) == "." {
		return w.store.Top, err
	}
	return w.open(path.Dir(name), mode)
}

// closeLast closes the last folder, which someone may move.
func (w *walker) closeLast() {
	if w.last != nil {
		_ = w.last.Close() // not written through
	}
	w.last, w.lastPath = nil, ""
}

func (w *walker) enter(parent tree.Folder, name string, mode uint32) (tree.Folder, error) {
	info, err := parent.Stat(name)
	if errors.Is(err, fs.ErrNotExist) && mode != onlyIfThere {
		err = parent.Mkdir(name, mode)
	} else if err == nil {
		if err = w.noteFileSystem(parent, name, info); err == nil && mode != onlyIfThere {
			err = makeWritable(parent, name, info) // the list will give its mode back
		}
	}
	if err != nil {
		return nil, err
	}
	return parent.Enter(name)
}

// noteFileSystem has the next commit sync a folder that is on another file system than the store.
func (w *walker) noteFileSystem(parent tree.Folder, name string, info tree.Info) error {
	if !info.IsFolder() || info.Device == w.store.Device || w.store.Elsewhere[info.Device] != nil {
		return nil
	}
	folder, err := parent.Enter(name)
	if err == nil {
		w.store.Elsewhere[info.Device] = folder
	}
	return err
}

// makeWritable leaves all but a folder alone.
func makeWritable(parent tree.Folder, name string, info tree.Info) error {
	if !info.IsFolder() || info.Mode&0o700 == 0o700 {
		return nil
	}
	return parent.SetMode(name, info.Mode&0o7777|0o700)
}

// stat reports whether anything has the path of v, and whether that has its size and time too.
func (w *walker) stat(v version) (exists, same bool) {
	parent, err := w.openParent(v.Path, onlyIfThere)
	if err != nil {
		return false, false
	}
	info, err := parent.Stat(path.Base(v.Path))
	return err == nil, err == nil && uint64(info.Size) == v.Size && info.ModifiedNs == v.ModifiedNs
}

// setModeAndTime gives a file, folder or link its time, and its mode if setMode says so.
func setModeAndTime(parent tree.Folder, name string, mode uint16, setMode bool, modifiedNs int64) error {
	if setMode {
		// A file system with no modes, such as FAT, refuses, and the file is worth having all the same.
		err := parent.SetMode(name, uint32(mode&modeBits))
		if err != nil && !errors.Is(err, syscall.EPERM) && !errors.Is(err, syscall.ENOTSUP) {
			return err
		}
	}
	return parent.SetTime(name, modifiedNs)
}
