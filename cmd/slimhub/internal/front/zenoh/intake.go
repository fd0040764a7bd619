// Chunks that come in: alone or in batches, by put or by get. These run as Zenoh's callbacks,
// and return an error only for a malformed message.

package zenoh

import (
	"fmt"
	"sync"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// put hands a lone chunk to the hub, unless Zenoh has left its payload out for its size.
func (f *Front) put(id hub.ID, payload []byte, oversized bool, to hub.Answerer) {
	if oversized {
		f.oversizedChunks.Add(1)
		to.Answer(hub.Receipt{ID: id, Refusal: hub.TooLarge})
		return
	}
	f.hub.Put(id, payload, to)
}

func (f *Front) onSharedPut(s zen.Sample) error {
	id, err := wire.ParseSharedKey(s.Key)
	if err == nil {
		f.put(id, s.Payload, s.Oversized, f.acks)
	}
	return err
}

// acksFor returns the queue for the answer to an addressed put. A sender on this site costs the uplinks nothing.
func (f *Front) acksFor(s zen.Sample) *ackQueue {
	if s.Local {
		return f.localAcks
	}
	return f.acks
}

func (f *Front) onAddressedPut(s zen.Sample) error {
	if wire.IsBatchKey(s.Key) {
		return f.onBatch(s)
	}
	_, id, err := wire.ParseInKey(s.Key)
	if err == nil {
		f.put(id, s.Payload, s.Oversized, f.acksFor(s))
	}
	return err
}

func (f *Front) onBatch(s zen.Sample) error {
	token, err := wire.ParseBatchKey(s.Key)
	if token == (wire.Token{}) {
		return err
	}
	if err == nil && (s.Oversized || int64(len(s.Payload)) > f.batchBytesMax) {
		f.acksFor(s).refuseBatch(token, wire.ReasonTooLarge)
		return fmt.Errorf("a batch has at most %d bytes", f.batchBytesMax)
	}
	if err == nil {
		err = f.putBatch(&batchSender{f.acksFor(s), token}, s.Payload)
	}
	if err != nil {
		f.acksFor(s).refuseBatch(token, malformedPrefix+err.Error())
	}
	return err
}

var chunkLists = sync.Pool{New: func() any { return new([]hub.BatchChunk) }}

func (f *Front) putBatch(sender *batchSender, payload []byte) error {
	batch, err := wire.ParseBatch(payload)
	if err != nil {
		return err
	}
	list := chunkLists.Get().(*[]hub.BatchChunk)
	defer chunkLists.Put(list)
	chunks := (*list)[:0]
	for id, chunk := range batch.All() {
		chunks = append(chunks, hub.BatchChunk{ID: id, Payload: chunk})
	}
	err = f.hub.PutBatch(chunks, sender)
	clear(chunks) // the payloads were borrowed
	*list = chunks
	return err
}

func (f *Front) onAddressedGet(q zen.Query) error {
	_, id, err := wire.ParseInKey(q.Key)
	if err != nil {
		return err
	}
	asker, ok := f.admit(f.durable, q)
	if ok {
		f.put(id, q.Payload, q.Oversized, chunkGet{f, asker, askedIDOf(q.Key)})
	}
	return nil
}

// A chunkGet is a chunk sent by get, whose reply stands for the ACK or NACK.
type chunkGet struct {
	front *Front
	asker zen.Asker
	asked askedID
}

func (g chunkGet) Answer(r hub.Receipt) {
	g.front.durable.submit(g.asker, func() error {
		if r.Refusal != "" {
			return refusal(r.Refusal)
		}
		var key [128]byte
		return g.asker.Reply(g.asked.respell(wire.AppendInKey(key[:0], g.front.options.HubID, r.ID)), []byte(wire.OK), nil)
	})
}
