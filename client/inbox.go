// The buffers between Zenoh's callbacks and the handler. Payloads are kept in blocks, which go
// back for reuse as soon as they are handled, so memory follows what is unconfirmed.

package client

import "slices"

const (
	// entryBytes is about the size of an entry. Counting it bounds a flood of tiny chunks.
	entryBytes = 64
	blockBytes = 1 << 20 // a larger chunk has a block of its own
)

// deliveries are chunks that wait for the handler. Call add and release under the consumer's mutex.
type deliveries struct {
	entries []entry
	bytes   int64
	blocks  []block
	spare   *[][]byte // empty blocks, shared by the consumer's two buffers
}

type entry struct {
	id        ID
	feed      *feed
	seq       uint64
	arrivalNs int64
	payload   []byte // in a block
}

type block struct {
	payloads []byte
	end      int // the entry after the last one that it holds
}

// add copies a delivery in, if it is the first or fits under bytesMax.
func (d *deliveries) add(e entry, payload []byte, bytesMax int64) bool {
	if len(d.entries) > 0 && d.bytes+int64(len(payload)) > bytesMax {
		return false
	}
	b := d.blockWithRoom(len(payload))
	start := len(b.payloads)
	b.payloads = append(b.payloads, payload...)
	e.payload = slices.Clip(b.payloads[start:])
	d.entries, d.bytes = append(d.entries, e), d.bytes+entryBytes+int64(len(payload))
	b.end = len(d.entries)
	return true
}

func (d *deliveries) blockWithRoom(size int) *block {
	if last := len(d.blocks) - 1; last >= 0 && cap(d.blocks[last].payloads)-len(d.blocks[last].payloads) >= size {
		return &d.blocks[last]
	}
	var payloads []byte
	if last := len(*d.spare) - 1; last >= 0 {
		payloads, *d.spare = (*d.spare)[last], (*d.spare)[:last]
	}
	if cap(payloads) < size {
		payloads = make([]byte, 0, max(size, blockBytes))
	}
	d.blocks = append(d.blocks, block{payloads: payloads})
	return &d.blocks[len(d.blocks)-1]
}

// release gives back the blocks that hold only entries before end.
func (d *deliveries) release(end int) {
	done := 0
	for ; done < len(d.blocks) && d.blocks[done].end <= end; done++ {
		*d.spare = append(*d.spare, d.blocks[done].payloads[:0])
	}
	d.blocks = slices.Delete(d.blocks, 0, done)
}
