// Shared consumers: the work is split, and a worker that is stuck holds little of it.

package e2e

import (
	"sync"
	"sync/atomic"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

func TestSharedConsumersSplitTheWorkOfTwoHubsAndAStuckOneHoldsLittle(t *testing.T) {
	t.Parallel()
	const count = 4000
	a, b := hubproc.Start(t, "a", "--redeliver-after=1h"), hubproc.Start(t, "b", "--redeliver-after=1h")
	l := newLedger(t, 1, 2000, a.Endpoint, b.Endpoint)
	// A sender that knew both hubs could repeat a late chunk to the other, and two consumers would then handle it.
	fleetSend(t, fleetDirect(a), l.Chunks, 0, count/2)
	fleetSend(t, fleetDirect(b), l.Chunks, count/2, count)

	stuck, release := make(chan struct{}), make(chan struct{})
	markStuck, releaseOnce := sync.OnceFunc(func() { close(stuck) }), sync.OnceFunc(func() { close(release) })
	defer releaseOnce()
	l.startConsumerWith(client.ConsumerOptions{Shared: true}, func(batch []client.Chunk) error {
		markStuck()
		<-release
		return l.handle(batch)
	})
	<-stuck

	// Each of these waits for the other to begin, so both must be given some.
	var begun atomic.Int32
	both := make(chan struct{})
	for range 2 {
		begin := sync.OnceFunc(func() {
			if begun.Add(1) == 2 {
				close(both)
			}
		})
		l.startConsumerWith(client.ConsumerOptions{Shared: true}, func(batch []client.Chunk) error {
			begin()
			select {
			case <-both:
			case <-t.Context().Done():
			}
			return l.handle(batch)
		})
	}
	hubproc.Eventually(t, "all but one chunk from each hub", func() bool { _, handled := l.counts(); return handled >= count-2 })
	releaseOnce()
	a.WaitFor("an empty ring", nothingPending)
	b.WaitFor("an empty ring", nothingPending)
	l.wantHandledOnce(0, count)
}

func TestASharedConsumerThatHasEndedIsLeasedNothingMore(t *testing.T) {
	t.Parallel()
	hub := hubproc.Start(t, "a", "--redeliver-after=1h")
	l := newLedger(t, 100, 0, hub.Endpoint)
	sender := l.newSender(client.SenderOptions{})
	stop := l.startConsumerWith(client.ConsumerOptions{Shared: true}, l.handle)
	hub.WaitFor("a waiting take", func(s client.HubStatus) bool { return s.WaitingTakes > 0 })
	stop()
	for round := range 3 {
		l.store(sender, 100*round, 100*round+100)
		l.drain(client.ConsumerOptions{Shared: true})
	}
	l.wantHandledOnce(0, 300)
}

func TestPullsConfirmWhatIsHandledAndGetPastAWindowOfWhatIsNot(t *testing.T) {
	t.Parallel()
	hub := hubproc.Start(t, "a", "--window=8")
	l := newLedger(t, 100, 0, hub.Endpoint)
	l.leave = func(n int) bool { return n < 50 }
	l.store(l.newSender(client.SenderOptions{}), 0, 80)
	l.drain(client.ConsumerOptions{ByPull: true, BatchChunks: 16})
	l.wantHandledOnce(0, 80)
	if s := hub.Status(); s.PendingChunks != 50 {
		t.Errorf("%d chunks are pending, want the 50 that were left", s.PendingChunks)
	}
}
