// What can go wrong, and when.

package sim

import (
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
)

// ErrKilled is the fault that ends the process: no change after it has any effect.
var ErrKilled = errors.New("the process was killed")

type faults struct {
	changes int
	// failIn counts down to a failed change, which comes as it reaches zero.
	failIn       int
	failWith     error
	dead         bool
	reads, opens outage
}

// Forever is the length of an outage that lasts until it is called off.
const Forever = math.MaxInt

// outage lets some calls succeed, and then makes some fail.
type outage struct{ succeed, fail int }

func (o *outage) fails() bool {
	switch {
	case o.succeed > 0:
		o.succeed--
	case o.fail > 0:
		o.fail--
		return true
	}
	return false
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

// FailReads lets some reads succeed, and makes the next count fail with EIO. A count of zero ends
// the outage, as does Restart.
func (d *Disk) FailReads(succeed, count int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reads = outage{succeed, count}
}

// FailOpens is FailReads for the opening of files, with EMFILE.
func (d *Disk) FailOpens(succeed, count int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.opens = outage{succeed, count}
}

// BreakBlock makes the 4 KiB block that holds offset unreadable, through restarts and power cuts.
// Only ReadDirect gets at the other blocks of its folio. As on a real disk, a write of the whole block cures it.
func (d *Disk) BreakBlock(name string, offset int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.names[name]; n != nil && offset < len(n.cache) {
		if n.badBlocks == nil {
			n.badBlocks = map[int]bool{}
		}
		n.badBlocks[offset/blockBytes] = true
	}
}

// MendBlocks makes every block readable again, with the bytes that it had.
func (d *Disk) MendBlocks() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range d.names {
		n.badBlocks = nil
	}
}

// WithSoundReads calls look while every read and open succeeds, and counts toward no outage.
func (d *Disk) WithSoundReads(look func()) {
	d.soundReads.Store(true)
	defer d.soundReads.Store(false)
	look()
}

func (d *Disk) nextChange(op, name string) error {
	err := ErrKilled
	if !d.dead {
		d.changes++
		d.failIn--
		if d.failIn != 0 {
			return nil
		}
		err, d.dead = d.failWith, errors.Is(d.failWith, ErrKilled)
	}
	return &fs.PathError{Op: op, Path: d.Path(name), Err: err}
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
