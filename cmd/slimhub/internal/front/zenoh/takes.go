// Delivery by take. Takes wait in one queue, and one goroutine serves them, oldest first: it reads
// the chunks straight into an answer, and leaves the sending to a reply pool.

package zenoh

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"slimhub/hub"
	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	openTakesMax = 4096
	// answerBytesMax bounds an answer, unless it holds a single chunk. Four answers and their
	// framing, which is all that a client asks for on a short link, then fit what a link can always queue.
	answerBytesMax = int(zen.PacedBytes/4 - 12<<10)
	// sendingBytesMax bounds the memory of the answers that are being sent. A frozen asker keeps its own.
	sendingBytesMax = 10 << 20
	// sendingWaitMax is how long past its own wait a take waits for that memory, or for a read to work.
	sendingWaitMax = 2 * time.Second
	// takePoll is how soon waiting takes get the chunks of a lease that has timed out.
	takePoll = 100 * time.Millisecond
	// pauseAfterFailedRead keeps a short outage from putting a whole backlog off until its next turn.
	pauseAfterFailedRead = 10 * time.Millisecond
)

type waitingTake struct {
	asker    zen.Asker
	limit    hub.TakeLimit
	deadline time.Time
}

type takeQueue struct {
	// replies has a place reserved for each take from its arrival on.
	replies *replyPool
	wake    chan struct{}
	// count is the number of takes that have no answer yet.
	count        atomic.Int64
	sendingBytes atomic.Int64

	mu      sync.Mutex
	arrived []waitingTake

	// waiting and firstDeadline belong to serveTakes. No take in waiting has an earlier deadline.
	waiting       []waitingTake
	firstDeadline time.Time
}

func newTakeQueue() *takeQueue {
	return &takeQueue{replies: newReplyPool(128, 0, openTakesMax), wake: make(chan struct{}, 1)}
}

func (f *Front) onTake(q zen.Query) error {
	take, err := wire.ParseTake(string(q.Parameters))
	if err != nil {
		return err
	}
	t := f.takes
	asker, ok := f.admit(t.replies, q)
	if !ok {
		return nil
	}
	limit := hub.TakeLimit{Chunks: take.Limit, Bytes: min(take.Bytes, answerBytesMax) - wire.CountBytes, HeaderBytes: wire.TakenHeaderBytes}
	t.count.Add(1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.arrived = append(t.arrived, waitingTake{asker, limit, time.Now().Add(take.Wait)})
	wakeup.Send(t.wake)
	return nil
}

// serveTakes runs until the front end closes.
func (f *Front) serveTakes() {
	t := f.takes
	timer := time.NewTimer(takePoll)
	defer timer.Stop()
	for f.closing.Err() == nil {
		// In this order, so that no take is told "nothing" before a try that began after it came.
		t.admitArrived()
		now := time.Now()
		pause := takePoll
		if f.answerWaiting() {
			t.endOverdue(now, f.answerNothing)
			if len(t.waiting) > 0 {
				pause = min(pause, t.firstDeadline.Sub(now))
			}
		} else {
			t.endOverdue(now.Add(-sendingWaitMax), func(zen.Asker) error { return refusal(wire.ReasonBusy) })
		}

		var due <-chan struct{}
		var poll <-chan time.Time
		if takesWait := len(t.waiting) > 0; f.answerWaits(takesWait) || takesWait {
			timer.Reset(pause)
			due, poll = f.hub.TakeDue(), timer.C
		}
		select {
		case <-t.wake:
		case <-due:
		case <-poll:
		case <-f.closing.Done():
		}
	}
	t.admitArrived()
	t.endOverdue(time.Now().Add(wire.TakeWaitMax), func(zen.Asker) error { return errStopping })
	f.waits.refuseAll(errStopping)
}

func (t *takeQueue) admitArrived() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, take := range t.arrived {
		if len(t.waiting) == 0 || take.deadline.Before(t.firstDeadline) {
			t.firstDeadline = take.deadline
		}
		t.waiting = append(t.waiting, take)
	}
	t.arrived = slices.Delete(t.arrived, 0, len(t.arrived))
}

// endOverdue gives this answer to the takes whose deadline is not after now.
func (t *takeQueue) endOverdue(now time.Time, answer func(zen.Asker) error) {
	if t.firstDeadline.After(now) {
		return
	}
	t.waiting = slices.DeleteFunc(t.waiting, func(take waitingTake) bool {
		if take.deadline.After(now) {
			return false
		}
		t.count.Add(-1)
		t.replies.submit(take.asker, func() error { return answer(take.asker) })
		return true
	})
	if len(t.waiting) > 0 {
		t.firstDeadline = slices.MinFunc(t.waiting, func(a, b waitingTake) int { return a.deadline.Compare(b.deadline) }).deadline
	}
}

func (f *Front) answerNothing(asker zen.Asker) error {
	return asker.Reply([]byte(f.keys.take.own), []byte(wire.NothingTaken), f.origin)
}

// answerWaiting answers takes while chunks are due. It is false if more may be due, and it
// stopped for lack of memory or at a failed read.
func (f *Front) answerWaiting() bool {
	t := f.takes
	for len(t.waiting) > 0 {
		if t.sendingBytes.Load() >= sendingBytesMax {
			return false
		}
		take, answer := t.waiting[0], answerBuffers.Get().(*takeAnswer)
		answer.bytes = answer.bytes[:0]
		lease, err := f.hub.Lease(take.limit, answer)
		if lease == nil {
			answerBuffers.Put(answer)
			if err != nil { // the hub has logged it, and comes back to that chunk later
				time.Sleep(pauseAfterFailedRead)
			}
			return err == nil
		}
		t.waiting[0], t.waiting = waitingTake{}, t.waiting[1:]
		t.count.Add(-1)
		t.sendingBytes.Add(int64(cap(answer.bytes)))
		t.replies.submit(leasedAsker{take.asker, lease}, func() error { return f.sendAnswer(take.asker, answer, lease) })
	}
	return true
}

// A leasedAsker starts its lease once the answer has left.
type leasedAsker struct {
	zen.Asker
	lease *hub.Lease
}

func (a leasedAsker) Finish() { a.FinishThen(a.lease.Sent) }

func (f *Front) sendAnswer(asker zen.Asker, answer *takeAnswer, lease *hub.Lease) error {
	err := asker.Reply([]byte(f.keys.take.own), answer.bytes, f.origin)
	if err != nil {
		lease.Release()
	}
	size := int64(cap(answer.bytes))
	answerBuffers.Put(answer)
	if f.takes.sendingBytes.Add(-size)+size >= sendingBytesMax {
		wakeup.Send(f.takes.wake)
	}
	return err
}

var answerBuffers = sync.Pool{New: func() any { return &takeAnswer{make([]byte, 0, answerBytesMax)} }}

// A takeAnswer is the payload of a reply, which the hub fills.
type takeAnswer struct{ bytes []byte }

// Room is the very place to which Add will append the payload, so Add moves no byte of it.
func (a *takeAnswer) Room(size int) []byte {
	start := max(len(a.bytes), wire.CountBytes) + wire.TakenHeaderBytes
	a.bytes = slices.Grow(a.bytes, start+size-len(a.bytes))
	return a.bytes[start : start+size]
}

func (a *takeAnswer) Add(c hub.Chunk) { a.bytes = wire.AppendTaken(a.bytes, wire.TakenChunk(c)) }
