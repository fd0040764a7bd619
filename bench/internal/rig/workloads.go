// The workloads, in terms that fit any server.

package rig

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Link describes a sender.
type Link struct {
	ChunkBytes, InFlight int
	// Fastest asks for the quickest way in, whatever the server's usual one: to fill it, or to flood it.
	Fastest bool
}

// Server is anything that ACKs chunks.
type Server interface {
	Connect(ctx context.Context, link Link) (Sender, error)
	// Consume reads and confirms chunks until ctx ends.
	Consume(ctx context.Context, tally *Tally) error
	// Stored is how many chunks the server says that it has taken. It may start again at a restart.
	Stored(ctx context.Context) (int64, error)
}

// Open connects count senders, and has one chunk ACKed on each, so that no connecting is timed later.
func Open(ctx context.Context, server Server, count int, link Link) (Senders, error) {
	var senders Senders
	for range count {
		sender, err := server.Connect(ctx, link)
		if err == nil {
			senders = append(senders, sender)
			_, err = Drive(ctx, Load{ChunkBytes: link.ChunkBytes, Chunks: 1}, sender)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("sending a first chunk: %w", err), senders.Close())
		}
	}
	return senders, nil
}

// Ingest times a load from count senders, which share the usual number in flight.
func Ingest(ctx context.Context, server Server, load Load, count int, fastest bool) (Transfer, error) {
	senders, err := Open(ctx, server, count, Link{load.ChunkBytes, max(1, InFlight(load.ChunkBytes)/count), fastest})
	if err != nil {
		return Transfer{}, err
	}
	sent, err := DriveAndCheck(ctx, server, load, senders)
	return sent, errors.Join(err, senders.Close())
}

// DriveAndCheck is Drive, and fails unless the server's own count bears out the ACKs.
func DriveAndCheck(ctx context.Context, server Server, load Load, senders Senders) (Transfer, error) {
	before, err := server.Stored(ctx)
	if err != nil {
		return Transfer{}, err
	}
	sent, err := Drive(ctx, load, senders...)
	if err != nil {
		return sent, err
	}
	after, err := server.Stored(ctx)
	if err == nil && after-before < sent.Chunks {
		err = fmt.Errorf("%d chunks were ACKed, but the server stored %d", sent.Chunks, after-before)
	}
	return sent, err
}

// Relay times a load through an empty server, until a live consumer has had all of it.
func Relay(ctx context.Context, server Server, load Load) (sent Transfer, err error) {
	senders, err := Open(ctx, server, 1, Link{ChunkBytes: load.ChunkBytes, InFlight: InFlight(load.ChunkBytes)})
	if err != nil {
		return Transfer{}, err
	}
	err = WithConsumer(ctx, server, func(ctx context.Context, tally *Tally) error {
		const opening = 1 // once Open's chunk has come through, the consumer is ready
		if _, err := tally.Await(ctx, opening); err != nil {
			return err
		}
		began := time.Now()
		if sent, err = Drive(ctx, load, senders...); err != nil {
			return err
		}
		_, err := tally.Await(ctx, opening+sent.Chunks)
		sent.Took = time.Since(began)
		return err
	})
	return sent, errors.Join(err, senders.Close())
}

// Replay times a consumer from before it connects until it has had count chunks.
func Replay(ctx context.Context, server Server, count int64) (got Transfer, err error) {
	err = WithConsumer(ctx, server, func(ctx context.Context, tally *Tally) error {
		got, err = tally.Await(ctx, count)
		return err
	})
	return got, err
}

// WithConsumer runs work while a consumer reads and confirms at full speed.
func WithConsumer(ctx context.Context, server Server, work func(context.Context, *Tally) error) error {
	ctx, cancel := context.WithCancel(ctx)
	tally := &Tally{began: time.Now()}
	ended := make(chan error, 1)
	go func() {
		ended <- server.Consume(ctx, tally)
		cancel()
	}()
	workErr := work(ctx, tally)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		return fmt.Errorf("the consumer ended after %d chunks: %w", tally.chunks.Load(), err)
	}
	return workErr
}
