// Package vfs is all that the store asks of the machine: one folder of files, two clocks and
// some randomness. A simulated machine can stand in for it, so that a seed replays a crash.
//
// It imports nothing of this module. A [Disk] is safe for concurrent use; a [File] is too, but for
// ReadMapped, CheckPath and the two Uncached calls. The one lock, folder.mu, keeps the
// folder's descriptor open during a call.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"time"
)

// ErrLocked means that another process holds the folder.
var ErrLocked = errors.New("another slimhub process is using it")

// ErrMoved means that the next start would not find a file that this process has open.
var ErrMoved = errors.New("the ring was deleted, moved, replaced or mounted over while in use")

// Machine is what a simulation replaces.
type Machine struct {
	Disk    Disk
	Clock   Clock
	Entropy io.Reader
	// Concurrent lets independent work overlap. A simulation leaves it off, so that a seed replays.
	Concurrent bool
}

// Job is work that was started with [Machine.Start].
type Job struct {
	// Done is closed when the work has ended.
	Done chan struct{}
	err  error
}

// Start runs work beside the caller if the machine allows, and otherwise before it returns.
func (m *Machine) Start(work func() error) *Job {
	job := &Job{Done: make(chan struct{})}
	run := func() {
		defer close(job.Done)
		job.err = work()
	}
	if m.Concurrent {
		go run()
	} else {
		run()
	}
	return job
}

// Wait returns the work's error.
func (j *Job) Wait() error {
	<-j.Done
	return j.err
}

// Mode says how a file or the folder is opened.
type Mode int

const (
	ReadOnly Mode = iota
	ReadWrite
	// Create is ReadWrite that also makes what is missing. It never truncates.
	Create
)

// Disk is one data folder. Creations, renames and removals are durable only after SyncDir.
type Disk interface {
	// Lock claims the folder until it is closed or the process ends. ReadOnly claims are shared.
	// All else but Path needs the claim, and reaches that very folder wherever its path leads later.
	Lock(mode Mode) (io.Closer, error)
	List() ([]string, error)
	Open(name string, mode Mode) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	SyncDir() error
	Space() (Space, error)
	// Path is the name as an operator would type it; the empty name gives the folder.
	Path(name string) string
}

// File is an open file. Writes and allocations are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// ReadMapped fills p through a read-only map. A map cannot say whether it failed because the file
	// is short or because the disk did: after false, ask [ReadPadded].
	ReadMapped(p []byte, offset int64) bool
	// ReadDirect is ReadAt past the page cache. It is slow, but stops only at a block that the disk cannot
	// read, where the other two may fail for a bad block megabytes away. [ReadPadded] falls back on it.
	ReadDirect(p []byte, offset int64) (int, error)
	// WriteUncached is WriteAt past the page cache, for whole blocks in a [Memory]. It waits for the disk,
	// but is durable only after Sync. Where the file system has no such writes, it is WriteAt and WriteBack.
	WriteUncached(blocks []byte, offset int64) error
	// ReadUncached is ReadAt past the page cache, for whole blocks in a [Memory]. One bad block may fail all
	// of it. Where the file system has no such reads, the error is [errors.ErrUnsupported].
	ReadUncached(blocks []byte, offset int64) (int, error)
	// CheckPath returns an error, which wraps [ErrMoved], if the folder's path and the file's name no
	// longer lead to this very file.
	CheckPath() error
	// Prefetch hints that a range is about to be read.
	Prefetch(offset, length int64)
	// WriteBack hints that a range will soon be synced, so that the disk can begin on it.
	WriteBack(offset, length int64)
	// Uncache hints that the page cache should forget what it has of the file, as far as that is written back.
	Uncache()
	// Allocate reserves disk blocks so that the file is at least this long.
	Allocate(sizeBytes int64) error
	Size() (int64, error)
	Sync() error
}

// Space describes the file system that holds the folder.
type Space struct {
	UsedBytes, FreeBytes int64
	// InMemory means that nothing on it survives a reboot, synced or not.
	InMemory bool
}

// UsedPct counts as df does: blocks reserved for root are neither used nor free.
func (s Space) UsedPct() int {
	return int(100 * float64(s.UsedBytes) / float64(max(s.UsedBytes+s.FreeBytes, 1)))
}

// Clock tells the time twice.
type Clock interface {
	// WallNs is Unix time. It may step either way.
	WallNs() int64
	// Elapsed only rises, from an arbitrary start.
	Elapsed() time.Duration
}

// WriteSync writes p and makes the file durable.
func WriteSync(file File, p []byte, offset int64) error {
	if _, err := file.WriteAt(p, offset); err != nil {
		return err
	}
	return file.Sync()
}

// With opens a file for the length of one call.
func With(disk Disk, name string, mode Mode, use func(File) error) error {
	file, err := disk.Open(name, mode)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// RemoveIfPresent removes a file that may not exist.
func RemoveIfPresent(disk Disk, name string) error {
	if err := disk.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
