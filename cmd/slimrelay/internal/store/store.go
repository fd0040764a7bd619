// Package store is what a receiver keeps on disk: the folder .slimrelay, and the one step that makes work durable.
//
// A receiver writes files without syncing them, and notes what it did in its state. Commit then
// syncs the whole file system once, and replaces the state file. So the saved state never
// records bytes that are not on disk, and work that it does not record is done again.
// After any error the receiver exits without another Commit.
//
// Of slimhub, the package imports only status and vfs/tree. Its caller's lock guards a Store.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"slimhub/cmd/slimrelay/internal/status"
	"slimhub/internal/vfs/tree"
)

// Name is the store's name in the receiver's folder.
const Name = ".slimrelay"

const (
	stateFile = "state"
	nextFile  = "state.next"
	// attribute holds the state while there is no store, so that a finished copy has no file of ours in it.
	attribute = "user.slimrelay"
)

// folderNames names Parts, Spool and Aside.
var folderNames = []string{"parts", "spool", "aside"}

// A Store belongs to the one receiver that has locked the folder it is in.
type Store struct {
	// Top is the folder that the store is in.
	Top tree.Folder
	// Parts holds the files that have no name yet, and Spool the pieces of streams that wait their turn.
	// Aside holds what came and could not be used, which only the user removes.
	Parts, Spool, Aside tree.Folder
	// Changed is set by whoever changes the state. Commit leaves it set, since a stream also commits
	// in the middle of a batch, and the files that became ready in that batch still need their names.
	Changed bool
	// AlsoSync is a file that Commit syncs as well, since it may be on another file system.
	AlsoSync tree.File
	// Elsewhere has, by device, a folder on each other file system that has changed. Commit syncs and closes them.
	Elsewhere map[uint64]tree.Folder
	// Device is that of the store's own file system.
	Device uint64
	Log    *slog.Logger
	// Effort is what this turn has cost, counted in small files. From EffortMax on, unless that is 0, whatever
	// is costly waits on disk for the next turn, so that one node's flood holds up no other node.
	Effort, EffortMax int

	self     tree.Folder
	state    any
	problems problems
}

// Open creates the store in top if need be, and reads the saved state into state.
func Open(top tree.Folder, state any, log *slog.Logger) (_ *Store, err error) {
	s := &Store{Top: top, Elsewhere: map[uint64]tree.Folder{}, state: state, Log: log}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	s.self, err = makeAndEnter(top, Name)
	for i, folder := range []*tree.Folder{&s.Parts, &s.Spool, &s.Aside} {
		if err == nil {
			*folder, err = makeAndEnter(s.self, folderNames[i])
		}
	}
	if err != nil {
		return nil, err
	}
	info, err := s.self.Stat(".")
	if err != nil {
		return nil, err
	}
	s.Device = info.Device
	if err := s.load(state, &s.problems); err != nil {
		return nil, fmt.Errorf("reading the state in %s: %w", s.Path(), err)
	}
	// A receiver that was killed may have left a state that is in memory only.
	if err := s.Commit(); err != nil {
		return nil, err
	}
	_ = top.SetAttribute(attribute, nil) // usually there is none, and the file wins over it
	return s, nil
}

func makeAndEnter(parent tree.Folder, name string) (tree.Folder, error) {
	if err := parent.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return parent.Enter(name)
}

// Close lets go of the store's folders, and commits nothing.
func (s *Store) Close() {
	for _, folder := range append(slices.Collect(maps.Values(s.Elsewhere)), s.self, s.Parts, s.Spool, s.Aside) {
		if folder != nil {
			_ = folder.Close() // only held to reach what is in it
		}
	}
}

// TurnIsOver reports whether costly work must wait.
func (s *Store) TurnIsOver() bool { return s.EffortMax > 0 && s.Effort >= s.EffortMax }

// Path is where the user finds the store.
func (s *Store) Path() string { return s.self.Path("") }

// Commit makes durable all that has been written, and then the state.
func (s *Store) Commit() error {
	if err := s.Prepare(); err != nil {
		return err
	}
	return CommitPrepared(s)
}

// Prepare is the part of Commit that concerns this store alone.
func (s *Store) Prepare() error {
	encoded, err := s.encode()
	if err != nil {
		return err
	}
	if err := tree.WriteFile(s.self, nextFile, os.O_TRUNC, encoded); err != nil {
		return err
	}
	if s.AlsoSync != nil {
		if err := s.AlsoSync.Sync(); err != nil {
			return err
		}
	}
	for device, folder := range s.Elsewhere {
		delete(s.Elsewhere, device)
		if err := errors.Join(folder.SyncAll(), folder.Close()); err != nil {
			return err
		}
	}
	return nil
}

// CommitPrepared is the rest of Commit, for any number of stores on one file system.
func CommitPrepared(stores ...*Store) error {
	if len(stores) == 0 {
		return nil
	}
	if err := stores[0].self.SyncAll(); err != nil {
		return err
	}
	for _, s := range stores {
		if err := s.self.Rename(nextFile, s.self, stateFile); err != nil {
			return err
		}
	}
	if len(stores) > 1 {
		return stores[0].self.SyncAll()
	}
	return stores[0].self.Sync()
}

// ReadCommitted reads into state what the next start will find. It is for a receiver that has failed,
// whose last Commit may have replaced the state and not synced that.
func (s *Store) ReadCommitted(state any) error {
	return errors.Join(s.load(state, &problems{}), s.self.Sync())
}

// IsFatal tells trouble with this machine, which stops the receiver, from trouble with one path.
func IsFatal(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}, errno)
}

// Sweep removes the files of Parts or Spool that the state does not need: those that it has let go of,
// and those that a crash has left. Call it only while the state is as it was committed.
func Sweep(folder tree.Folder, needed func(name string) bool) error {
	names, err := folder.List()
	for _, name := range names {
		if err == nil && !needed(name) {
			err = folder.Remove(name)
		}
	}
	return err
}

// RemoveIfEmpty follows the last Commit. If the store holds nothing but the state, and that fits an
// extended attribute of the folder, it moves the state there and removes the store.
func (s *Store) RemoveIfEmpty() error {
	for _, name := range folderNames {
		if s.self.Remove(name) != nil {
			return nil // it is not empty
		}
	}
	encoded, err := s.encode()
	if err != nil {
		return err
	}
	if s.Top.SetAttribute(attribute, encoded) != nil {
		return nil // the store stays, which is as safe
	}
	if err := s.Top.Sync(); err != nil {
		return err
	}
	if err := s.self.Remove(stateFile); err != nil {
		return err
	}
	if err := Sweep(s.self, func(name string) bool { return !strings.HasPrefix(name, status.FileName) }); err != nil {
		return err
	}
	return s.Top.Remove(Name)
}
