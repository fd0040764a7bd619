// The output that gives each stream a file in the receiver's folder. A file that cannot
// be written holds its own stream in the spool, and no other.
//
// A file may be rotated at any moment, so each write ends at the end of a line. The
// start of the next line, its tail, waits in the state for the rest.

package stream

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

const (
	// retryAfter is how long a file that could not be written is left alone.
	retryAfter = time.Second
	// A stream need not have lines, so a tail is written once it is over tailBytesMax, or has waited for tailPatience.
	tailBytesMax = 64 << 10
	tailPatience = 10 * time.Second
)

// Folder appends each stream to the file of its name, which it opens anew for each write.
type Folder struct {
	appender
	// held has the streams whose files could not be written.
	held map[string]hold
	// uncut has the streams whose files have bytes that were not committed, and could not be cut off yet.
	uncut map[string]bool
	// tailsDue says when each tail must be written.
	tailsDue map[string]time.Time
}

// joinBuffers are where a tail and the data after it are put together. A thousand nodes need only one.
var joinBuffers = sync.Pool{New: func() any { return new([]byte) }}

type hold struct {
	cause error
	until time.Time
}

// NewFolder returns the output for the folder that the store is in.
func NewFolder(state *State, s *store.Store) (*Folder, error) {
	f := &Folder{appender: newAppender(state, s), held: map[string]hold{}, uncut: map[string]bool{}, tailsDue: map[string]time.Time{}}
	if state.Tails == nil {
		state.Tails = map[string][]byte{}
	}
	for name := range state.Tails {
		f.tailsDue[name] = time.Now().Add(tailPatience)
	}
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

// Waits reports whether the stream's file has just refused a write, or is new and must wait for the next turn.
func (f *Folder) Waits(name string) bool {
	_, known := f.state.Lengths[name]
	return time.Now().Before(f.held[name].until) || !known && f.store.TurnIsOver()
}

func (f *Folder) Write(name string, data []byte) (int, error) {
	tailBytes := len(f.state.Tails[name])
	joined := data
	if tailBytes > 0 {
		buffer := joinBuffers.Get().(*[]byte)
		defer joinBuffers.Put(buffer)
		*buffer = append(append((*buffer)[:0], f.state.Tails[name]...), data...)
		joined = *buffer
	}
	end := bytes.LastIndexByte(joined, '\n') + 1
	if len(joined)-end > tailBytesMax {
		end = len(joined)
	}
	written, err := f.appendOrHold(name, joined[:end])
	if _, held := f.held[name]; held || err != nil { // the data that is not in the file stays in the spool
		f.setTail(name, joined[min(written, tailBytes):tailBytes])
		return max(written-tailBytes, 0), err
	}
	if tailBytes == 0 || end > 0 {
		f.tailsDue[name] = time.Now().Add(tailPatience)
	}
	f.setTail(name, joined[end:])
	return len(data), nil
}

func (f *Folder) setTail(name string, tail []byte) {
	f.store.Changed = f.store.Changed || len(tail) != len(f.state.Tails[name])
	f.state.Tails[name] = append(f.state.Tails[name][:0], tail...)
	if len(tail) == 0 {
		delete(f.state.Tails, name)
		delete(f.tailsDue, name)
	}
}

// endLine says that no more of the stream's last line will come.
func (f *Folder) endLine(name string) { delete(f.tailsDue, name) }

// writeTailIfDue writes a tail that waits no longer.
func (f *Folder) writeTailIfDue(name string) error {
	tail := f.state.Tails[name]
	if len(tail) == 0 || time.Now().Before(f.tailsDue[name]) || f.Waits(name) {
		return nil
	}
	written, err := f.appendOrHold(name, tail)
	f.setTail(name, tail[written:])
	return err
}

func (f *Folder) appendOrHold(name string, data []byte) (int, error) {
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

func (f *Folder) tellHeld(tell func(format string, args ...any)) {
	for name, held := range f.held {
		tell("stream %q cannot be written, and waits in the spool: %v", name, held.cause)
	}
}

// Finish writes the tails, so that nothing is out of sight while no receiver runs. It calls tell for each stream that is held.
func (f *Folder) Finish(tell func(format string, args ...any)) error {
	for _, name := range slices.Sorted(maps.Keys(f.state.Tails)) {
		f.endLine(name)
		if err := f.writeTailIfDue(name); err != nil {
			return err
		}
	}
	f.tellHeld(tell)
	maps.DeleteFunc(f.state.Lengths, func(name string, _ length) bool { return !f.uncut[name] })
	return nil
}
