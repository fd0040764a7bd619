// SIGKILL of the real program under load. The page cache survives it, so this
// tests recovery and the order of writes; package fuzz simulates power cuts.

package e2e

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

func TestKillsUnderLoadLoseNoACKedChunk(t *testing.T) {
	t.Parallel()
	runKills(t, 4)
}

func runKills(t *testing.T, kills int) {
	hub := hubproc.Start(t, "a", "--capacity=32MiB", "--max-chunk=64KiB", "--on-full=reject", "--ttl=0")
	l := newLedger(t, 1, 16<<10, hub.Endpoint)
	random := rand.New(rand.NewPCG(l.Seed, 0))
	sender := l.newSender(client.SenderOptions{WindowChunks: 256, Unpaced: true})
	go func() { _ = l.send(t.Context(), sender, 0, math.MaxInt) }() // ends with the test

	checked := 0
	// owed lists the chunks that are ACKed, and not handled yet.
	owed := func() []int {
		l.mu.Lock()
		defer l.mu.Unlock()
		for checked < len(l.acked) && l.handled[l.acked[checked]] > 0 {
			checked++
		}
		return slices.DeleteFunc(slices.Clone(l.acked[checked:]), func(n int) bool { return l.handled[n] > 0 })
	}
	// The sender has forgotten an ACKed chunk, so only the hub's files can supply it.
	awaitHandled := func(numbers []int) {
		hubproc.Eventually(t, "every chunk that was ACKed before the kill", func() bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			return !slices.ContainsFunc(numbers, func(n int) bool { return l.handled[n] == 0 })
		})
	}

	recovered, corrupt := 0, uint64(0)
	stopConsumer := l.startConsumer()
	for kill := range kills {
		before, _ := l.counts()
		hubproc.Eventually(t, "the sender to be at work", func() bool { acked, _ := l.counts(); return acked > before })
		corrupt += hub.Status().CorruptTotal
		if kill%2 == 0 {
			stopConsumer() // the other kills cut confirmations and reuse short
			hubproc.Eventually(t, "a backlog", func() bool { return len(owed()) > 0 })
		}
		time.Sleep(time.Duration(random.Int64N(int64(60 * time.Millisecond))))
		hub.Kill()
		stopConsumer()
		missing := owed()
		recovered += len(missing)

		hub.Start()
		stopConsumer = l.startConsumer()
		awaitHandled(missing)
	}
	_ = sender.Close() // what it has not had ACKed is of no interest
	awaitHandled(owed())
	corrupt += hub.Status().CorruptTotal
	if corrupt > 0 || recovered == 0 {
		t.Errorf("%d chunks were counted as corrupt, and %d had to be recovered", corrupt, recovered)
	}
	acked, _ := l.counts()
	t.Logf("%d kills: all %d ACKed chunks were delivered intact, %d of them only after a recovery", kills, acked, recovered)
}
