// Buffers that links borrow, pooled by size.

package link

import (
	"math/bits"
	"sync"
	"syscall"
)

const (
	bufferBytesMin = 256
	// stepBits puts sizes a quarter of a power of two apart, so a buffer is at most a quarter too large.
	stepBits = 2
	// pooledBytesMax is the largest buffer that is reused. A larger one goes back to the system: in a pool there
	// would be one for each processor, and the garbage collector would let the heap grow in proportion.
	pooledBytesMax = 2 << 20
)

// A buffer is passed by pointer, so that pooling it allocates nothing.
type buffer struct {
	bytes  []byte
	mapped bool
}

var pools [64 << stepBits]sync.Pool

// sizeClass rounds size up to that of a pool.
func sizeClass(size int) (pool, rounded int) {
	last := max(size, bufferBytesMin) - 1
	shift := bits.Len(uint(last)) - 1 - stepBits
	steps := last >> shift
	return shift<<stepBits + steps%(1<<stepBits), (steps + 1) << shift
}

// newBuffer returns an empty buffer with room for size bytes.
func newBuffer(size int) *buffer {
	pool, rounded := sizeClass(size)
	if rounded > pooledBytesMax {
		return mapBuffer(rounded)
	}
	if b, ok := pools[pool].Get().(*buffer); ok {
		return b
	}
	return &buffer{bytes: make([]byte, 0, rounded)}
}

// mapBuffer returns a buffer that takes memory only as it is filled, and gives it back to the system when it is freed.
func mapBuffer(size int) *buffer {
	bytes, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		panic("out of memory: " + err.Error()) // as make would
	}
	keepPagesSmall(bytes)
	return &buffer{bytes[:0], true}
}

func (b *buffer) free() {
	if b.mapped {
		_ = syscall.Munmap(b.bytes[:cap(b.bytes)]) // fails only for memory that Mmap did not give
		return
	}
	pool, _ := sizeClass(cap(b.bytes))
	b.bytes = b.bytes[:0]
	pools[pool].Put(b)
}
