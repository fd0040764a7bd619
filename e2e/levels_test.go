// Full rings, draining hubs and refusals, as the client's sender meets them.

package e2e

import (
	"errors"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

const (
	levelsChunkBytes = 8 << 10
	threeRings       = 3 * lapRingBytes / levelsChunkBytes
)

func TestEvictKeepsTheNewestChunksAndTheCountsAddUp(t *testing.T) {
	t.Parallel()
	hub := hubproc.Start(t, "a", lapRing...)
	l := newLedger(t, levelsChunkBytes, 0, hub.Endpoint)
	l.store(l.newSender(client.SenderOptions{WindowChunks: 64}), 0, threeRings)

	l.drain(client.ConsumerOptions{})
	s := hub.Status()
	kept := int(s.ConfirmedTotal)
	if s.StoredTotal != threeRings || s.StoredTotal != s.ConfirmedTotal+s.EvictedTotal || s.RejectedTotal+s.ExpiredTotal+s.CorruptTotal != 0 {
		t.Errorf("the counts do not add up to %d: %+v", threeRings, s)
	}
	if pct := 100 * kept * levelsChunkBytes / lapRingBytes; pct < 45 || pct > 80 {
		t.Errorf("the chunks that were kept fill %d%% of the ring", pct)
	}
	l.wantHandledOnce(threeRings-kept, threeRings)
}

func TestRejectLosesNothingAndTheSenderGoesOnOnceTheRingDrains(t *testing.T) {
	t.Parallel()
	hub := hubproc.Start(t, "a", append(lapRing, "--on-full=reject")...)
	l := newLedger(t, levelsChunkBytes, 0, hub.Endpoint)
	stored := l.startStoring(l.newSender(client.SenderOptions{}), 0, threeRings)
	hub.WaitFor("Critical", func(s client.HubStatus) bool { return s.Level == wire.Critical })
	if acked, _ := l.counts(); acked > threeRings/3 {
		t.Errorf("%d chunks were ACKed, which is more than the ring holds", acked)
	}

	l.startConsumer()
	l.check(stored())
	if s := hub.WaitFor("an empty ring", nothingPending); s.EvictedTotal != 0 || s.StoredTotal != threeRings {
		t.Errorf("status: %+v", s)
	}
	l.wantHandledOnce(0, threeRings)
}

func TestADrainingHubGetsNoChunksAndStillDelivers(t *testing.T) {
	t.Parallel()
	old, successor := hubproc.Start(t, "old", lapRing...), hubproc.New(t, "new", lapRing...)
	l := newLedger(t, 1000, 0, old.Endpoint, successor.Endpoint)
	sender := l.newSender(client.SenderOptions{})
	l.store(sender, 0, 100)

	old.Stop()
	old.Flags = append(old.Flags, "--drain")
	old.Start()
	successor.Start()
	l.store(sender, 100, 300)
	l.drain(client.ConsumerOptions{})
	l.wantHandledOnce(0, 300)
	if s := old.Status(); l.fromHub["old"] != 100 || s.StoredTotal != 0 || s.Level != wire.Critical {
		t.Errorf("chunks by hub: %v; the old hub: %+v", l.fromHub, s)
	}
}

func TestPermanentRefusalsReachTheCallerAndHoldUpNoOtherChunk(t *testing.T) {
	t.Parallel()
	hub := hubproc.Start(t, "a", lapRing...)
	l := newLedger(t, 64<<10, 0, hub.Endpoint) // the largest that fits
	sender, ctx := l.newSender(client.SenderOptions{}), l.context()
	if err := sender.Send(ctx, l.ID(100), nil); !errors.Is(err, client.ErrEmpty) {
		t.Errorf("an empty chunk: %v", err)
	}
	// Zenoh would drop the larger one unseen, so no NACK could come for it.
	for i, size := range []int{64<<10 + 1, 32 << 20} {
		l.check(sender.Send(ctx, l.ID(100), make([]byte, size)))
		l.check(l.send(ctx, sender, i, i+1))
		if err := sender.Flush(ctx); !errors.Is(err, client.ErrTooLarge) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
	l.drain(client.ConsumerOptions{})
	l.wantHandledOnce(0, 2)
}
