// Failed reads: counting and logging every one, and remembering for how long chunks have had them.

package store

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"slimhub/internal/vfs"
)

// ReadPatience is how long the store waits for a failed read to come right, where going on without
// it has a cost.
const ReadPatience = 5 * time.Second

// ReadErrors counts the reads and opens that have failed since Open. Any goroutine may ask.
func (s *Store) ReadErrors() uint64 { return s.disk.failures.Load() }

// watchedDisk sees every failed read, also those that a caller can do without.
type watchedDisk struct {
	vfs.Disk
	log      *slog.Logger
	logging  rate.Sometimes
	failures atomic.Uint64
}

func watch(disk vfs.Disk, log *slog.Logger) *watchedDisk {
	return &watchedDisk{Disk: disk, log: log, logging: rate.Sometimes{Interval: time.Second}}
}

func (d *watchedDisk) failed(err error) {
	total := d.failures.Add(1)
	d.logging.Do(func() {
		d.log.Error("a read failed; no chunk is given up for that", "error", err, "since_start", total)
	})
}

func (d *watchedDisk) Open(name string, mode vfs.Mode) (vfs.File, error) {
	file, err := d.Disk.Open(name, mode)
	if err == nil {
		return watchedFile{File: file, disk: d}, nil
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrClosed) {
		d.failed(err)
	}
	return nil, err
}

type watchedFile struct {
	vfs.File
	disk *watchedDisk
}

func (f watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		f.disk.failed(&vfs.ReadError{Offset: offset + int64(n), Err: err})
	}
	return n, err
}

// unreadableRunsMax bounds the memory. Beyond it, neighbouring runs are joined.
const unreadableRunsMax = 256

// unreadableRuns holds the runs of seqs that walks could not read, in the order of their finding.
type unreadableRuns struct {
	// some spares a sound disk the lock.
	some atomic.Bool
	mu   sync.Mutex
	runs []unreadableRun
}

type unreadableRun struct {
	afterSeq, throughSeq uint64
	since                time.Duration
}

func (r unreadableRun) covers(seq uint64) bool { return seq > r.afterSeq && seq <= r.throughSeq }

// lasting notes a failed read, and reports whether it first failed ReadPatience ago or more.
func (u *unreadableRuns) lasting(afterSeq, throughSeq uint64, now time.Duration) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.some.Store(true)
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

// readable forgets a run up to a chunk that could be read, so that a later failure there waits anew.
func (u *unreadableRuns) readable(seq uint64) {
	if !u.some.Load() {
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
	u.some.Store(len(u.runs) > 0)
}
