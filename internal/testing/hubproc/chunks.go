// Numbered chunks whose bytes can be checked without being kept.

package hubproc

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"math/rand/v2"

	"slimhub/internal/wire"
)

// Chunks is an endless series of incompressible chunks, fixed by a seed.
type Chunks struct {
	Seed uint64
	// MinBytes and MaxBytes bound a chunk's size. If MaxBytes is 0, every chunk has MinBytes.
	MinBytes, MaxBytes int
	// LargeEvery, unless it is 0, gives 1 MiB to each chunk whose number is a multiple of it.
	LargeEvery int
}

// ID returns the id of chunk n.
func (c Chunks) ID(n int) wire.ID {
	var id wire.ID
	binary.BigEndian.PutUint64(id[:], c.Seed)
	binary.BigEndian.PutUint64(id[8:], uint64(n))
	return id
}

// Number is the inverse of [Chunks.ID].
func (c Chunks) Number(id wire.ID) int { return int(binary.BigEndian.Uint64(id[8:])) }

// Payload returns the bytes of chunk n.
func (c Chunks) Payload(n int) []byte {
	size := c.MinBytes + int(rand.NewPCG(c.Seed, uint64(n)).Uint64()%uint64(max(c.MaxBytes-c.MinBytes, 0)+1))
	if c.LargeEvery > 0 && n%c.LargeEvery == 0 {
		size = 1 << 20
	}
	// AES is in assembly, which the race detector does not slow as it does a loop over the bytes.
	id, payload := c.ID(n), make([]byte, size)
	block, _ := aes.NewCipher(id[:]) // an id has the size of a key
	cipher.NewCTR(block, id[:]).XORKeyStream(payload, payload)
	return payload
}
