// The ledger: package client's sender and consumer, with a record of what each saw.

package e2e

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

// lapRing is small enough to go round many times.
var lapRing = []string{"--capacity=8MiB", "--max-chunk=64KiB"}

const lapRingBytes = 8 << 20

type ledger struct {
	hubproc.Chunks
	t       *testing.T
	options client.Options

	mu      sync.Mutex
	acked   []int
	handled map[int]int // how many times each chunk was
	fromHub map[string]int
	leave   func(n int) bool // which chunks the handler leaves pending
}

func newLedger(t *testing.T, minBytes, maxBytes int, endpoints ...string) *ledger {
	return &ledger{
		Chunks: hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: minBytes, MaxBytes: maxBytes},
		t:      t, options: client.Options{Connect: endpoints},
		handled: map[int]int{}, fromHub: map[string]int{}, leave: func(int) bool { return false },
	}
}

func (l *ledger) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *ledger) context() context.Context {
	ctx, cancel := context.WithTimeout(l.t.Context(), 5*hubproc.Patience)
	l.t.Cleanup(cancel)
	return ctx
}

func (l *ledger) newSender(options client.SenderOptions) *client.Sender {
	l.t.Helper()
	options.Options = l.options
	options.OnResult = func(id client.ID, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if err == nil {
			l.acked = append(l.acked, l.Number(id))
		}
	}
	sender, err := client.NewSender(options)
	l.check(err)
	l.t.Cleanup(func() { _ = sender.Close() }) // its hubs may be frozen or dead
	return sender
}

// send sends the chunks from first up to end, and does not wait for ACKs.
func (l *ledger) send(ctx context.Context, sender *client.Sender, first, end int) error {
	for n := first; n < end; n++ {
		if err := sender.Send(ctx, l.ID(n), l.Payload(n)); err != nil {
			return err
		}
	}
	return nil
}

// store is send, then Flush.
func (l *ledger) store(sender *client.Sender, first, end int) {
	l.t.Helper()
	l.check(l.startStoring(sender, first, end)())
}

// startStoring is store in the background.
func (l *ledger) startStoring(sender *client.Sender, first, end int) (wait func() error) {
	ctx, done := l.context(), make(chan error, 1)
	go func() { done <- errors.Join(l.send(ctx, sender, first, end), sender.Flush(ctx)) }()
	return func() error { return <-done }
}

func (l *ledger) handle(batch []client.Chunk) error {
	for i, chunk := range batch {
		n := l.Number(chunk.ID)
		if chunk.ID != l.ID(n) || !bytes.Equal(chunk.Payload, l.Payload(n)) {
			l.t.Errorf("%s delivered wrong bytes as %x", chunk.Hub, chunk.ID)
		}
		batch[i].LeavePending = l.leave(n)
		l.mu.Lock()
		l.handled[n]++
		l.fromHub[chunk.Hub]++
		l.mu.Unlock()
	}
	return nil
}

// drain consumes until the hubs are drained.
func (l *ledger) drain(options client.ConsumerOptions) {
	l.t.Helper()
	options.Options, options.UntilDrained = l.options, true
	l.check(client.Consume(l.context(), options, l.handle))
}

// startConsumer consumes in the background until stop, or the end of the test.
func (l *ledger) startConsumer() (stop func()) {
	return l.startConsumerWith(client.ConsumerOptions{}, l.handle)
}

func (l *ledger) startConsumerWith(options client.ConsumerOptions, handle func([]client.Chunk) error) (stop func()) {
	options.Options = l.options
	ctx, cancel := context.WithCancel(l.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := client.Consume(ctx, options, handle); !errors.Is(err, context.Canceled) {
			l.t.Errorf("the consumer ended with %v", err)
		}
	})
	l.t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

func (l *ledger) counts() (acked, handled int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acked), len(l.handled)
}

// wantHandledOnce checks that the handler saw exactly the chunks from first up to end.
func (l *ledger) wantHandledOnce(first, end int) {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := first; n < end; n++ {
		if l.handled[n] != 1 {
			l.t.Fatalf("chunk %d of %d to %d was handled %d times", n, first, end-1, l.handled[n])
		}
	}
	if len(l.handled) != end-first {
		l.t.Fatalf("%d chunks were handled, want %d", len(l.handled), end-first)
	}
}

func nothingPending(s client.HubStatus) bool { return s.PendingChunks == 0 }
