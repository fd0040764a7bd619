// Opening a folder: locking it, and finding or creating its ring. recover.go then repairs that.

package segment

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// Options are what Open needs. Machine, Log and BeforeAllocating are required.
type Options struct {
	Sizes
	Machine *vfs.Machine
	Log     *slog.Logger
	// BeforeAllocating may refuse the disk space that a new or growing ring is about to take.
	BeforeAllocating func(bytes int64) error
	// MustExist makes Open return [ErrNoRing], and change nothing, in place of creating a ring.
	MustExist bool
	// OnDamage is told of each chunk within the losses that Open, Load and Salvage return.
	OnDamage func(Fault)
}

// Open locks the folder, and creates or recovers its ring. It returns what recovery found to be
// lost. The caller then calls Load, records the losses of both, and calls Flush.
func Open(o Options) (*Ring, []Loss, error) {
	lock, err := lockFolder(o)
	if err != nil {
		return nil, nil, err
	}
	r := &Ring{machine: o.Machine, disk: o.Machine.Disk, clocks: clocks{source: o.Machine.Clock, log: o.Log}, log: o.Log, lock: lock, onDamage: o.OnDamage}
	losses, err := r.recover(o)
	if err != nil {
		return nil, nil, errors.Join(err, r.Abandon())
	}
	return r, losses, nil
}

func lockFolder(o Options) (io.Closer, error) {
	disk := o.Machine.Disk
	if !o.MustExist {
		return disk.Lock(vfs.Create)
	}
	lock, err := disk.Lock(vfs.ReadWrite)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist, so %w", disk.Path(""), ErrNoRing)
	}
	return lock, err
}

func inventoryOrCreate(o Options) (*inventory, error) {
	disk := o.Machine.Disk
	if o.MustExist {
		// A bare mount point may hold other files. That is a missing disk too, and no wrong setting.
		if names, err := disk.List(); err == nil && !slices.ContainsFunc(names, cell.OfRing) {
			return nil, fmt.Errorf("%s: %w", disk.Path(""), ErrNoRing)
		}
	}
	inv, err := takeInventory(disk)
	switch {
	case !errors.Is(err, ErrNoRing):
		return inv, err
	case o.MustExist:
		return nil, fmt.Errorf("%s: %w", disk.Path(""), err)
	}
	if err := create(o, inv.leftovers); err != nil {
		return nil, err
	}
	return takeInventory(disk)
}
