// What can go wrong, and when.

package sim

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
)

// ErrKilled is the fault that ends the process: no change after it has any effect.
var ErrKilled = errors.New("the process was killed")

type faults struct {
	changes int
	// failIn and failReadIn count down to a fault, which comes as they reach zero.
	failIn, failReadIn int
	failWith           error
	dead               bool
}

// Changes counts the writes, syncs, allocations and changes to the folder so far.
func (d *Disk) Changes() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.changes
}

// FailChange makes the nth change from now fail, counting from 1. A write then stops short, and a
// sync leaves its pages readable but unwritten. Only after ErrKilled do later changes fail too.
func (d *Disk) FailChange(nth int, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failIn, d.failWith = nth, err
}

// FailRead makes the nth read from now fail, once. Zero calls that off.
func (d *Disk) FailRead(nth int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failReadIn = nth
}

func (d *Disk) nextChange(op, name string) error {
	err := ErrKilled
	if !d.dead {
		d.changes++
		if d.failIn--; d.failIn != 0 {
			return nil
		}
		err, d.dead = d.failWith, errors.Is(d.failWith, ErrKilled)
	}
	return &fs.PathError{Op: op, Path: d.Path(name), Err: err}
}

func (d *Disk) nextRead(name string) error {
	if d.failReadIn--; d.failReadIn != 0 {
		return nil
	}
	return &fs.PathError{Op: "read", Path: d.Path(name), Err: errors.New("input/output error")}
}

// Kill ends the process at once. The page cache outlives it.
func (d *Disk) Kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dead = true
}

// Restart lets a new process use the disk, with no fault planned.
func (d *Disk) Restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults, d.locked = faults{changes: d.changes}, false
}

// someLand picks how likely each unsynced thing is to reach the medium. Nearly all and nearly
// none find different bugs.
func (d *Disk) someLand() func() bool {
	chance := [...]float64{0, 0.1, 0.5, 0.9, 0.98, 1}[d.random.IntN(6)]
	return func() bool { return d.random.Float64() < chance }
}

// CutPower keeps a random subset of the unsynced sectors, sizes and names, and restarts.
func (d *Disk) CutPower() { d.cutPower(d.someLand) }

// CutPowerKeepingNothing forgets all that was not synced, and restarts.
func (d *Disk) CutPowerKeepingNothing() {
	d.cutPower(func() func() bool { return func() bool { return false } })
}

func (d *Disk) cutPower(pick func() func() bool) {
	d.Restart()
	d.mu.Lock()
	defer d.mu.Unlock()
	lands := pick()
	for _, r := range d.renames {
		if lands() {
			r.apply(d.durableNames)
		}
	}
	d.names, d.renames = maps.Clone(d.durableNames), nil
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		n := d.names[name]
		n.writeBack(pick())
		n.cache = n.cache[:len(n.medium)]
		n.dropClean()
	}
}

// DropCaches forgets clean pages, as memory pressure does. What a failed sync left behind is gone.
func (d *Disk) DropCaches() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range d.names {
		n.dropClean()
	}
}
