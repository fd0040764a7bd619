// Package notify gives hints that something has changed in a folder, by inotify. A hint may be missing, as on a
// network file system, so its user also looks on a timer.
//
// It imports nothing of slimhub. One goroutine calls a Hints.
package notify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

const events = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ONLYDIR

// Hints watches folders. Until its user takes the hints, they gather in the kernel and wake nobody.
type Hints struct {
	// Ready gives the kernel's events, for Paths.
	Ready <-chan []byte

	log     *slog.Logger
	fd      int
	file    *os.File
	folders map[uint32]string
	closed  chan struct{}
	warning sync.Once
}

// New never fails: where the kernel gives no hints, it says so, and the timer remains.
func New(log *slog.Logger) *Hints {
	ready := make(chan []byte)
	h := &Hints{Ready: ready, log: log, folders: map[uint32]string{}, closed: make(chan struct{})}
	var err error
	if h.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		h.warn(err)
		return h
	}
	h.file = os.NewFile(uintptr(h.fd), "inotify")
	go func() {
		buffer := make([]byte, 64<<10)
		for {
			size, err := h.file.Read(buffer)
			if err != nil {
				return // it was closed
			}
			select {
			case ready <- bytes.Clone(buffer[:size]):
			case <-h.closed:
				return
			}
		}
	}()
	return h
}

func (h *Hints) warn(cause error) {
	h.warning.Do(func() {
		h.log.Warn("inotify is at a limit, so changes are found only by a timer: raise the sysctls under fs.inotify", "cause", cause)
	})
}

// Watch adds a folder, without those in it. It may be called again for the same one.
func (h *Hints) Watch(folder string) {
	descriptor, err := unix.InotifyAddWatch(h.fd, folder, events)
	if err == nil {
		h.folders[uint32(descriptor)] = folder
	} else if errors.Is(err, unix.ENOSPC) { // any other trouble shows when the folder is read
		h.warn(err)
	}
}

// Paths returns the paths that events name. If overflowed is true, anything else may have changed too.
func (h *Hints) Paths(events []byte) (paths []string, overflowed bool) {
	for len(events) >= unix.SizeofInotifyEvent {
		descriptor, mask, nameBytes := binary.NativeEndian.Uint32(events), binary.NativeEndian.Uint32(events[4:]), binary.NativeEndian.Uint32(events[12:])
		name := bytes.TrimRight(events[unix.SizeofInotifyEvent:][:nameBytes], "\x00")
		events = events[unix.SizeofInotifyEvent+nameBytes:]
		overflowed = overflowed || mask&unix.IN_Q_OVERFLOW != 0
		if folder, known := h.folders[descriptor]; mask&unix.IN_IGNORED != 0 {
			delete(h.folders, descriptor)
		} else if known && len(name) > 0 {
			paths = append(paths, filepath.Join(folder, string(name)))
		}
	}
	return paths, overflowed
}

// Close ends all watches.
func (h *Hints) Close() {
	close(h.closed)
	_ = h.file.Close() // only read from, or never opened
}
