//go:build long

// Failover at full size, and freezes that outlast Zenoh's lease: make failover-test.

package e2e

import (
	"syscall"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

func TestHundredThousandChunksAreHandledOnceThroughRandomKills(t *testing.T) {
	runRandomKills(t, 100_000, 40)
}

func TestLongFreezeOfAHubMovesItsChunksToAnother(t *testing.T) {
	a, b := hubproc.Start(t, "a"), hubproc.Start(t, "b")
	l := newLedger(t, 8<<10, 0, a.Endpoint, b.Endpoint)
	sender := l.newSender(client.SenderOptions{})
	l.startConsumer()
	l.store(sender, 0, 1000)

	a.Signal(syscall.SIGSTOP)
	began := time.Now()
	l.store(sender, 1000, 4000)
	t.Logf("everything was ACKed %v after the freeze", time.Since(began).Round(time.Millisecond))
	a.Signal(syscall.SIGCONT)
	a.WaitFor("an empty ring", nothingPending)
	b.WaitFor("an empty ring", nothingPending)
	l.wantHandledOnce(0, 4000)
}

func TestLongFreezeOfAConsumerLosesNothing(t *testing.T) { runFrozenConsumer(t, 20*time.Second) }
