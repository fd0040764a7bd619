// Counting and logging every failed read.

package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"syscall"
	"time"

	"slimhub/internal/logged"
	"slimhub/internal/vfs"
)

// ReadErrors counts the reads and opens that have failed since Open. Any goroutine may ask.
func (s *Store) ReadErrors() uint64 { return s.disk.failures.Total() }

// watchedDisk sees every failed read, also those that a caller can do without.
type watchedDisk struct {
	vfs.Disk
	failures *logged.Counter
}

func watch(disk vfs.Disk, log *slog.Logger) *watchedDisk {
	return &watchedDisk{Disk: disk, failures: logged.NewCounter(log, slog.LevelError, time.Second, "a read failed; no chunk is given up for that")}
}

func (d *watchedDisk) Open(name string, mode vfs.Mode) (vfs.File, error) {
	file, err := d.Disk.Open(name, mode)
	if err == nil {
		return watchedFile{File: file, name: name, disk: d}, nil
	}
	// A file that will not open for writing stops the hub, unless descriptors are all that it lacks.
	forRead := mode == vfs.ReadOnly || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
	if forRead && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrClosed) {
		d.failures.Add(1, "error", err)
	}
	return nil, err
}

type watchedFile struct {
	vfs.File
	name string
	disk *watchedDisk
}

// ReadDirect follows each read that fails, and knows better where the fault lies.
func (f watchedFile) ReadDirect(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadDirect(p, offset)
	failure := &vfs.ReadError{Offset: offset + int64(n), Err: err}
	if err == nil || errors.Is(err, io.EOF) {
		failure = &vfs.ReadError{Offset: offset, Err: fmt.Errorf("%s: only a read past the page cache succeeded", f.disk.Path(f.name))}
	}
	f.disk.failures.Add(1, "error", failure)
	return n, err
}
