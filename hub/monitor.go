// The step that time drives: expiry, the file system's check, and the flush.

package hub

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/go-units"

	"slimhub/index"
	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// ErrFileSystemFull is wrapped by the error of a hub that cannot start or go on for lack of space.
var ErrFileSystemFull = errors.New("the file system is full")

// Tick expires old chunks, updates the level and makes confirmations durable. Run calls it every
// 500 ms. After [ErrFileSystemFull] the hub can still be closed in order; any other error is final.
func (h *Hub) Tick() error {
	h.writing.Lock()
	defer h.writing.Unlock()
	var full error
	err := h.step(func() error {
		full = h.checkFileSystem()
		return h.monitor()
	})
	return cmp.Or(err, full)
}

func (h *Hub) monitor() error {
	if err := h.store.CheckFiles(); err != nil {
		return err
	}
	if err := h.expire(); err != nil {
		return err
	}
	// A few pending chunks in each of many segments must not hold the level at Warning.
	// One merge a tick keeps the pause in ACKs short.
	if h.levels.warned && h.store.UsedSegments() > h.levels.low && h.options.OnFull == Reject {
		if err := h.store.Merge(); err != nil && !vfs.Unreadable(err) {
			return err
		}
	}
	if err := h.keepRoom(); err != nil {
		return err
	}
	return h.store.Flush()
}

func (h *Hub) expire() error {
	throughMs := int64(-1)
	if h.options.TTL > 0 {
		throughMs = h.nowMs - h.options.TTL.Milliseconds()
	}
	throughSeq, err := h.store.Expire(throughMs)
	if throughSeq > 0 {
		h.delivery.LostThrough(throughSeq)
	}
	return err
}

func (h *Hub) warnIfInMemory() {
	if space, err := h.disk.Space(); err == nil && space.InMemory {
		h.log.Warn("the ring is on a file system in memory, such as tmpfs: its ACKs survive no reboot", "dir", h.disk.Path(""))
	}
}

// checkFileSystem keeps its last verdict if the file system cannot be asked.
func (h *Hub) checkFileSystem() error {
	space, err := h.disk.Space()
	if err != nil {
		h.counts.failedSpaceChecks.Add(1, "error", err)
		return nil
	}
	o := h.options
	h.levels.diskUsedPct = space.UsedPct()
	h.levels.diskCritical = space.UsedPct() >= o.CriticalMarkPct && space.FreeBytes < o.MinFreeBytes
	if !h.atExitMark(space) {
		return nil
	}
	h.levels.diskCritical = true
	return fmt.Errorf("%w: %s is %d%% used, with %s free. Every ACKed chunk is kept. Free some space, or start with --drain --min-free 0 to deliver what is pending anyway",
		ErrFileSystemFull, h.disk.Path(""), space.UsedPct(), units.BytesSize(float64(space.FreeBytes)))
}

func (h *Hub) atExitMark(space vfs.Space) bool {
	return space.UsedPct() >= h.options.ExitMarkPct && space.FreeBytes < h.options.MinFreeBytes/16
}

// checkRoomFor refuses a ring that does not fit, or that would at once stop the hub.
func (h *Hub) checkRoomFor(bytes int64) error {
	space, err := h.disk.Space()
	if err != nil {
		return err
	}
	names, err := h.disk.List()
	if err != nil {
		return err
	}
	if !slices.Contains(names, cell.AckedFile) {
		bytes += index.AckedFileBytes(h.options.AckSlots)
	}
	after := vfs.Space{UsedBytes: space.UsedBytes + bytes, FreeBytes: space.FreeBytes - bytes}
	if after.FreeBytes >= 0 && !h.atExitMark(after) {
		return nil
	}
	return fmt.Errorf("%w: too little disk for the ring: it needs %s in %s, where %s is free and some must stay so. Set a smaller --capacity, or free some space",
		ErrFileSystemFull, units.BytesSize(float64(bytes)), h.disk.Path(""), units.BytesSize(float64(space.FreeBytes)))
}
