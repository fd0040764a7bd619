// Package outbound numbers, seals and sends the pieces of one run of a sender.
// It imports client, format, seal, ranges and progress.
//
// One goroutine at a time calls a Run. Run.mu guards what the client's ACKs change.
package outbound

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/ranges"
	"slimhub/cmd/slimrelay/internal/seal"
)

const (
	// stallAfter is how long chunks may wait with no ACK before the log says so.
	stallAfter = 10 * time.Second
	// graceTime is how long a sender that was told to stop waits for its last ACKs.
	graceTime = 10 * time.Second
)

// Options describe a run.
type Options struct {
	Hubs  client.Options
	Key   *seal.Key
	Name  string
	Meter *progress.Meter
	// BytesPerSecond limits the rate, unless it is 0.
	BytesPerSecond int64
}

// A Run is one transfer, or a stream from a sender's start to its exit.
type Run struct {
	Log   *slog.Logger
	Meter *progress.Meter
	// DataBytesMax is how much data fits a piece.
	DataBytesMax int
	// Next is the number of the next piece.
	Next uint64

	options            Options
	id                 format.RunID
	startedNs          int64
	sender             *client.Sender
	limiter            *rate.Limiter
	plaintext, payload []byte
	closed             chan struct{}

	mu      sync.Mutex
	unacked map[client.ID]sent
	acked   ranges.Set
	refusal error
}

type sent struct {
	number    uint64
	dataBytes int
}

// Start begins a run. Hubs are looked for in the background.
func Start(options Options) (r *Run, err error) {
	r = &Run{
		Log: options.Hubs.Log, Meter: options.Meter, DataBytesMax: format.DataBytesMax(options.Name),
		options: options, startedNs: time.Now().UnixNano(), closed: make(chan struct{}), unacked: map[client.ID]sent{},
		limiter: rate.NewLimiter(cmp.Or(rate.Limit(options.BytesPerSecond), rate.Inf), format.ChunkBytesMax),
	}
	_, _ = rand.Read(r.id[:]) // documented never to fail
	r.sender, err = client.NewSender(client.SenderOptions{Options: options.Hubs, OnResult: r.onResult})
	if err != nil {
		return nil, err
	}
	go r.warnOfStalls()
	return r, nil
}

// Send sends the next piece, and fills in the fields of header that describe the run.
// It waits while too much is not ACKed yet. The piece is safe only after Flush.
func (r *Run) Send(ctx context.Context, header format.Header, data []byte) error {
	if err := r.limiter.WaitN(ctx, len(data)); err != nil {
		return err
	}
	piece := format.Piece{Header: header, Name: r.options.Name, Data: data}
	piece.Run, piece.StartedNs, piece.Number = r.id, r.startedNs, r.Next
	r.mu.Lock()
	piece.AckedBelow = r.acked.FirstMissing(0)
	r.mu.Unlock()

	var id client.ID
	r.plaintext = piece.Append(r.plaintext[:0])
	id, r.payload = r.options.Key.Seal(r.payload, r.plaintext)
	r.mu.Lock()
	r.unacked[id] = sent{r.Next, len(data)}
	r.mu.Unlock()
	r.Next++
	return cmp.Or(r.sender.Send(ctx, id, r.payload), r.Refusal())
}

func (r *Run) onResult(id client.ID, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	piece := r.unacked[id]
	delete(r.unacked, id)
	if err == nil {
		r.acked.Add(piece.number, piece.number+1)
		r.Meter.Chunks.Add(1)
		r.Meter.Bytes.Add(int64(piece.dataBytes))
	} else if errors.Is(err, client.ErrTooLarge) && r.refusal == nil {
		r.refusal = fmt.Errorf("%w: slimrelay needs hubs with a --max-chunk of 64KiB or more", err)
	}
}

// Refusal is the reason why hubs will never take one of the pieces, or nil.
func (r *Run) Refusal() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refusal
}

// Flush waits until hubs have every piece on disk.
func (r *Run) Flush(ctx context.Context) error {
	err := r.sender.Flush(ctx)
	return cmp.Or(r.Refusal(), err)
}

// Close gives up the pieces that are not ACKed, and returns their number.
func (r *Run) Close() uint64 {
	close(r.closed)
	_ = r.sender.Close() // only ACKs count
	return r.Next - uint64(r.Meter.Chunks.Load())
}

func (r *Run) warnOfStalls() {
	var nextWarning time.Time
	for waitedBefore, ackedBefore := false, int64(0); ; {
		select {
		case <-r.closed:
			return
		case <-time.After(stallAfter):
		}
		r.mu.Lock()
		waiting, acked := len(r.unacked), r.Meter.Chunks.Load()
		r.mu.Unlock()
		if waitedBefore && acked == ackedBefore && time.Now().After(nextWarning) {
			r.Log.Warn("no hub is taking chunks: they are away or full, and slimhub status tells which", "waiting", waiting)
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
