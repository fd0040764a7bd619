// One file: what readers see, what the medium holds, and the sectors on their way there.

package sim

import (
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"
	"unsafe"

	"slimhub/internal/vfs"
)

const (
	sectorBytes = 512
	blockBytes  = 4096
	// folioBytes is the unit of the page cache, as large as on XFS. One bad block fails all of it.
	folioBytes = 1 << 20
)

type inode struct {
	cache, medium []byte
	// unsynced holds every version of every sector written since the last sync, oldest first.
	unsynced []sector
	// diverged means that the cache holds bytes that no sync will write.
	diverged bool
	// shared means that a clone uses the same slices.
	shared bool
	// badBlocks holds the numbers of the blocks that cannot be read.
	badBlocks map[int]bool
	// bypassed holds the numbers of the blocks that were last written past the cache. A cached read of
	// such a block gets these bytes, unless they are nil.
	bypassed map[int][]byte
}

type sector struct {
	offset int
	bytes  [sectorBytes]byte
}

func (n *inode) own() {
	if n.shared {
		n.cache, n.medium, n.shared = slices.Clone(n.cache), slices.Clone(n.medium), false
	}
}

func extended(p []byte, size int) []byte { return append(p, make([]byte, max(size-len(p), 0))...) }

func (n *inode) write(p []byte, offset int) {
	n.own()
	n.cache = extended(n.cache, offset+len(p))
	copy(n.cache[offset:], p)
	for at := offset - offset%sectorBytes; at < offset+len(p); at += sectorBytes {
		s := sector{offset: at}
		copy(s.bytes[:], n.cache[at:])
		n.unsynced = append(n.unsynced, s)
	}
	for block := offset / blockBytes; block*blockBytes < offset+len(p); block++ {
		delete(n.bypassed, block)
	}
	for block := range n.badBlocks {
		if offset <= block*blockBytes && offset+len(p) >= min((block+1)*blockBytes, len(n.cache)) {
			delete(n.badBlocks, block)
		}
	}
}

// writeBack sends the size and each unsynced sector to the medium, if lands says so, and forgets them.
func (n *inode) writeBack(lands func() bool) {
	if len(n.unsynced) == 0 && len(n.medium) == len(n.cache) {
		return
	}
	n.own()
	if lands() {
		n.medium = extended(n.medium, len(n.cache))
	}
	n.diverged = n.diverged || len(n.medium) != len(n.cache)
	for i := range n.unsynced {
		if s := &n.unsynced[i]; lands() && s.offset < len(n.medium) {
			copy(n.medium[s.offset:], s.bytes[:])
		} else {
			n.diverged = true
		}
	}
	n.unsynced = n.unsynced[:0]
}

// dropClean replaces the cache with the medium, except where it is waiting to be written.
func (n *inode) dropClean() {
	n.bypassed = nil
	if !n.diverged {
		return
	}
	n.own()
	clear(n.cache[copy(n.cache, n.medium):])
	for i := range n.unsynced {
		copy(n.cache[n.unsynced[i].offset:], n.unsynced[i].bytes[:])
	}
	n.diverged = false
}

type file struct {
	disk *Disk
	*inode
	name     string
	writable bool
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.read(p, offset, folioBytes)
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	for block := int(offset) / blockBytes; block*blockBytes < int(offset)+n; block++ {
		if stale, at := f.bypassed[block], block*blockBytes-int(offset); stale != nil {
			copy(p[max(at, 0):n], stale[max(-at, 0):])
		}
	}
	return n, err
}

func (f *file) ReadUncached(blocks []byte, offset int64) (int, error) {
	requireAligned(blocks, offset)
	return f.read(blocks, offset, blockBytes)
}

// WriteUncached is no more durable than WriteAt, since the disk has a cache of its own.
func (f *file) WriteUncached(blocks []byte, offset int64) error {
	requireAligned(blocks, offset)
	before := make([]byte, len(blocks))
	f.disk.mu.Lock()
	copy(before, f.cache[min(int(offset), len(f.cache)):])
	f.disk.mu.Unlock()
	n, err := f.WriteAt(blocks, offset)

	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.bypassed == nil {
		f.bypassed = map[int][]byte{}
	}
	for at := 0; at < n; at += blockBytes {
		var stale []byte
		if f.disk.LeavesStalePages && f.disk.random.IntN(4) == 0 {
			stale = before[at:][:blockBytes]
		}
		f.bypassed[(int(offset)+at)/blockBytes] = stale
	}
	return err
}

func requireAligned(blocks []byte, offset int64) {
	if (uintptr(unsafe.Pointer(&blocks[0]))|uintptr(len(blocks))|uintptr(offset))%blockBytes != 0 {
		panic("sim: O_DIRECT wants whole blocks in aligned memory")
	}
}

// Uncache drops the stale pages. It leaves those of a failed sync, as a hint may.
func (f *file) Uncache() {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	for block := range f.bypassed {
		f.bypassed[block] = nil
	}
}

func (f *file) ReadDirect(p []byte, offset int64) (int, error) { return f.read(p, offset, blockBytes) }

// read stops at the first unit that holds a bad block.
func (f *file) read(p []byte, offset int64, unitBytes int) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	readable := f.readable(int(offset), len(p), unitBytes)
	n := copy(p[:readable], f.cache[min(int(offset), len(f.cache)):])
	switch {
	case n == len(p):
		return n, nil
	case n < readable:
		return n, io.EOF
	}
	return n, &fs.PathError{Op: "read", Path: f.disk.Path(f.name), Err: syscall.EIO}
}

// readable is how many bytes a read gets before it meets a fault.
func (f *file) readable(offset, length, unitBytes int) int {
	if f.disk.soundReads.Load() {
		return length
	}
	if f.disk.reads.fails() {
		return 0
	}
	for block := range f.badBlocks {
		if ahead := block*blockBytes/unitBytes*unitBytes - offset; ahead > -unitBytes {
			length = min(length, max(ahead, 0))
		}
	}
	return length
}

func (f *file) ReadMapped(p []byte, offset int64) bool {
	_, err := f.ReadAt(p, offset)
	return err == nil
}

func (f *file) CheckPath() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.disk.names[f.name] != f.inode {
		return fmt.Errorf("%s: %w", f.disk.Path(f.name), vfs.ErrMoved)
	}
	return nil
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if !f.writable {
		return 0, fs.ErrPermission
	}
	wasDead := f.disk.dead
	err := f.disk.nextChange("write", f.name)
	if wasDead {
		return 0, err
	} else if err != nil {
		p = p[:f.disk.random.IntN(len(p)+1)]
	}
	f.write(p, int(offset))
	return len(p), err
}

func (f *file) Allocate(sizeBytes int64) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if err := f.disk.nextChange("allocate", f.name); err != nil {
		return err
	}
	if int(sizeBytes) > len(f.cache) {
		f.own()
		f.cache = extended(f.cache, int(sizeBytes))
	}
	return nil
}

// Sync fails as Linux's does: the pages stay readable, but are marked clean and never written.
func (f *file) Sync() error {
	if f.disk.BeforeSync != nil {
		f.disk.BeforeSync(f.name)
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	err := f.disk.nextChange("sync", f.name)
	if err == nil {
		f.writeBack(func() bool { return true })
	} else if !f.disk.dead {
		f.writeBack(f.disk.someLand())
	}
	return err
}

func (f *file) Size() (int64, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return int64(len(f.cache)), nil
}

func (f *file) Prefetch(int64, int64)  {}
func (f *file) WriteBack(int64, int64) {}
func (f *file) Close() error           { return nil }
