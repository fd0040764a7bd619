// Package tree is the disk seam for a program that fills a tree of folders, where vfs has one flat
// folder. The simulated disk of vfs/sim stands in for both. It is a package of its own so that the
// hub, which needs none of it, does not carry it.
//
// It imports nothing of this module. A tree is not safe for concurrent use.
package tree

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// A Folder is an open folder. Each name is one step of a path, and no call but SetMode follows a link.
//
// A change is durable only after Sync or SyncAll. Until then a power cut may keep any changes and lose
// the others, except that the changes to one name keep their order, and a folder precedes what is in it.
type Folder interface {
	io.Closer
	// Path is the name as an operator would type it. The empty name gives the folder.
	Path(name string) string
	List() ([]string, error)
	Stat(name string) (Info, error)
	// Enter opens a folder in this one.
	Enter(name string) (Folder, error)
	// Open takes the flags of [os.OpenFile].
	Open(name string, flags int, mode uint32) (File, error)
	Mkdir(name string, mode uint32) error
	Symlink(target, name string) error
	ReadLink(name string) (target string, err error)
	// Rename fails with EXDEV if to is on another file system.
	Rename(name string, to Folder, newName string) error
	// Remove removes a file, a link or an empty folder.
	Remove(name string) error
	SetMode(name string, mode uint32) error
	SetTime(name string, modifiedNs int64) error
	// Attribute returns an extended attribute of the folder, or nil if it has none.
	Attribute(key string) ([]byte, error)
	// SetAttribute removes the attribute if value is nil.
	SetAttribute(key string, value []byte) error
	// Sync makes the folder's own names and attributes durable.
	Sync() error
	// SyncAll makes every change on the folder's file system durable. It fails if the disk did not
	// take what was written to a file that has since been closed, in this folder or one on the way to it.
	SyncAll() error
}

// A File is an open file. Write is for a file that is only appended to.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.WriteCloser
	Info() (Info, error)
	// Truncate cuts the file short, or lengthens it by a hole. The next Write goes to its new end.
	Truncate(sizeBytes int64) error
	Sync() error
}

// Info describes a file, a folder or a link.
type Info struct {
	// Mode has the type and the permissions, as st_mode does.
	Mode             uint32
	Device, Inode    uint64
	Size, ModifiedNs int64
}

// IsFile reports whether it is a regular file.
func (i Info) IsFile() bool { return i.Mode&syscall.S_IFMT == syscall.S_IFREG }

// IsFolder reports whether it is a folder.
func (i Info) IsFolder() bool { return i.Mode&syscall.S_IFMT == syscall.S_IFDIR }

// With opens a file for the length of one call. A file that it creates is private.
func With(folder Folder, name string, flags int, use func(File) error) error {
	file, err := folder.Open(name, flags, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// WriteFile writes to a private file, which it creates if need be. how is [os.O_TRUNC] or [os.O_APPEND].
func WriteFile(folder Folder, name string, how int, data []byte) error {
	return With(folder, name, os.O_WRONLY|os.O_CREATE|how, func(file File) error {
		_, err := file.Write(data)
		return err
	})
}

// ReadFile returns all of a file.
func ReadFile(folder Folder, name string) (data []byte, err error) {
	err = With(folder, name, os.O_RDONLY, func(file File) error {
		data, err = io.ReadAll(Reader(file))
		return err
	})
	return data, err
}

// Reader reads a file from its start.
func Reader(file File) io.Reader { return io.NewSectionReader(file, 0, 1<<62) }
