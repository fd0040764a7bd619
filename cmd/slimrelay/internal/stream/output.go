// What the outputs for streams of bytes share, and the one for standard output. The other is in folder.go.
//
// The state has the length of each regular file. A receiver that fails, or starts after a crash, cuts
// the file back to it, because the hubs will deliver the rest again. So nothing is written twice.

package stream

import (
	"errors"
	"fmt"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

// ErrNotOurs is the cause for a sound chunk that is for a receiver with other arguments.
var ErrNotOurs = errors.New("it is for another receiver")

// commitEffort is about how many small files cost as much as a commit.
const commitEffort = 128

type length struct {
	Inode uint64
	Bytes int64
}

// An Appender is an Output that writes to files.
type Appender interface {
	Output
	// CutBack removes what was appended since that state was committed.
	CutBack(committed *State) error
	// Finish comes before the last commit. It forgets the lengths of the files, so that the user may add to them.
	Finish(tell func(format string, args ...any)) error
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

func checkBytes(name string, kind format.Kind) error {
	if kind == format.Samples {
		return fmt.Errorf("%w: stream %q has Zenoh samples, which need recv --publish", ErrNotOurs, name)
	}
	return nil
}

// exceededBy reports whether info is of the same file, with more in it.
func (l length) exceededBy(info tree.Info) bool {
	return info.IsFile() && info.Inode == l.Inode && info.Size > l.Bytes
}

// cutBack syncs, because once the user has moved the file away no receiver can cut it again.
// It does so even with nothing to cut: the last receiver may have been killed between its cut and its sync.
func cutBack(file tree.File, committed length) error {
	info, err := file.Info()
	if err != nil || !info.IsFile() || info.Inode != committed.Inode {
		return err
	}
	if info.Size > committed.Bytes {
		if err := file.Truncate(committed.Bytes); err != nil {
			return err
		}
	}
	return file.Sync()
}

// A commitFailure stops the receiver, whatever its cause.
type commitFailure struct{ error }

func (f commitFailure) Unwrap() error { return f.error }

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
		a.store.Effort += commitEffort
		if err := a.store.Commit(); err != nil {
			return 0, commitFailure{err}
		}
	}
	written, err := file.Write(data)
	a.state.Lengths[name] = length{info.Inode, info.Size + int64(written)}
	return written, err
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

// Finish has nothing to tell.
func (s *Single) Finish(func(string, ...any)) error {
	clear(s.state.Lengths)
	return nil
}

// Check refuses every stream but the one.
func (s *Single) Check(name string, kind format.Kind) error {
	if name != s.name {
		return fmt.Errorf("%w: it is part of stream %q, and --name is %q", ErrNotOurs, name, s.name)
	}
	return checkBytes(name, kind)
}

// Waits is never true: a full pipe makes Write wait instead.
func (*Single) Waits(string) bool { return false }

func (s *Single) Write(name string, data []byte) (int, error) { return s.append(name, s.file, data) }
