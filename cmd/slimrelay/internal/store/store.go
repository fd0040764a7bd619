// Package store is what a receiver keeps on disk: the folder .slimrelay, and the one step that makes work durable.
//
// A receiver writes files without syncing them, and notes what it did in its state. Commit then
// syncs the whole file system once, and replaces the state file. So the saved state never
// records bytes that are not on disk, and work that it does not record is done again.
// After any error the receiver exits without another Commit.
//
// The package imports nothing of slimhub. Its caller's lock guards a Store.
package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Name is the store's name in the receiver's folder.
const Name = ".slimrelay"

// The folders of a store.
const (
	Parts = "parts" // files that are not whole yet
	Spool = "spool" // pieces of streams that wait their turn
	Aside = "aside" // what came and could not be used; only the user removes it
)

const (
	stateFile = "state"
	nextFile  = "state.next"
	// attribute holds the state while there is no store, so that a finished copy has no file of ours in it.
	attribute = "user.slimrelay"
)

// writeBackBytes is enough for one efficient write to the disk.
const writeBackBytes = 512 << 10

// A Store is locked by one receiver.
type Store struct {
	*os.Root
	// Folder is the folder that the store is in.
	Folder *os.File
	// Changed is set by whoever changes the state. Commit leaves it set, since a stream also commits
	// in the middle of a batch, and the files that became ready in that batch still need their names.
	Changed bool
	// AlsoSync is a file that Commit syncs as well, since it may be on another file system.
	AlsoSync *os.File
	Log      *slog.Logger

	self     *os.File
	state    any
	problems problems
	obsolete []string
	// cachedBytes have been written since the disk was last started.
	cachedBytes int
}

// Open creates folder and its store if need be, and reads the saved state into state.
func Open(folder string, state any, log *slog.Logger) (s *Store, err error) {
	s = &Store{state: state, Log: log}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, err
	}
	s.Folder, err = os.Open(folder)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(s.Folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("another slimrelay recv is using %s", folder)
	} else if err != nil {
		return nil, fmt.Errorf("locking %s: %w", folder, err)
	}
	path := filepath.Join(folder, Name)
	for _, name := range []string{Parts, Spool, Aside} {
		if err := os.MkdirAll(filepath.Join(path, name), 0o700); err != nil {
			return nil, err
		}
	}
	s.Root, err = os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	s.self, err = s.Open(".")
	if err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		return nil, fmt.Errorf("reading the state in %s: %w", path, err)
	}
	// A receiver that was killed may have left a state that is in memory only.
	if err := s.Commit(); err != nil {
		return nil, err
	}
	_ = unix.Fremovexattr(int(s.Folder.Fd()), attribute) // usually there is none, and the file wins over it
	return s, nil
}

func (s *Store) load() error {
	encoded, err := s.ReadFile(stateFile)
	if !errors.Is(err, fs.ErrNotExist) {
		if err != nil {
			return err
		}
		return s.decode(encoded)
	}
	encoded = make([]byte, 64<<10) // Linux's limit
	size, err := unix.Fgetxattr(int(s.Folder.Fd()), attribute, encoded)
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) {
		return nil
	} else if err != nil {
		return err
	}
	return s.decode(encoded[:size])
}

// Wrote notes a write to a regular file. Now and then it starts the disk on that file, so that
// Commit has less to wait for. It does not wait itself, so Commit still sees every write error.
func (s *Store) Wrote(file *os.File, bytes int) {
	s.cachedBytes += bytes
	if s.cachedBytes >= writeBackBytes {
		s.cachedBytes = 0
		_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	}
}

// Commit makes durable all that has been written, and then the state.
func (s *Store) Commit() error {
	encoded, err := s.encode()
	if err != nil {
		return err
	}
	if err := s.WriteFile(nextFile, encoded, 0o600); err != nil {
		return err
	}
	if s.AlsoSync != nil {
		if err := s.AlsoSync.Sync(); err != nil {
			return err
		}
	}
	if err := unix.Syncfs(int(s.self.Fd())); err != nil {
		return fmt.Errorf("syncing the file system of %s: %w", s.Folder.Name(), err)
	}
	if err := s.Rename(nextFile, stateFile); err != nil {
		return err
	}
	if err := s.self.Sync(); err != nil {
		return err
	}
	for _, name := range s.obsolete {
		if err := s.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	s.obsolete = s.obsolete[:0]
	return nil
}

// RemoveLater removes a file once a state that does not need it is durable.
func (s *Store) RemoveLater(name string) { s.obsolete = append(s.obsolete, name) }

// RemoveUnneeded removes the files in one of the store's folders that a crash has left, and the state does not need.
func (s *Store) RemoveUnneeded(folder string, needed func(name string) bool) error {
	dir, err := s.Open(folder)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }() // only read from
	for {
		names, err := dir.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if needed(name) {
				continue
			}
			if err := s.Remove(folder + "/" + name); err != nil {
				return err
			}
		}
	}
}

// RemoveIfEmpty follows the last Commit. If the store holds nothing but the state, and that fits an
// extended attribute of the folder, it moves the state there and removes the store.
func (s *Store) RemoveIfEmpty() error {
	for _, name := range []string{Parts, Spool, Aside} {
		if s.Remove(name) != nil {
			return nil // it is not empty
		}
	}
	encoded, err := s.encode()
	if err != nil {
		return err
	}
	if unix.Fsetxattr(int(s.Folder.Fd()), attribute, encoded, 0) != nil {
		return nil // the store stays, which is as safe
	}
	if err := s.Folder.Sync(); err != nil {
		return err
	}
	if err := s.Remove(stateFile); err != nil {
		return err
	}
	return os.Remove(s.Name())
}
