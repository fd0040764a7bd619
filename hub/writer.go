// The right to change the store, and what a failure does with it.

package hub

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"syscall"

	"slimhub/hub/internal/store"
	"slimhub/internal/vfs"
	"slimhub/segment"
)

var errStopped = errors.New("the hub is stopping")

// A writer runs the steps that change the store, one at a time. Its lock also guards the parts that
// take those steps: intake, confirmations and levels.
type writer struct {
	sync.Mutex
	store   *store.Store
	machine *vfs.Machine
	board   *board
	// staging and confirms are the queues that are closed when the hub stops.
	staging  *staging
	confirms *confirmQueue

	// failure is the disk error that stopped the hub, or errStopped once it is closed.
	failure error
}

// step runs do, unless the hub has failed, and publishes the status. An error stops the hub for good.
// The caller holds the lock.
func (w *writer) step(do func() error) error {
	if w.failure != nil {
		return w.failure
	}
	w.board.enterStore()
	defer w.board.leaveStore()
	w.store.ReadClocks()
	if err := do(); err != nil {
		w.failure = explain(w.machine.Disk, err)
		w.stopAccepting(IO)
	}
	w.board.publish()
	return w.failure
}

// request takes the lock, and runs a step for a caller. A failed read is that caller's error, and
// does not stop the hub.
func (w *writer) request(do func() error) error {
	w.Lock()
	defer w.Unlock()
	var unreadable error
	err := w.step(func() error {
		err := do()
		if vfs.Unreadable(err) {
			unreadable, err = err, nil
		}
		return err
	})
	return cmp.Or(err, unreadable)
}

// salvage gives up the damaged chunks that a cursor has met.
func (w *writer) salvage(damage *segment.Damage) (lost bool, err error) {
	err = w.request(func() (err error) {
		lost, err = w.store.Pending.Salvage(damage)
		return err
	})
	return lost, err
}

// stopAccepting refuses every later chunk and confirmation. It needs no lock.
func (w *writer) stopAccepting(reason Refusal) {
	w.confirms.close(reason)
	w.staging.close(reason)
}

// explain adds the way out to an error of the disk, where the operator has one.
func explain(disk vfs.Disk, err error) error {
	switch {
	case errors.Is(err, ErrFileSystemFull):
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: %w: free some space and start again; every ACKed chunk is kept", ErrFileSystemFull, err)
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("cannot write to %s: %w. Under systemd, name the folder in the unit's ReadWritePaths=; otherwise see how its disk is mounted", disk.Path(""), err)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("cannot use %s: %w. The folder and its files must belong to the hub's user", disk.Path(""), err)
	}
	return err
}
