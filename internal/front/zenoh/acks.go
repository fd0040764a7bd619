// ACKs and NACKs for chunks that came by put: queued by the committer, and sent in batches.

package zenoh

import (
	"context"
	"sync"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	// queuedAcksMax bounds the queue. Past it an ACK is dropped, which costs a retransmission.
	queuedAcksMax = 1 << 16
	// acksPerCall is about one Zenoh packet of them.
	acksPerCall = 512
)

type ack struct {
	id      hub.ID
	refusal hub.Refusal
}

type ackQueue struct {
	mu     sync.Mutex
	queued []ack
	wake   chan struct{}
}

func newAckQueue() *ackQueue { return &ackQueue{wake: make(chan struct{}, 1)} }

// Answer queues the ACK or NACK, and never waits for the network.
func (q *ackQueue) Answer(r hub.Receipt) {
	q.mu.Lock()
	first := len(q.queued) == 0
	if len(q.queued) < queuedAcksMax {
		q.queued = append(q.queued, ack{r.ID, r.Refusal})
	}
	q.mu.Unlock()
	if first {
		tryAdd(q.wake)
	}
}

// swap takes what is queued, and queues into spare from now on.
func (q *ackQueue) swap(spare []ack) []ack {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.queued
	q.queued = spare[:0]
	return taken
}

// send puts what is queued until ctx ends, and then once more.
func (q *ackQueue) send(ctx context.Context, session *zen.Session, hubID string) {
	var (
		acks         []ack
		batch        zen.Batch
		key, payload []byte
		attachment   = []byte(hubID)
	)
	for last := false; !last; {
		select {
		case <-q.wake:
		case <-ctx.Done():
			last = true
		}
		acks = q.swap(acks)
		for i, a := range acks {
			if a.refusal == "" {
				key, payload = wire.AppendAckKey(key[:0], a.id), append(payload[:0], wire.OK...)
			} else {
				key, payload = wire.AppendNackKey(key[:0], a.id), append(payload[:0], a.refusal...)
			}
			batch.Add(key, payload, attachment)
			if end := i == len(acks)-1; end || batch.Len() == acksPerCall {
				// It fails only once the session is closed, and then senders retransmit.
				_ = session.PutBatch(&batch, zen.QoS{Priority: zen.Urgent, Flush: end})
			}
		}
	}
}
