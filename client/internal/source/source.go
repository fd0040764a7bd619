// Package source has the three ways in which a consumer gets chunks from a hub: [Push], [Take] and
// [Pull]. A source asks one hub, and hands what comes to a [Sink]. It neither handles nor confirms.
//
// A source's methods belong to the consumer's goroutine. Each source says what guards the state
// that it shares with Zenoh's callbacks.
package source

import (
	"context"
	"log/slog"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
)

// A Source brings the chunks of one [Hub].
type Source interface {
	// Surveyed tells of a status. before is that run's previous one, or nil if the run is new.
	Surveyed(seen, before *reach.Sighting)
	// Fetch asks for whatever is due. It waits for the network only while the handler has nothing to do.
	Fetch(context.Context, Demand)
	// Drained reports whether a run has nothing more for this source. An error says that it has, and cannot give it.
	Drained(run *reach.Sighting) (bool, error)
	// Waiting reports whether a request is open that may yet bring chunks.
	Waiting() bool
	// Expects reports whether the source is busy asking for chunks, and how many bytes of them may come within a time.
	Expects(within time.Duration) (busy bool, bytes int64)
	// Close stops the chunks that come unasked.
	Close()
}

// A Chunk is one delivery. A sink only borrows its payload.
type Chunk = wire.TakenChunk

// A Sink receives one hub's chunks. Its methods are called from any goroutine.
type Sink interface {
	// Offer copies a chunk in, unless the buffer is full. A pushed one first waits a moment for room.
	Offer(Chunk) (fitted bool)
	// Add copies a leased chunk in. If the buffer is far beyond full, it is handed back instead.
	Add(Chunk)
	// Holds reports whether chunks have come that the consumer has not collected yet.
	Holds() bool
	// Ended says that a request for chunks has ended, and whether the hub answered it.
	Ended(answered bool)
}

// A Hub is one hub id behind one endpoint. Keys name no more than that, so two
// copies of a hub behind one router are two runs of one Hub. The consumer keeps it up to date.
type Hub struct {
	ID      string
	Session reach.Session
	Log     *slog.Logger
	Sink    Sink
	// AskAgain asks for a new status.
	AskAgain func()

	Runs        []*reach.Sighting // Runs has the latest status of each process that answers under the id.
	DeliveredAt time.Time         // DeliveredAt is when the consumer last collected a chunk of this hub.
	Trip        time.Duration     // Trip is the least that a status has taken.

	pullsTimedOut int
}

// Demand is what the consumer wants now, of all its hubs together.
type Demand struct {
	Handling     bool // Handling says that the handler is about to be given chunks.
	UntilDrained bool
	BatchChunks  int
	BufferBytes  int64
	// Busy counts the sources that share this demand, and RoomBytes is how much more may come within Horizon.
	Busy      int
	Horizon   time.Duration
	RoomBytes *int64
	Pace      Pace
}

// parseDelivery reports false for anything but a well-formed push or pull from h.
func (h *Hub) parseDelivery(key, payload, attachment []byte) (Chunk, bool) {
	hub, id, keyErr := wire.ParseDeliveryKey(key)
	seq, arrivalNs, attachmentErr := wire.ParseAttachment(attachment)
	return Chunk{ID: id, Seq: seq, ArrivalNs: arrivalNs, Payload: payload}, keyErr == nil && attachmentErr == nil && string(hub) == h.ID
}
