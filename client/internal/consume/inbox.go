// The buffers between Zenoh's callbacks and the handler. Payloads are kept in blocks, which go
// back for reuse as soon as they are handled, so memory follows what is unconfirmed.

package consume

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"slimhub/client/internal/source"
	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
)

const (
	// deliveryBytes is about the size of a Delivery. Counting it bounds a flood of tiny chunks.
	deliveryBytes = 64
	// blockBytes is the size of a block. A larger chunk has one of its own.
	blockBytes = 1 << 20
	// leasedSpareBytes is how far beyond the buffer leased chunks are kept. Many slow answers may all come during one long job.
	leasedSpareBytes = 32 << 20
	// roomWaitMax is how long pushes wait for room. That pushes back on the hubs, which costs less than sending
	// chunks twice, but a link that is not read for long is closed.
	roomWaitMax = 2 * time.Second
)

// A Delivery is a chunk that has come. Its payload is valid until it is released.
type Delivery struct {
	source.Chunk
	feed *feed
	fate fate
}

type fate uint8

const (
	toHandle fate = iota
	// crowdedOut is a leased chunk for which there was no room. Only its seq is kept, to hand it back.
	crowdedOut
	handedBack
)

// Skipped reports whether the delivery is no longer this consumer's to handle.
func (d *Delivery) Skipped() bool { return d.fate != toHandle }

// Hub is the id of the hub that delivered it.
func (d *Delivery) Hub() string { return d.feed.ID }

// Key is equal for two deliveries of one chunk. In a fleet it depends on the hub too, or one node's junk under
// another's id would have the real chunk confirmed as a repeat. A hash keeps a node from choosing its keys.
func (c *Consumer) Key(hub string, id wire.ID) wire.ID {
	if !c.hubs.InFleet {
		return id
	}
	var room [128]byte
	sum := sha256.Sum256(append(append(room[:0], id[:]...), hub...))
	return wire.ID(sum[:])
}

type inbox struct {
	wake   chan struct{} // wake tells the consumer's goroutine that there is something to look at.
	inHand buffer        // inHand is being handled, and belongs to that goroutine.

	mu       sync.Mutex // mu guards the fields below, and while handling is set the deliveries in hand from begun on.
	handling bool
	begun    int
	// collected, if somebody waits for room, is closed by the next collect. gaveUp says that such a wait has run out.
	collected chan struct{}
	gaveUp    bool
	waiting   buffer
	spare     [][]byte // spare has the empty blocks, which serve both buffers.
}

type buffer struct {
	deliveries []Delivery
	bytes      int64
	blocks     []block
}

type block struct {
	payloads []byte
	end      int // end is the index after the last delivery whose payload is here.
}

// add copies a delivery in, if it is the first to wait or fits under bytesMax.
func (in *inbox) add(d Delivery, bytesMax int64) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	w := &in.waiting
	if len(w.deliveries) == 0 {
		wakeup.Send(in.wake)
	} else if w.bytes+int64(len(d.Payload)) > bytesMax {
		return false
	}
	b := in.blockWithRoom(len(d.Payload))
	start := len(b.payloads)
	b.payloads = append(b.payloads, d.Payload...)
	d.Payload = slices.Clip(b.payloads[start:])
	w.deliveries, w.bytes = append(w.deliveries, d), w.bytes+deliveryBytes+int64(len(d.Payload))
	b.end = len(w.deliveries)
	return true
}

// awaitRoom reports whether another add is worth a try.
func (in *inbox) awaitRoom(ctx context.Context) bool {
	in.mu.Lock()
	if in.collected == nil {
		in.collected = make(chan struct{})
	}
	collected, gaveUp, empty := in.collected, in.gaveUp, len(in.waiting.deliveries) == 0
	in.mu.Unlock()
	if gaveUp || empty {
		return empty
	}
	select {
	case <-collected:
		return true
	case <-ctx.Done():
	case <-time.After(roomWaitMax):
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.gaveUp = in.collected == collected
	return false
}

func (in *inbox) begin(end int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.handling, in.begun = true, end
}

func (in *inbox) blockWithRoom(size int) *block {
	w := &in.waiting
	if last := len(w.blocks) - 1; last >= 0 && cap(w.blocks[last].payloads)-len(w.blocks[last].payloads) >= size {
		return &w.blocks[last]
	}
	var payloads []byte
	if last := len(in.spare) - 1; last >= 0 {
		payloads, in.spare = in.spare[last], in.spare[:last]
	}
	if cap(payloads) < size {
		payloads = make([]byte, 0, max(size, blockBytes))
	}
	w.blocks = append(w.blocks, block{payloads: payloads})
	return &w.blocks[len(w.blocks)-1]
}

func (in *inbox) isEmpty() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.waiting.deliveries) == 0
}

func (in *inbox) holdsFrom(f *feed) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.ContainsFunc(in.waiting.deliveries, func(d Delivery) bool { return d.feed == f })
}

// collect takes what is waiting in hand, in place of what has been handled.
func (in *inbox) collect() []Delivery {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.inHand, in.waiting = in.waiting, buffer{deliveries: in.inHand.deliveries[:0], blocks: in.inHand.blocks}
	in.begun, in.gaveUp = 0, false
	if in.collected != nil {
		close(in.collected)
		in.collected = nil
	}
	return in.inHand.deliveries
}

// release gives back the blocks that hold only deliveries in hand before end.
func (in *inbox) release(end int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.handling = false
	blocks, done := in.inHand.blocks, 0
	for ; done < len(blocks) && blocks[done].end <= end; done++ {
		in.spare = append(in.spare, blocks[done].payloads[:0])
	}
	in.inHand.blocks = slices.Delete(blocks, 0, done)
}
