// Flat memory outside the Go heap, for the few large buffers that live as long as the hub.

package vfs

import (
	"fmt"

	mmap "github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"
)

// Memory is zeroed, page-aligned, and resident only where it has been written. The collector
// neither scans it nor counts it when it decides how much garbage to allow.
type Memory []byte

// NewMemory reserves sizeBytes, which Free gives back.
func NewMemory(sizeBytes int) (Memory, error) {
	// COPY makes the map private, so it is counted as the process's own anonymous memory.
	region, err := mmap.MapRegion(nil, sizeBytes, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes of memory: %w", sizeBytes, err)
	}
	// Huge pages would round each buffer's resident size up to 2 MiB steps.
	_ = unix.Madvise(region, unix.MADV_NOHUGEPAGE)
	return Memory(region), nil
}

// Populate makes all of the memory resident at once, which is cheaper than a fault or two a page.
func (m Memory) Populate() {
	_ = unix.Madvise(m, unix.MADV_POPULATE_WRITE) // before Linux 5.14, the faults come later
}

// Free may be called twice. No slice of the memory may be used afterwards.
func (m *Memory) Free() {
	if *m != nil {
		_ = (*mmap.MMap)(m).Unmap() // fails only for an address that was never mapped
	}
}
