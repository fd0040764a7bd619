// Package sim is a machine for tests: a disk that forgets what was not synced and fails on
// request, and a clock that moves only when told. One seed decides everything that it does.
//
// It assumes of a disk only what docs/internals/format.md does: a sector is written whole or not at all, and
// a sync that returns without error has made the file's earlier writes durable.
//
// It imports only vfs. Disk.mu guards all of a disk and its files.
package sim

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"slimhub/internal/vfs"
)

// Disk is a folder, its page cache and the medium under it.
type Disk struct {
	// Room is what Space reports.
	Room vfs.Space
	// BeforeSync, if set, runs as a file's sync begins, and may block.
	BeforeSync func(name string)
	// LeavesStalePages makes some uncached writes leave one of their blocks in the cache as it was before.
	LeavesStalePages bool

	soundReads atomic.Bool

	mu     sync.Mutex
	random *rand.Rand
	names  map[string]*inode
	// durableNames is the folder on the medium, and renames what has been done to it since.
	durableNames map[string]*inode
	renames      []rename
	locked       bool
	faults
}

// rename stands for creations (no from) and removals (no to) as well.
type rename struct {
	from, to string
	inode    *inode
}

// New returns an empty disk.
func New(seed uint64) *Disk {
	return &Disk{
		Room:   vfs.Space{UsedBytes: 1 << 30, FreeBytes: 1 << 40},
		random: rand.New(rand.NewPCG(seed, 0xd15c)), names: map[string]*inode{}, durableNames: map[string]*inode{},
	}
}

// Clock is set by hand. It is not safe to set while a hub's goroutines run.
type Clock struct {
	Wall    int64
	Running time.Duration
}

// WallNs implements vfs.Clock.
func (c *Clock) WallNs() int64 { return c.Wall }

// Elapsed implements vfs.Clock.
func (c *Clock) Elapsed() time.Duration { return c.Running }

// Advance lets time pass on both clocks.
func (c *Clock) Advance(d time.Duration) { c.Wall, c.Running = c.Wall+int64(d), c.Running+d }

// Machine puts the disk together with a clock and seeded entropy.
func (d *Disk) Machine(clock *Clock) *vfs.Machine {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &vfs.Machine{Disk: d, Clock: clock, Entropy: rand.NewChaCha8([32]byte{byte(d.random.Uint32()), byte(d.random.Uint32())})}
}

type unlocker struct{ *Disk }

func (u unlocker) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.locked = false
	return nil
}

// Lock implements vfs.Disk.
func (d *Disk) Lock(vfs.Mode) (io.Closer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.locked {
		return nil, vfs.ErrLocked
	}
	d.locked = true
	return unlocker{d}, nil
}

// Path implements vfs.Disk.
func (d *Disk) Path(name string) string { return "sim/" + name }

// Space implements vfs.Disk.
func (d *Disk) Space() (vfs.Space, error) { return d.Room, nil }

// List implements vfs.Disk.
func (d *Disk) List() ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.names)), nil
}

// Open implements vfs.Disk.
func (d *Disk) Open(name string, mode vfs.Mode) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.soundReads.Load() && d.opens.fails() {
		return nil, &fs.PathError{Op: "open", Path: d.Path(name), Err: syscall.EMFILE}
	}
	if d.names[name] == nil {
		if mode != vfs.Create {
			return nil, &fs.PathError{Op: "open", Path: d.Path(name), Err: fs.ErrNotExist}
		}
		if err := d.change(rename{to: name, inode: &inode{}}); err != nil {
			return nil, err
		}
	}
	return &file{disk: d, inode: d.names[name], name: name, writable: mode != vfs.ReadOnly}, nil
}

// Rename implements vfs.Disk.
func (d *Disk) Rename(from, to string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.names[from] == nil {
		return &fs.PathError{Op: "rename", Path: d.Path(from), Err: fs.ErrNotExist}
	}
	return d.change(rename{from: from, to: to, inode: d.names[from]})
}

// Remove implements vfs.Disk.
func (d *Disk) Remove(name string) error { return d.Rename(name, "") }

func (d *Disk) change(r rename) error {
	if err := d.nextChange("link", r.from+r.to); err != nil {
		return err
	}
	r.apply(d.names)
	d.renames = append(d.renames, r)
	return nil
}

func (r rename) apply(names map[string]*inode) {
	if names[r.from] == r.inode {
		delete(names, r.from)
	}
	if r.to != "" {
		names[r.to] = r.inode
	}
}

// SyncDir implements vfs.Disk.
func (d *Disk) SyncDir() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.nextChange("sync", ""); err != nil {
		return err
	}
	if len(d.renames) > 0 {
		d.durableNames, d.renames = maps.Clone(d.names), nil
	}
	return nil
}

// Contents returns a copy of a file as a reader would see it, or nil if there is none.
func (d *Disk) Contents(name string) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.names[name]; n != nil {
		return append([]byte{}, n.cache...)
	}
	return nil
}

// Replace gives a file new contents, durably. Nil contents remove it.
func (d *Disk) Replace(name string, contents []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := rename{from: name, inode: d.names[name]}
	if contents != nil {
		r = rename{to: name, inode: &inode{medium: slices.Clone(contents), cache: slices.Clone(contents)}}
	}
	r.apply(d.names)
	r.apply(d.durableNames)
}

// Clone returns a disk that holds, durably, what this one shows.
func (d *Disk) Clone() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	clone := New(1)
	for name, n := range d.names {
		clone.names[name] = &inode{medium: n.cache, cache: n.cache, shared: true, badBlocks: maps.Clone(n.badBlocks)}
		n.shared = true
	}
	clone.durableNames = maps.Clone(clone.names)
	return clone
}

// Reseed makes a clone's next crash differ from that of other clones.
func (d *Disk) Reseed(seed uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.random = rand.New(rand.NewPCG(seed, 0xd15c))
}
