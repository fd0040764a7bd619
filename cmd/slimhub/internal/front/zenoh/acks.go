// The answers to what came by put: ACKs and NACKs for lone chunks, and receipts for batches.
// The committer queues them, and one goroutine sends them.

package zenoh

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"slimhub/hub"
	"slimhub/internal/logged"
	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	// Past these bounds an answer is dropped and counted, which costs a retransmission.
	queuedAcksMax         = 1 << 16
	queuedReceiptBytesMax = 2 << 20
	// acksPerCall is about as many ACKs as fit in one of Zenoh's wire batches.
	acksPerCall = 512
)

type ack struct {
	id      hub.ID
	refusal hub.Refusal
}

// answers are those that wait to be sent together.
type answers struct {
	acks     []ack
	receipts zen.Batch
}

type ackQueue struct {
	origin []byte
	// local keeps its answers off the uplinks.
	local   bool
	wake    chan struct{}
	dropped atomic.Uint64

	mu     sync.Mutex
	queued *answers
	// key and receipt are scratch space.
	key, receipt []byte
}

func newAckQueue(origin []byte) *ackQueue {
	return &ackQueue{origin: origin, wake: make(chan struct{}, 1), queued: &answers{}}
}

// Answer queues the ACK or NACK, and never waits for the network.
func (q *ackQueue) Answer(r hub.Receipt) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queued.acks) == queuedAcksMax {
		q.dropped.Add(1)
		return
	}
	q.queued.acks = append(q.queued.acks, ack{r.ID, r.Refusal})
	if len(q.queued.acks) == 1 {
		wakeup.Send(q.wake)
	}
}

// A batchSender is where the receipt of one batch goes.
type batchSender struct {
	queue *ackQueue
	token wire.Token
}

// AnswerBatch queues the receipt, and never waits for the network.
func (s *batchSender) AnswerBatch(outcomes []hub.Receipt) {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.receipt = q.receipt[:0]
	for i := range outcomes {
		outcome := wire.OutcomeOK
		if refusal := outcomes[i].Refusal; refusal != "" {
			outcome = wire.OutcomeOf(string(refusal))
		}
		q.receipt = wire.AppendOutcome(q.receipt, outcomes[i].ID, outcome)
	}
	q.queueReceipt(s.token)
}

// refuseBatch answers a batch whose ids could not be read.
func (q *ackQueue) refuseBatch(token wire.Token, reason string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.receipt = wire.AppendRefusal(q.receipt[:0], reason)
	q.queueReceipt(token)
}

// queueReceipt queues q.receipt. The caller holds mu.
func (q *ackQueue) queueReceipt(token wire.Token) {
	if len(q.queued.receipts.Bytes) >= queuedReceiptBytesMax {
		q.dropped.Add(1)
		return
	}
	q.key = wire.AppendReceiptKey(q.key[:0], token)
	q.queued.receipts.Add(q.key, q.receipt, q.origin)
	if q.queued.receipts.Len() == 1 {
		wakeup.Send(q.wake)
	}
}

// swap takes what is queued, and queues into spare from now on.
func (q *ackQueue) swap(spare *answers) *answers {
	spare.acks = spare.acks[:0]
	spare.receipts.Reset()
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.queued
	q.queued = spare
	return taken
}

// send puts what is queued until ctx ends, and then once more. It also logs what was dropped, which
// the committer has no time for.
func (q *ackQueue) send(ctx context.Context, session *zen.Session, hubID string, log *slog.Logger) {
	var (
		taken        = &answers{}
		batch        zen.Batch
		key, payload []byte
		attachment   = []byte(hubID)
		drops        = logged.NewCounter(log, slog.LevelWarn, 10*time.Second, "answers could not be sent in time, so their chunks will be sent again")
	)
	put := func(b *zen.Batch, flush bool) {
		count := b.Len()
		if err := session.PutBatch(b, zen.QoS{Priority: zen.Urgent, Flush: flush, Local: q.local}); err != nil {
			q.dropped.Add(uint64(count))
			b.Reset()
		}
	}
	for last := false; !last; {
		select {
		case <-q.wake:
		case <-ctx.Done():
			last = true
		}
		taken = q.swap(taken)
		if taken.receipts.Len() > 0 {
			put(&taken.receipts, true)
		}
		for i, a := range taken.acks {
			if a.refusal == "" {
				key, payload = wire.AppendAckKey(key[:0], a.id), append(payload[:0], wire.OK...)
			} else {
				key, payload = wire.AppendNackKey(key[:0], a.id), append(payload[:0], a.refusal...)
			}
			batch.Add(key, payload, attachment)
			end := i == len(taken.acks)-1
			if end || batch.Len() == acksPerCall {
				put(&batch, end)
			}
		}
		if fresh := q.dropped.Load() - drops.Total(); fresh > 0 {
			drops.Add(int(fresh))
		}
	}
}
