// The sending end: Zenoh's callbacks fill a queue, and one goroutine sends it.

package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/outbound"
	"slimhub/cmd/slimrelay/internal/stream"
	"slimhub/internal/wakeup"
	"slimhub/internal/zen"
)

const (
	// itemBytes is about what an item adds. Counting it bounds a flood of tiny samples.
	itemBytes = 64
	// roomPatience is how long a callback waits for room. That slows the publisher down, which is wanted,
	// but one that waits long has its link closed, and then nobody counts what is lost.
	roomPatience = 3 * time.Second
)

// An item is an encoded sample, or the size of those that were dropped in its place.
type item struct {
	sample       []byte
	droppedBytes uint64
}

type queue struct {
	log                        *slog.Logger
	added                      chan struct{}
	dropWarnings, waitWarnings rate.Sometimes
	hubKeyWarning              sync.Once
	// room counts the bytes of the items, and of those being sent, up to sizeBytes.
	room      *semaphore.Weighted
	sizeBytes int64
	// waits counts the callbacks that had to wait for room.
	waits atomic.Int64
	// stalled means that a callback has waited for room in vain, so the next ones do not wait.
	stalled atomic.Bool

	mu      sync.Mutex
	items   []item
	dropped uint64
}

func newQueue(log *slog.Logger, sizeBytes int64) *queue {
	q := &queue{log: log, added: make(chan struct{}, 1), room: semaphore.NewWeighted(sizeBytes), sizeBytes: sizeBytes}
	q.dropWarnings.Interval, q.waitWarnings.Interval = 10*time.Second, 10*time.Second
	return q
}

// Send sends the samples that match local.Keys until ctx ends. Up to queueBytes of them wait for their turn.
func Send(ctx context.Context, run *outbound.Run, local Local, queueBytes int64, linger time.Duration) error {
	session, err := local.open(ctx, run.Log)
	if err != nil {
		return err
	}
	q := newQueue(run.Log, queueBytes)
	for i, keys := range local.Keys {
		_, err := session.Subscribe(keys, func(sample zen.Sample) {
			if !anyIntersects(local.Keys[:i], sample.Key) { // an earlier subscription has that one
				q.add(sample)
			}
		})
		if err != nil {
			return errors.Join(fmt.Errorf("subscribing to %s: %w", keys, err), session.Close())
		}
	}
	run.Log.Info("subscribed", "keys", local.Keys)

	sending, cancel := outbound.WithGrace(ctx)
	defer cancel()
	w := stream.NewWriter(run, format.Samples, linger)
	for err == nil && ctx.Err() == nil {
		select {
		case <-q.added:
		case <-time.After(stream.Poll):
		}
		err = q.sendAll(sending, w)
	}
	_ = session.Close() // nothing was put on it
	if err == nil {
		err = q.sendAll(sending, w)
	}
	if err == nil {
		err = w.End(sending, format.Stopped)
	}
	if q.waits.Load() > 0 {
		q.warnOfWaits()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.dropped > 0 {
		err = errors.Join(err, fmt.Errorf("%d samples were dropped, and the log says why", q.dropped))
	}
	return err
}

func (q *queue) add(s zen.Sample) {
	if anyIntersects(hubKeys, s.Key) {
		q.hubKeyWarning.Do(func() { q.log.Warn("a hub's own keys are not carried", "key", string(s.Key)) })
		return
	}
	sample := format.Sample{Key: s.Key, Payload: s.Payload, Attachment: s.Attachment, Delete: s.Delete}
	size := sample.EncodedBytes()
	switch {
	case s.Oversized || size > format.SampleBytesMax:
		q.drop(sample, "it is over 8 MiB")
	case !q.awaitRoom(size):
		q.drop(sample, "no hub is taking chunks, and the queue is full")
	default:
		encoded := sample.Append(make([]byte, 0, size))
		q.mu.Lock()
		q.items = append(q.items, item{sample: encoded})
		q.mu.Unlock()
	}
	wakeup.Send(q.added)
}

// weight lets the largest sample into an empty queue.
func (q *queue) weight(sampleBytes int) int64 { return min(int64(sampleBytes+itemBytes), q.sizeBytes) }

func (q *queue) awaitRoom(sampleBytes int) bool {
	if fits := q.room.TryAcquire(q.weight(sampleBytes)); fits || q.stalled.Load() {
		return fits
	}
	q.waits.Add(1)
	q.waitWarnings.Do(q.warnOfWaits)
	patience, cancel := context.WithTimeout(context.Background(), roomPatience)
	defer cancel()
	fits := q.room.Acquire(patience, q.weight(sampleBytes)) == nil
	q.stalled.Store(!fits)
	return fits
}

// warnOfWaits is all that can be said: what a publisher drops while it waits, only that publisher knows.
func (q *queue) warnOfWaits() {
	q.log.Warn("the queue filled, so publishers had to wait, and any that use Drop may have lost samples: raise --queue", "waits_total", q.waits.Load())
}

// drop leaves a gap in the stream, so that the far end reports the loss too.
func (q *queue) drop(sample format.Sample, cause string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dropped++
	if len(q.items) == 0 || q.items[len(q.items)-1].sample != nil {
		q.items = append(q.items, item{})
	}
	q.items[len(q.items)-1].droppedBytes += uint64(sample.EncodedBytes())
	q.dropWarnings.Do(func() {
		q.log.Error("dropped a sample", "key", string(sample.Key), "cause", cause, "dropped_total", q.dropped)
	})
}

func (q *queue) sendAll(ctx context.Context, w *stream.Writer) error {
	q.mu.Lock()
	items := q.items
	q.items = nil
	q.mu.Unlock()
	for i, next := range items {
		items[i] = item{}
		if next.sample == nil {
			if err := w.Skip(ctx, next.droppedBytes); err != nil {
				return err
			}
			continue
		}
		if err := w.WriteWhole(ctx, next.sample); err != nil {
			return err
		}
		q.room.Release(q.weight(len(next.sample)))
		q.stalled.Store(false)
	}
	return w.FlushIfDue(ctx)
}
