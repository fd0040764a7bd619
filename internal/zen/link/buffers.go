// Buffers that links borrow, pooled by size.

package link

import (
	"math/bits"
	"sync"
)

const (
	bufferBytesMin = 256
	// Sizes are a quarter of a power of two apart, so a buffer is at most a quarter too large.
	stepBits = 2
)

// A buffer is passed by pointer, so that pooling it allocates nothing.
type buffer struct{ bytes []byte }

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
	if b, ok := pools[pool].Get().(*buffer); ok {
		return b
	}
	return &buffer{make([]byte, 0, rounded)}
}

func (b *buffer) free() {
	pool, _ := sizeClass(cap(b.bytes))
	b.bytes = b.bytes[:0]
	pools[pool].Put(b)
}
