// The load: the same chunks, in the same way, for every server.

package rig

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// ID is a blind id.
type ID = [16]byte

// Sender is one connection, with a fixed limit on the chunks in flight. One goroutine uses it.
type Sender interface {
	// Send waits while the limit is reached. The payload never changes, so it may be kept.
	Send(ctx context.Context, id ID, payload []byte) error
	// Flush waits until everything sent is ACKed. A refusal is an error.
	Flush(ctx context.Context) error
	Close() error
}

// Senders share a load.
type Senders []Sender

// Close closes every sender.
func (s Senders) Close() {
	for _, sender := range s {
		Must(sender.Close())
	}
}

// InFlight is how many chunks of a size are unACKed at once, over all senders.
func InFlight(chunkBytes int) int { return min(1024, (4<<20)/chunkBytes) }

// noise is incompressible, and is cut into payloads so that making one costs nothing.
var noise = sync.OnceValue(func() []byte {
	bytes := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(bytes) // never fails
	return bytes
})

// Chunks yields the same payloads in every run, under ids that never repeat.
type Chunks struct {
	sizeBytes int
	unused    []byte
	ids       *rand.ChaCha8
}

// NewChunks yields chunks of one size.
func NewChunks(sizeBytes int) *Chunks {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // never fails
	return &Chunks{sizeBytes: sizeBytes, unused: noise(), ids: rand.NewChaCha8(seed)}
}

// Next returns a chunk. Its payload must not be changed.
func (c *Chunks) Next() (id ID, payload []byte) {
	binary.LittleEndian.PutUint64(id[:8], c.ids.Uint64())
	binary.LittleEndian.PutUint64(id[8:], c.ids.Uint64())
	if len(c.unused) < c.sizeBytes {
		c.unused = noise()
	}
	payload, c.unused = c.unused[:c.sizeBytes:c.sizeBytes], c.unused[c.sizeBytes:]
	return id, payload
}

// Load ends at whichever of its limits comes first. Zero is no limit.
type Load struct {
	ChunkBytes int
	Chunks     int64
	Duration   time.Duration
}

// Transfer is what was moved, and how long it took.
type Transfer struct {
	Chunks, Bytes int64
	Took          time.Duration
}

// MBPerSecond counts payload alone, in millions of bytes.
func (t Transfer) MBPerSecond() float64 { return float64(t.Bytes) / 1e6 / t.Took.Seconds() }

// Drive sends a load at full speed. The clock stops at the last ACK, so only ACKed chunks count.
func Drive(ctx context.Context, load Load, senders ...Sender) Transfer {
	noise() // made before the clock starts
	var claimed, sent atomic.Int64
	var timeIsUp atomic.Bool
	began := time.Now()
	if load.Duration > 0 {
		defer time.AfterFunc(load.Duration, func() { timeIsUp.Store(true) }).Stop()
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, sender := range senders {
		group.Go(func() error {
			chunks := NewChunks(load.ChunkBytes)
			for !timeIsUp.Load() && (load.Chunks == 0 || claimed.Add(1) <= load.Chunks) {
				id, payload := chunks.Next()
				if err := sender.Send(ctx, id, payload); err != nil {
					return err
				}
				sent.Add(1)
			}
			return sender.Flush(ctx)
		})
	}
	Must(group.Wait())
	return Transfer{sent.Load(), sent.Load() * int64(load.ChunkBytes), time.Since(began)}
}

// RoundTrip sends the next chunk, and waits for its ACK.
func (c *Chunks) RoundTrip(ctx context.Context, sender Sender) error {
	id, payload := c.Next()
	if err := sender.Send(ctx, id, payload); err != nil {
		return err
	}
	return sender.Flush(ctx)
}

// Tally counts what a consumer is handed.
type Tally struct {
	began         time.Time
	chunks, bytes atomic.Int64
}

// Add counts one chunk.
func (t *Tally) Add(payload []byte) {
	t.bytes.Add(int64(len(payload)))
	t.chunks.Add(1)
}

// Await waits until the consumer has had count chunks, and returns all that it has had.
func (t *Tally) Await(ctx context.Context, count int64) Transfer {
	Await(ctx, func() bool { return t.chunks.Load() >= count })
	return Transfer{t.chunks.Load(), t.bytes.Load(), time.Since(t.began)}
}
