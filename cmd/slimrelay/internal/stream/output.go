// The outputs for streams of bytes: a file for each, or standard output for one.
//
// The state has the length of each regular file. A receiver that starts after a crash cuts the
// file back to it, because the hubs will deliver the rest again. So nothing is written twice.

package stream

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
)

// ErrNotOurs is the cause for a sound chunk that is for a receiver with other arguments.
var ErrNotOurs = errors.New("it is for another receiver")

type length struct {
	Inode uint64
	Bytes int64
}

func lengthOf(info fs.FileInfo) length { return length{info.Sys().(*syscall.Stat_t).Ino, info.Size()} }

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

// cutBack removes what was appended after the last commit.
func (a appender) cutBack(name string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	committed, known := a.state.Lengths[name]
	if now := lengthOf(info); !known || !info.Mode().IsRegular() || now.Inode != committed.Inode || now.Bytes <= committed.Bytes {
		return nil
	}
	if err := file.Truncate(committed.Bytes); err != nil {
		return err
	}
	_, err = file.Seek(0, io.SeekEnd)
	return err
}

func (a appender) append(name string, file *os.File, data []byte) (int, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return file.Write(data)
	}
	now := lengthOf(info)
	if a.state.Lengths[name] != now {
		// The file is new to us, or was rotated. What it holds already must never be cut.
		a.state.Lengths[name] = now
		if err := a.store.Commit(); err != nil {
			return 0, err
		}
	}
	written, err := file.Write(data)
	a.store.Wrote(file, written)
	a.state.Lengths[name] = length{now.Inode, now.Bytes + int64(written)}
	return written, err
}

// Folder appends each stream to the file of its name, which it opens anew for each write.
type Folder struct{ appender }

// NewFolder returns the output for the folder that the store is in.
func NewFolder(state *State, s *store.Store) (*Folder, error) {
	f := &Folder{newAppender(state, s)}
	for name := range state.Lengths {
		file, err := f.open(name, 0)
		if errors.Is(err, fs.ErrNotExist) || f.Check(name, format.Bytes) != nil {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := errors.Join(f.cutBack(name, file), file.Close()); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *Folder) open(name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(int(f.store.Folder.Fd()), name, flags|unix.O_WRONLY|unix.O_APPEND|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Check refuses a stream whose name is taken by a link or a folder.
func (f *Folder) Check(name string, kind format.Kind) error {
	var stat unix.Stat_t
	if unix.Fstatat(int(f.store.Folder.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return fmt.Errorf("stream %q cannot be written, because something other than a file has its name", name)
	}
	return checkBytes(name, kind)
}

func (f *Folder) Write(name string, data []byte) (int, error) {
	file, err := f.open(name, unix.O_CREAT)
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
	file *os.File
}

// NewSingle returns the output that writes the named stream to file.
func NewSingle(state *State, s *store.Store, name string, file *os.File) (*Single, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		s.AlsoSync = file
	}
	single := &Single{newAppender(state, s), name, file}
	return single, single.cutBack(name, file)
}

// Check refuses every stream but the one.
func (s *Single) Check(name string, kind format.Kind) error {
	if name != s.name {
		return fmt.Errorf("%w: it is part of stream %q, and --name is %q", ErrNotOurs, name, s.name)
	}
	return checkBytes(name, kind)
}

func (s *Single) Write(name string, data []byte) (int, error) { return s.append(name, s.file, data) }
