// The disk's limit: how fast a loop that does nothing else can write and sync.

package rig

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// BareLoop is a way to write and sync. Each of the writers syncs after each of its writes.
type BareLoop struct {
	Direct              bool
	Writers, WriteBytes int
}

// Run writes to a newly allocated file, as on a ring's first lap, until the time is up or the file is full.
// It returns what was synced, and the processor time of that. ok is false if the file system refuses this way.
func (l BareLoop) Run(ctx context.Context, dir string, fileBytes int64, duration time.Duration) (_ Transfer, processor time.Duration, ok bool) {
	file := allocate(dir, fileBytes)
	defer func() { Must(file.Close()) }()
	if l.Direct {
		_, err := unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT)
		if errors.Is(err, unix.EINVAL) {
			return Transfer{}, 0, false
		}
		Must(err)
	}
	// A direct write needs aligned memory, and is quickest from huge pages.
	aligned := Get(unix.Mmap(-1, 0, len(noise()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))
	defer func() { Must(unix.Munmap(aligned)) }()
	_ = unix.Madvise(aligned, unix.MADV_HUGEPAGE) // only a hint
	copy(aligned, noise())

	var claimed, synced atomic.Int64
	var writers errgroup.Group
	size, began, before := int64(l.WriteBytes), time.Now(), processorTime(os.Getpid())
	for range l.Writers {
		writers.Go(func() error {
			for time.Since(began) < duration && ctx.Err() == nil {
				offset := claimed.Add(size) - size
				if offset+size > fileBytes {
					break
				}
				_, err := file.WriteAt(aligned[offset%int64(len(aligned)):][:size], offset)
				if err := errors.Join(err, syscall.Fdatasync(int(file.Fd()))); err != nil {
					return err
				}
				synced.Add(1)
			}
			return ctx.Err()
		})
	}
	Must(writers.Wait())
	return Transfer{synced.Load(), synced.Load() * size, time.Since(began)}, processorTime(os.Getpid()) - before, true
}
