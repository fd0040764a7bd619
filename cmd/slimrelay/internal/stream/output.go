// The outputs for streams of bytes: a file for each, or standard output for one.
//
// The state has the length of each regular file. A receiver that fails, or starts after a crash, cuts
// the file back to it, because the hubs will deliver the rest again. So nothing is written twice.

package stream

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

// ErrNotOurs is the cause for a sound chunk that is for a receiver with other arguments.
var ErrNotOurs = errors.New("it is for another receiver")

type length struct {
	Inode uint64
	Bytes int64
}

// appender is what both outputs share.
type appender struct {
	state *State
	store *store.Store
}

func newAppender(state *State, s *store.Store) appender {
	if state.Lengths == nil {
		state.Lengths = map[string]length{}
	}
	return appender{state, s}
}

func (appender) Waits(string) bool { return false }

func checkBytes(name string, kind format.Kind) error {
	if kind != format.Bytes {
		return fmt.Errorf("%w: stream %q has Zenoh samples, which need recv --publish", ErrNotOurs, name)
	}
	return nil
}

// exceededBy reports whether info is of the same file, with more in it.
func (l length) exceededBy(info tree.Info) bool {
	return info.IsFile() && info.Inode == l.Inode && info.Size > l.Bytes
}

// cutBack syncs, because once the user has moved the file away no receiver can cut it again.
func cutBack(file tree.File, committed length) error {
	info, err := file.Info()
	if err != nil || !committed.exceededBy(info) {
		return err
	}
	if err := file.Truncate(committed.Bytes); err != nil {
		return err
	}
	return file.Sync()
}

func (a appender) append(name string, file tree.File, data []byte) (int, error) {
	info, err := file.Info()
	if err != nil {
		return 0, err
	}
	if !info.IsFile() {
		return file.Write(data)
	}
	if now := (length{info.Inode, info.Size}); a.state.Lengths[name] != now {
		// The file is new to us, or was rotated. What it holds already must never be cut.
		a.state.Lengths[name] = now
		if err := a.store.Commit(); err != nil {
			return 0, err
		}
	}
	written, err := file.Write(data)
	a.state.Lengths[name] = length{info.Inode, info.Size + int64(written)}
	return written, err
}

// Folder appends each stream to the file of its name, which it opens anew for each write.
type Folder struct{ appender }

// NewFolder returns the output for the folder that the store is in.
func NewFolder(state *State, s *store.Store) (*Folder, error) {
	f := &Folder{newAppender(state, s)}
	return f, f.CutBack(state)
}

// CutBack removes what was appended since that state was committed.
func (f *Folder) CutBack(committed *State) (err error) {
	for _, name := range slices.Sorted(maps.Keys(committed.Lengths)) {
		if info, absent := f.store.Top.Stat(name); absent == nil && committed.Lengths[name].exceededBy(info) {
			err = errors.Join(err, tree.With(f.store.Top, name, os.O_WRONLY, func(file tree.File) error { return cutBack(file, committed.Lengths[name]) }))
		}
	}
	return err
}

// open does not wait for a reader, should the name be a pipe's.
func (f *Folder) open(name string, flags int) (tree.File, error) {
	return f.store.Top.Open(name, flags|os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0o644)
}

// Check refuses a stream whose name is taken by a link or a folder.
func (f *Folder) Check(name string, kind format.Kind) error {
	if info, err := f.store.Top.Stat(name); err == nil && !info.IsFile() {
		return fmt.Errorf("stream %q cannot be written, because something other than a file has its name", name)
	}
	return checkBytes(name, kind)
}

func (f *Folder) Write(name string, data []byte) (int, error) {
	file, err := f.open(name, os.O_CREATE)
	if err != nil {
		return 0, err
	}
	written, err := f.append(name, file, data)
	return written, errors.Join(err, file.Close())
}

// Single writes one stream to a file or a pipe that is already open.
type Single struct {
	appender
	name string
	file tree.File
}

// NewSingle returns the output that writes the named stream to file.
func NewSingle(state *State, s *store.Store, name string, file tree.File) (*Single, error) {
	info, err := file.Info()
	if err != nil {
		return nil, err
	}
	if info.IsFile() {
		s.AlsoSync = file
	}
	single := &Single{newAppender(state, s), name, file}
	return single, single.CutBack(state)
}

// CutBack removes what was appended since that state was committed.
func (s *Single) CutBack(committed *State) error { return cutBack(s.file, committed.Lengths[s.name]) }

// Check refuses every stream but the one.
func (s *Single) Check(name string, kind format.Kind) error {
	if name != s.name {
		return fmt.Errorf("%w: it is part of stream %q, and --name is %q", ErrNotOurs, name, s.name)
	}
	return checkBytes(name, kind)
}

func (s *Single) Write(name string, data []byte) (int, error) { return s.append(name, s.file, data) }
