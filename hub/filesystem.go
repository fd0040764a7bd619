// How full the file system may get.

package hub

import (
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

func (o *Options) warnIfInMemory() {
	if space, err := o.Machine.Disk.Space(); err == nil && space.InMemory {
		o.Log.Warn("the ring is on a file system in memory, such as tmpfs: its ACKs survive no reboot", "dir", o.Machine.Disk.Path(""))
	}
}

// checkFileSystem keeps its last verdict if the file system cannot be asked.
func (l *levels) checkFileSystem() error {
	o := l.options
	space, err := o.Machine.Disk.Space()
	if err != nil {
		l.failedSpaceChecks.Add(1, "error", err)
		return nil
	}
	l.diskUsedPct = space.UsedPct()
	l.diskCritical = space.UsedPct() >= o.CriticalMarkPct && space.FreeBytes < o.MinFreeBytes
	if !o.atExitMark(space) {
		return nil
	}
	l.diskCritical = true
	return fmt.Errorf("%w: %s is %d%% used, with %s free. Every ACKed chunk is kept. Free some space, or start with --drain --min-free 0 to deliver what is pending anyway",
		ErrFileSystemFull, o.Machine.Disk.Path(""), space.UsedPct(), units.BytesSize(float64(space.FreeBytes)))
}

func (o *Options) atExitMark(space vfs.Space) bool {
	return space.UsedPct() >= o.ExitMarkPct && space.FreeBytes < o.MinFreeBytes/16
}

// checkRoomFor refuses a ring that does not fit, or that would at once stop the hub.
func (o *Options) checkRoomFor(bytes int64) error {
	space, err := o.Machine.Disk.Space()
	if err != nil {
		return err
	}
	names, err := o.Machine.Disk.List()
	if err != nil {
		return err
	}
	if !slices.Contains(names, cell.AckedFile) {
		bytes += index.AckedFileBytes(o.AckSlots)
	}
	after := vfs.Space{UsedBytes: space.UsedBytes + bytes, FreeBytes: space.FreeBytes - bytes}
	if after.FreeBytes >= 0 && !o.atExitMark(after) {
		return nil
	}
	return fmt.Errorf("%w: too little disk for the ring: it needs %s in %s, where %s is free and some must stay so. Set a smaller --capacity, or free some space",
		ErrFileSystemFull, units.BytesSize(float64(bytes)), o.Machine.Disk.Path(""), units.BytesSize(float64(space.FreeBytes)))
}
