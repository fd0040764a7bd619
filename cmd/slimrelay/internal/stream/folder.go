// The output that gives each stream a file in the receiver's folder. A file that cannot
// be written holds its own stream in the spool, and no other.

package stream

import (
	"errors"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

// retryAfter is how long a file that could not be written is left alone.
const retryAfter = time.Second

// Folder appends each stream to the file of its name, which it opens anew for each write.
type Folder struct {
	appender
	// held has the streams whose files could not be written.
	held map[string]hold
	// uncut has the streams whose files have bytes that were not committed, and could not be cut off yet.
	uncut map[string]bool
}

type hold struct {
	cause error
	until time.Time
}

// NewFolder returns the output for the folder that the store is in.
func NewFolder(state *State, s *store.Store) (*Folder, error) {
	f := &Folder{appender: newAppender(state, s), held: map[string]hold{}, uncut: map[string]bool{}}
	if err := f.CutBack(state); store.IsFatal(err) {
		return nil, err
	}
	return f, nil
}

// CutBack removes what was appended since that state was committed.
func (f *Folder) CutBack(committed *State) (err error) {
	for _, name := range slices.Sorted(maps.Keys(committed.Lengths)) {
		if info, absent := f.store.Top.Stat(name); absent == nil && committed.Lengths[name].exceededBy(info) {
			failure := tree.With(f.store.Top, name, os.O_WRONLY, func(file tree.File) error { return cutBack(file, committed.Lengths[name]) })
			f.uncut[name] = failure != nil
			if failure != nil && !store.IsFatal(err) { // the error to return is the gravest
				err = failure
			}
		}
	}
	return err
}

// Check refuses streams of samples.
func (f *Folder) Check(name string, kind format.Kind) error { return checkBytes(name, kind) }

// Waits reports whether the stream's file has just refused a write.
func (f *Folder) Waits(name string) bool { return time.Now().Before(f.held[name].until) }

func (f *Folder) Write(name string, data []byte) (int, error) {
	written, err := f.appendByName(name, data)
	_, wasHeld := f.held[name]
	if err == nil && wasHeld {
		delete(f.held, name)
		f.store.Log.Warn("a stream goes on, since its file can be written again", "stream", name)
	}
	if err == nil || store.IsFatal(err) || errors.As(err, &commitFailure{}) {
		return written, err
	}
	if !wasHeld {
		f.store.Log.Error("a stream waits in the spool until its file can be written", "stream", name, "cause", err)
	}
	f.held[name] = hold{err, time.Now().Add(retryAfter)}
	return written, nil
}

func (f *Folder) appendByName(name string, data []byte) (written int, err error) {
	if info, err := f.store.Top.Stat(name); err == nil && !info.IsFile() {
		return 0, errors.New("something other than a file has its name")
	}
	// The name may have become a pipe's just now, and opening that must not wait for a reader.
	file, err := f.store.Top.Open(name, os.O_CREATE|os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return 0, err
	}
	if f.uncut[name] {
		err = cutBack(file, f.state.Lengths[name])
	}
	if err == nil {
		delete(f.uncut, name)
		written, err = f.append(name, file, data)
	}
	return written, errors.Join(err, file.Close())
}

// Finish calls tell for each stream that is held.
func (f *Folder) Finish(tell func(format string, args ...any)) error {
	for name, held := range f.held {
		tell("stream %q cannot be written, and waits in the spool: %v", name, held.cause)
	}
	maps.DeleteFunc(f.state.Lengths, func(name string, _ length) bool { return !f.uncut[name] })
	return nil
}
