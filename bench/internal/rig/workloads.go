// The workloads, in terms that fit any server.

package rig

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// SenderOptions describe a sender.
type SenderOptions struct {
	ChunkBytes, InFlight int
	// Fastest asks for the quickest way in, whatever the server's usual one: to fill it, or to flood it.
	Fastest bool
}

// Server is anything that ACKs chunks.
type Server interface {
	Connect(ctx context.Context, options SenderOptions) Sender
	// Consume reads and confirms chunks until ctx ends, and then stops with its error.
	Consume(ctx context.Context, tally *Tally)
	// Stored is how many chunks the server says that it has taken. It may start again at a restart.
	Stored(ctx context.Context) int64
}

// Open connects count senders, and has one chunk ACKed on each, so that no connecting is timed later.
func Open(ctx context.Context, server Server, count int, options SenderOptions) (senders Senders) {
	for i := range count {
		senders = append(senders, server.Connect(ctx, options))
		Drive(ctx, Load{ChunkBytes: options.ChunkBytes, Chunks: 1}, senders[i])
	}
	return senders
}

// Ingest times a load from count senders, which share the usual number in flight.
func Ingest(ctx context.Context, server Server, load Load, count int, fastest bool) Transfer {
	senders := Open(ctx, server, count, SenderOptions{load.ChunkBytes, max(1, InFlight(load.ChunkBytes)/count), fastest})
	sent := DriveAndCheck(ctx, server, load, senders)
	senders.Close()
	return sent
}

// DriveAndCheck is Drive, and fails unless the server's own count bears out the ACKs.
func DriveAndCheck(ctx context.Context, server Server, load Load, senders Senders) Transfer {
	before := server.Stored(ctx)
	sent := Drive(ctx, load, senders...)
	if stored := server.Stored(ctx) - before; stored < sent.Chunks {
		Must(fmt.Errorf("%d chunks were ACKed, but the server stored %d", sent.Chunks, stored))
	}
	return sent
}

// Relay times a load through an empty server, until a live consumer has had all of it.
func Relay(ctx context.Context, server Server, load Load) (sent Transfer) {
	senders := Open(ctx, server, 1, SenderOptions{ChunkBytes: load.ChunkBytes, InFlight: InFlight(load.ChunkBytes)})
	WithConsumer(ctx, server, func(ctx context.Context, tally *Tally) {
		const opening = 1 // once Open's chunk has come through, the consumer is ready
		tally.Await(ctx, opening)
		began := time.Now()
		sent = Drive(ctx, load, senders...)
		tally.Await(ctx, opening+sent.Chunks)
		sent.Took = time.Since(began)
	})
	senders.Close()
	return sent
}

// Replay times a consumer from before it connects until it has had count chunks.
func Replay(ctx context.Context, server Server, count int64) (got Transfer) {
	WithConsumer(ctx, server, func(ctx context.Context, tally *Tally) { got = tally.Await(ctx, count) })
	return got
}

// WithConsumer runs work while a consumer reads and confirms at full speed.
func WithConsumer(ctx context.Context, server Server, work func(context.Context, *Tally)) {
	ctx, cancel := context.WithCancel(ctx)
	tally := &Tally{began: time.Now()}
	ended := make(chan error, 1)
	go func() {
		ended <- Try(func() { server.Consume(ctx, tally) })
		cancel()
	}()
	workErr := Try(func() { work(ctx, tally) })
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		Must(fmt.Errorf("the consumer ended after %d chunks: %w", tally.chunks.Load(), err))
	}
	Must(workErr)
}
