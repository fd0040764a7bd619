// A tree of folders on the simulated disk. The contents of its files, its faults and its power cuts are the
// disk's. This file adds names, modes and times, and which changes to them a power cut keeps.

package sim

import (
	"maps"
	"slices"
	"strconv"
	"syscall"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/tree"
)

// A Tree is not safe for concurrent use. It enforces the owner's permissions, as for a user other than root.
type Tree struct {
	*Disk
	// SkipSync, if set, is asked at each sync. If it says so, the sync succeeds and does nothing.
	SkipSync func() bool

	nodes []*node
	// pending has the changes that are not durable yet, oldest first.
	pending []change
}

// A node is a file, a folder or a link.
type node struct {
	number, device uint64
	// seen is what a program sees of the node, and kept is what the medium holds.
	seen, kept metadata
	// target is where a link leads.
	target string
	// contents belongs to a file.
	contents *file
	// uncut is what the medium held before a truncation that is not durable yet, or nil.
	uncut []byte
}

type metadata struct {
	mode       uint32
	modifiedNs int64
	children   map[string]*node
	attributes map[string][]byte
}

// A view picks one of a node's two versions.
type view func(*node) *metadata

func seen(n *node) *metadata { return &n.seen }
func kept(n *node) *metadata { return &n.kept }

// A change is kept only if all the earlier ones were that wrote a place which it reads or writes.
type change struct {
	reads, writes []place
	apply         func(view)
}

// A place is a name in a folder. The empty name is the node's existence, and names with a slash are its properties.
type place struct {
	node *node
	name string
}

// NewTree returns an empty tree.
func NewTree(seed uint64) *Tree {
	t := &Tree{Disk: New(seed)}
	t.newNode(syscall.S_IFDIR|0o755, 0)
	return t
}

// Top opens the top folder.
func (t *Tree) Top() tree.Folder { return &folder{t, t.nodes[0], ""} }

// Mount puts an empty file system of its own under a name in the top folder, durably.
func (t *Tree) Mount(name string) {
	top, mounted := t.nodes[0], t.newNode(syscall.S_IFDIR|0o755, uint64(len(t.nodes)))
	top.seen.children[name], top.kept.children[name] = mounted, mounted
}

func (t *Tree) newNode(mode uint32, device uint64) *node {
	n := &node{number: uint64(len(t.nodes) + 1), device: device}
	n.seen = metadata{mode: mode, children: map[string]*node{}, attributes: map[string][]byte{}}
	n.kept = n.seen.clone()
	if mode&syscall.S_IFMT == syscall.S_IFREG {
		t.Replace(n.diskName(), []byte{})
		n.contents = t.contentsOf(n)
	}
	t.nodes = append(t.nodes, n)
	return n
}

func (n *node) diskName() string { return strconv.FormatUint(n.number, 10) }

func (t *Tree) contentsOf(n *node) *file {
	var opened vfs.File
	t.WithSoundReads(func() { opened, _ = t.Open(n.diskName(), vfs.ReadWrite) }) // the name is there
	return opened.(*file)
}

func (m metadata) clone() metadata {
	m.children, m.attributes = maps.Clone(m.children), maps.Clone(m.attributes)
	return m
}

// attempt counts a change toward the disk's planned fault.
func (t *Tree) attempt(op, path string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nextChange(op, path)
}

func (t *Tree) change(op, path string, c change) error {
	if err := t.attempt(op, path); err != nil {
		return err
	}
	c.apply(seen)
	t.pending = append(t.pending, c)
	return nil
}

func (t *Tree) skipsSync() bool { return t.SkipSync != nil && t.SkipSync() }

// keep makes durable the changes that wrote to a wanted node, and those that they rest on.
func (t *Tree) keep(wanted func(*node) bool) {
	needed, keeps := map[place]bool{}, make([]bool, len(t.pending))
	for i, c := range slices.Backward(t.pending) {
		keeps[i] = slices.ContainsFunc(c.writes, func(p place) bool { return needed[p] || p.name != "" && wanted(p.node) })
		for _, p := range slices.Concat(c.reads, c.writes) {
			needed[p] = needed[p] || keeps[i]
		}
	}
	var rest []change
	for i, c := range t.pending {
		if keeps[i] {
			c.apply(kept)
		} else {
			rest = append(rest, c)
		}
	}
	t.pending = rest
}

// syncAll fails as a file's Sync does: some pages stay readable, and are never written.
func (t *Tree) syncAll(device uint64, path string) error {
	if t.skipsSync() {
		return nil
	}
	err := t.attempt("syncfs", path)
	if t.dead {
		return err
	}
	lands := func() bool { return true }
	if err != nil {
		lands = t.someLand()
	} else {
		t.keep(func(n *node) bool { return n.device == device })
	}
	for _, n := range t.nodes {
		if n.device == device && n.contents != nil {
			n.contents.writeBack(lands)
			if err == nil {
				n.uncut = nil
			}
		}
	}
	return err
}

// CutPower keeps a random subset of what was not synced, and restarts. Open the top folder anew.
func (t *Tree) CutPower() {
	t.Disk.CutPower()
	t.cutNames(t.someLand())
}

// CutPowerKeepingNothing forgets all that was not synced, and restarts.
func (t *Tree) CutPowerKeepingNothing() {
	t.Disk.CutPowerKeepingNothing()
	t.cutNames(func() bool { return false })
}

func (t *Tree) cutNames(lands func() bool) {
	lost := map[place]bool{}
	for _, c := range t.pending {
		if lands() && !slices.ContainsFunc(slices.Concat(c.reads, c.writes), func(p place) bool { return lost[p] }) {
			c.apply(kept)
			continue
		}
		for _, p := range c.writes {
			lost[p] = true
		}
	}
	t.pending = nil
	for _, n := range t.nodes {
		if n.uncut != nil && !lands() {
			t.Replace(n.diskName(), n.uncut)
			n.contents = t.contentsOf(n)
		}
		n.seen, n.uncut = n.kept.clone(), nil
	}
}
