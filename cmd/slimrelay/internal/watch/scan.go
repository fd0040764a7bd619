// Finding the files that are pending, by a walk of the whole folder or from a hint.

package watch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A stamp tells one version of a file from another. It has no inode, which a remount may change. The time of the
// last change catches a writer that puts the time of modification back. Of a folder it has only the mode.
type stamp struct {
	mode                        fs.FileMode
	size, modifiedNs, changedNs int64
}

func stampOf(info fs.FileInfo) stamp {
	if info.IsDir() {
		return stamp{mode: info.Mode()}
	}
	return stamp{info.Mode(), info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ctim.Nano()}
}

func (s stamp) encode() string {
	encoded := make([]byte, 0, 40)
	for _, number := range []int64{int64(s.mode), s.size, s.modifiedNs, s.changedNs} {
		encoded = binary.AppendVarint(encoded, number)
	}
	return string(encoded)
}

func (w *watcher) local(name string) string { return filepath.Join(w.Folder, name) }

func (w *watcher) excluded(name string) bool {
	return path.Base(name)[0] == '.' || w.local(name) == w.StateFolder || slices.ContainsFunc(w.Exclude, func(pattern string) bool {
		return slices.ContainsFunc([]string{path.Base(name), name, "/" + name, w.local(name)}, func(spelling string) bool {
			matched, _ := path.Match(path.Clean(pattern), spelling) // the command line has checked its form
			return matched
		})
	})
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// check brings one name up to date, and reports whether it is a folder.
func (w *watcher) check(name string) (isFolder bool) {
	info, err := os.Lstat(w.local(name))
	if err != nil || info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
		delete(w.pending, name)
		if err == nil || isGone(err) {
			w.State.Set(fileKey+name, "")
		} else {
			w.noteUnreadable(path.Dir(name), err)
		}
		return false
	}
	s := stampOf(info)
	if w.isSent(name, s) && (w.MayRemove == nil || info.IsDir()) {
		delete(w.pending, name)
	} else if c := w.pending[name]; c == nil || c.stamp != s {
		w.pending[name] = &candidate{stamp: s, due: w.now() + w.Quiet}
	}
	return info.IsDir()
}

func (w *watcher) noteUnreadable(folder string, cause error) {
	if w.unreadable[folder] == "" {
		w.unreadable[folder] = fmt.Sprintf("a folder is not watched: %v", cause)
	}
}

// scan walks the whole folder, and forgets the files that have gone.
func (w *watcher) scan() {
	told := w.unreadable
	w.unreadable = map[string]string{}
	found, known := w.walk("")
	for folder, trouble := range w.unreadable {
		if told[folder] == "" {
			w.Log.Error(trouble)
		}
	}
	for range w.State.Under(fileKey) {
		known--
	}
	// An empty folder may be a disk that is not mounted yet, whose files should not be sent again.
	if known == 0 || found == 0 {
		return
	}
	for name := range w.State.Under(fileKey) {
		if _, err := os.Lstat(w.local(name)); isGone(err) {
			w.State.Set(fileKey+name, "")
		}
	}
}

// walk checks all that is in a folder. It counts what it found, and how much of that the journal knows.
func (w *watcher) walk(folder string) (found, known int) {
	w.hints.Watch(w.local(folder)) // first, so that nothing falls between the reading and the hints
	dir, err := os.OpenFile(w.local(folder), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	defer func() { _ = dir.Close() }() // only read from, if it was opened
	for err == nil {
		var names []string
		names, err = dir.Readdirnames(1024)
		for _, name := range names {
			name = path.Join(folder, name)
			if w.excluded(name) {
				continue
			}
			if w.check(name) {
				foundBelow, knownBelow := w.walk(name)
				found, known = found+foundBelow, known+knownBelow
			}
			if found++; w.State.Get(fileKey+name) != "" {
				known++
			}
		}
	}
	if !errors.Is(err, io.EOF) && (folder == "" || !isGone(err)) {
		w.noteUnreadable(folder, err)
	}
	return found, known
}

// takeHints checks the names in events, and reports whether hints were lost.
func (w *watcher) takeHints(events []byte) (overflowed bool) {
	paths, overflowed := w.hints.Paths(events)
	slices.Sort(paths)
	for _, local := range slices.Compact(paths) {
		name := strings.TrimPrefix(strings.TrimPrefix(local, w.Folder), "/")
		if !w.excluded(name) && w.check(name) {
			w.walk(name)
		}
	}
	return overflowed
}
