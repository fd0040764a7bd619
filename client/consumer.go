// The consumer's API, and the calls of its handler. internal/consume gathers the chunks, and confirms them.

package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"slimhub/client/internal/consume"
	"slimhub/internal/creds"
)

// A Chunk is one delivery.
type Chunk struct {
	ID      ID
	Hub     string    // Hub is the id of the hub that delivered it.
	Seq     uint64    // Seq is its place in that hub's order of arrival.
	Arrival time.Time // Arrival is when it came to that hub, by the hub's clock.
	Payload []byte    // Payload is valid until the handler returns.

	// LeavePending is for the handler to set. The chunk is then not confirmed,
	// and the hub delivers it again later.
	LeavePending bool
}

// ConsumerOptions configure [Consume]. A zero field takes its default.
type ConsumerOptions struct {
	Options
	// BatchChunks (256) is the most that the handler gets at once. No batch waits
	// to be filled. Lower it if a batch could take as long as a hub's --redeliver-after.
	BatchChunks int
	// BatchBytes (2 MiB) ends a batch once its payloads reach it. The default is a quarter
	// of a hub's default window, so that the hub goes on sending while a batch is handled.
	BatchBytes int64
	// BufferBytes (32 MiB) bounds the deliveries that wait for the handler. A push that
	// finds no room within two seconds is asked for again.
	BufferBytes int64
	// RememberIDs (131,072) is how many handled ids are remembered, at least. A
	// repeat of one of them, from any hub, is confirmed and not handled again. With a
	// CredsFile it is a repeat only from the same hub.
	RememberIDs int
	// NoConfirm reads each pending chunk once, and leaves the hubs as they are.
	NoConfirm bool
	// UntilDrained ends Consume once every hub that it has reached, and at least
	// one, has nothing pending; with NoConfirm or ByPull, nothing unread. It ends
	// with an error if it is turned away, or may not read or confirm, or if a hub
	// cannot read a pending chunk from its disk.
	UntilDrained bool
	// Shared splits the chunks among the consumers that set it, each at its own pace,
	// where otherwise every consumer gets every chunk. It cannot go with NoConfirm or ByPull.
	Shared bool
	// ByPull reads each pending chunk once, as NoConfirm does, but confirms those that the
	// handler does not leave pending. However many it leaves, they delay no other.
	ByPull bool
}

// Consume gives handle the chunks of every hub in reach, in batches, on the
// calling goroutine. When handle returns nil the batch is confirmed and the hubs
// let go of it, so handle must first make it durable; one sync serves the whole
// batch. It should set aside a chunk that it cannot use, and not fail on it.
//
// Consume waits for hubs for as long as it takes. It returns handle's error, with
// that batch still pending, or ctx's error, or the outcome of UntilDrained.
// Before that, it waits briefly for its confirmations to be on the hubs' disks.
func Consume(ctx context.Context, options ConsumerOptions, handle func([]Chunk) error) error {
	if options.BatchChunks < 0 || options.BatchBytes < 0 || options.BufferBytes < 0 || options.RememberIDs < 0 {
		return errors.New("BatchChunks, BatchBytes, BufferBytes and RememberIDs cannot be negative")
	}
	way := consume.ByPush
	switch pulls := options.NoConfirm || options.ByPull; {
	case options.Shared && pulls:
		return errors.New("a Shared consumer takes its chunks and confirms them, so it cannot have NoConfirm or ByPull")
	case options.Shared:
		way = consume.ByTake
	case pulls:
		way = consume.ByPull
	}
	options.BatchChunks = cmp.Or(options.BatchChunks, 256)
	options.BatchBytes = cmp.Or(options.BatchBytes, 2<<20)
	hubs, flushLog, err := options.reach(creds.Readers...)
	if err != nil {
		return err
	}
	defer flushLog()
	consumer := consume.Start(ctx, hubs, consume.Options{
		Way: way, UntilDrained: options.UntilDrained, BatchChunks: options.BatchChunks, BufferBytes: cmp.Or(options.BufferBytes, 32<<20),
	})
	defer func() {
		consumer.Stop()
		if err := hubs.Close(); err != nil {
			options.Log.Warn("closing", "cause", err)
		}
	}()

	h := handler{options: options, handle: handle, consumer: consumer, handled: newRecentIDs(cmp.Or(options.RememberIDs, 1<<17)), left: map[ID]bool{}}
	for {
		round, err := consumer.Next()
		if len(round) == 0 {
			return err
		}
		for done := 0; done < len(round) && ctx.Err() == nil; {
			count := h.gather(round[done:])
			consumer.Begin(done + count)
			if err := h.call(); err != nil {
				return err
			}
			consumer.Release(done + count)
			if !options.NoConfirm {
				consumer.Confirm(round[done:done+count], h.left)
			}
			done += count
		}
	}
}

// A handler gives the user's function each id once, unless that leaves it pending.
type handler struct {
	options  ConsumerOptions
	handle   func([]Chunk) error
	consumer *consume.Consumer
	chunks   []Chunk
	handled  recentIDs
	// left has the keys that the last call left pending. Positions would not do, since a repeat may be among the same deliveries.
	left map[ID]bool
}

// gather prepares one call, and returns how many of the deliveries that deals with.
func (h *handler) gather(deliveries []consume.Delivery) (count int) {
	h.chunks = h.chunks[:0]
	for bytes := int64(0); count < len(deliveries) && len(h.chunks) < h.options.BatchChunks && bytes < h.options.BatchBytes; count++ {
		d := &deliveries[count]
		if isNew := !d.Skipped() && h.handled.add(h.consumer.Key(d.Hub(), d.ID)); isNew {
			h.chunks = append(h.chunks, Chunk{ID: d.ID, Hub: d.Hub(), Seq: d.Seq, Arrival: time.Unix(0, d.ArrivalNs), Payload: d.Payload})
			bytes += int64(len(d.Payload))
		}
	}
	return count
}

func (h *handler) call() error {
	if len(h.chunks) > 0 {
		if err := h.handle(h.chunks); err != nil {
			return err
		}
	}
	clear(h.left)
	for i := range h.chunks { // which the handler may have put in another order
		if chunk := &h.chunks[i]; chunk.LeavePending {
			key := h.consumer.Key(chunk.Hub, chunk.ID)
			h.left[key] = true
			h.handled.remove(key)
		}
	}
	return nil
}
