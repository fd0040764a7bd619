// Package outbound packs, seals and sends pieces, and numbers those of a run.
// It imports client, format, seal, ranges and progress.
//
// One goroutine at a time calls an Outlet and its runs. Outlet.mu guards what the client's ACKs change.
package outbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/seal"
)

const (
	// stallAfter is how long chunks may wait with no ACK before the log says so.
	stallAfter = 10 * time.Second
	// graceTime is how long a sender that was told to stop waits for its last ACKs.
	graceTime = 10 * time.Second
)

// Options describe an outlet.
type Options struct {
	Hubs   client.Options
	Sealer seal.Sealer
	Meter  *progress.Meter
	// BytesPerSecond limits the rate of data before it is packed, unless it is 0.
	BytesPerSecond int64
}

// An Outlet is a sender's way to the hubs.
type Outlet struct {
	Log   *slog.Logger
	Meter *progress.Meter

	sealer             seal.Sealer
	sender             *client.Sender
	limiter            *rate.Limiter
	plaintext, payload []byte
	closed             chan struct{}
	// sent counts the chunks.
	sent int64

	mu      sync.Mutex
	unacked map[client.ID]unacked
	refusal error
}

type unacked struct {
	dataBytes int
	done      func(error)
}

// Open returns at once. Hubs are looked for in the background.
func Open(options Options) (o *Outlet, err error) {
	o = &Outlet{
		Log: options.Hubs.Log, Meter: options.Meter, sealer: options.Sealer, closed: make(chan struct{}), unacked: map[client.ID]unacked{},
		limiter: rate.NewLimiter(cmp.Or(rate.Limit(options.BytesPerSecond), rate.Inf), format.ChunkBytesMax),
	}
	o.sender, err = client.NewSender(client.SenderOptions{Options: options.Hubs, OnResult: o.onResult})
	if err != nil {
		return nil, err
	}
	go o.warnOfStalls()
	return o, nil
}

// Send waits while too much is not ACKed yet. If it returns nil it calls done once, from any goroutine and under
// Outlet.mu, with nil when a hub has the piece on disk.
func (o *Outlet) Send(ctx context.Context, piece *format.Piece, done func(error)) error {
	if err := o.limiter.WaitN(ctx, len(piece.Data)); err != nil {
		return err
	}
	var id client.ID
	o.plaintext = piece.Append(o.plaintext[:0])
	id, o.payload = o.sealer.Seal(o.payload, o.plaintext)
	o.mu.Lock()
	o.unacked[id] = unacked{len(piece.Data), done}
	o.mu.Unlock()
	o.sent++
	return o.sender.Send(ctx, id, o.payload)
}

func (o *Outlet) onResult(id client.ID, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	piece := o.unacked[id]
	delete(o.unacked, id)
	if err == nil {
		o.Meter.Chunks.Add(1)
		o.Meter.Bytes.Add(int64(piece.dataBytes))
	} else if errors.Is(err, client.ErrTooLarge) {
		err = fmt.Errorf("%w: slimrelay needs hubs with a --max-chunk of 64KiB or more", err)
		o.refusal = cmp.Or(o.refusal, err)
	}
	piece.done(err)
}

// Refusal is the reason why hubs will never take one of the pieces, or nil.
func (o *Outlet) Refusal() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.refusal
}

// Flush waits until hubs have every piece on disk.
func (o *Outlet) Flush(ctx context.Context) error {
	err := o.sender.Flush(ctx)
	return cmp.Or(o.Refusal(), err)
}

// Close gives up the pieces that are not ACKed, and returns their number.
func (o *Outlet) Close() int64 {
	close(o.closed)
	_ = o.sender.Close() // only ACKs count
	return o.sent - o.Meter.Chunks.Load()
}

func (o *Outlet) warnOfStalls() {
	var nextWarning time.Time
	for waitedBefore, ackedBefore := false, int64(0); ; {
		select {
		case <-o.closed:
			return
		case <-time.After(stallAfter):
		}
		o.mu.Lock()
		waiting, acked := len(o.unacked), o.Meter.Chunks.Load()
		o.mu.Unlock()
		if waitedBefore && acked == ackedBefore && time.Now().After(nextWarning) {
			o.Log.Warn("no hub is taking chunks: they are away or full, and slimhub status tells which", "waiting", waiting)
			nextWarning = time.Now().Add(time.Minute)
		}
		waitedBefore, ackedBefore = waiting > 0, acked
	}
}

// WithGrace returns a context that ends a little after ctx, for sending what has already been read.
func WithGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(graceTime, cancel) })
	return late, cancel
}
