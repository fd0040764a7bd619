// Failed reads: counting and logging every one, and remembering for how long chunks have had them.

package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"slimhub/internal/logged"
	"slimhub/internal/vfs"
)

// ReadPatience is how long the store waits for a failed read to come right, where going on without
// it has a cost.
const ReadPatience = 5 * time.Second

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

// unreadableRunsMax bounds the memory. Beyond it, neighbouring runs are joined.
const unreadableRunsMax = 256

// unreadableRuns holds the runs of seqs that walks could not read, in the order of their finding.
type unreadableRuns struct {
	// notEmpty lets a walk skip the lock while every read succeeds.
	notEmpty atomic.Bool
	mu       sync.Mutex
	runs     []unreadableRun
}

type unreadableRun struct {
	afterSeq, throughSeq uint64
	since                time.Duration
}

func (r unreadableRun) covers(seq uint64) bool { return seq > r.afterSeq && seq <= r.throughSeq }

// noteFailure records a failed read, and reports whether that run first failed ReadPatience ago or more.
func (u *unreadableRuns) noteFailure(afterSeq, throughSeq uint64, now time.Duration) (lasting bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.notEmpty.Store(true)
	for _, run := range u.runs {
		if run.covers(throughSeq) {
			return now-run.since >= ReadPatience
		}
	}
	if len(u.runs) > 0 {
		last := &u.runs[len(u.runs)-1]
		if (last.throughSeq == afterSeq && last.since == now) || len(u.runs) == unreadableRunsMax {
			*last = unreadableRun{min(last.afterSeq, afterSeq), max(last.throughSeq, throughSeq), now}
			return false
		}
	}
	u.runs = append(u.runs, unreadableRun{afterSeq, throughSeq, now})
	return false
}

// noteSuccess forgets a run up to a chunk that could be read, so that a later failure there waits anew.
func (u *unreadableRuns) noteSuccess(seq uint64) {
	if !u.notEmpty.Load() {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for i := range u.runs {
		if u.runs[i].covers(seq) {
			u.runs[i].afterSeq = seq
		}
	}
	u.runs = slices.DeleteFunc(u.runs, func(run unreadableRun) bool { return run.afterSeq == run.throughSeq })
	u.notEmpty.Store(len(u.runs) > 0)
}
