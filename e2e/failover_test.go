// Several hubs: spreading load over them, and losing them.

package e2e

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

func TestChunksThatADyingHubDidNotACKReachAnotherAndAreHandledOnce(t *testing.T) {
	t.Parallel()
	for name, storedByBoth := range map[string]bool{"before it stores them": false, "after it stores them": true} {
		t.Run(name, func(t *testing.T) {
			a, b := hubproc.Start(t, "a", lapRing...), hubproc.New(t, "b", lapRing...)
			toA := newSlowLink(t, a, 0, 0)
			l := newLedger(t, 1000, 0, toA.endpoint, b.Endpoint)
			sender := l.newSender(client.SenderOptions{})
			l.store(sender, 1, 9)

			toA.muted.Store(true)
			if !storedByBoth {
				a.Signal(syscall.SIGSTOP)
			}
			before := toA.up.Load()
			stored := l.startStoring(sender, 9, 11)
			hubproc.Eventually(t, "9 and 10 to set out for A", func() bool { return toA.up.Load() >= before+2000 })
			if storedByBoth {
				a.WaitFor("ten chunks", func(s client.HubStatus) bool { return s.PendingChunks == 10 })
			}
			a.Kill()
			b.Start()
			l.check(stored())

			a.Start()
			l.options.Connect = hubproc.Endpoints(a, b)
			l.drain(client.ConsumerOptions{})
			l.wantHandledOnce(1, 11)
			fromA, fromB := a.Status().ConfirmedTotal, b.Status().ConfirmedTotal
			if fromB != 2 || fromA != map[bool]uint64{false: 8, true: 10}[storedByBoth] {
				t.Errorf("%d chunks were confirmed to A and %d to B", fromA, fromB)
			}
		})
	}
}

func TestEveryChunkIsHandledOnceThroughRandomKills(t *testing.T) {
	t.Parallel()
	runRandomKills(t, 10_000, 4)
}

// runRandomKills kills one of two hubs, and at times both, in mid-stream.
func runRandomKills(t *testing.T, count, rounds int) {
	flags := []string{"--on-full=reject"}
	hubs := []*hubproc.Hub{hubproc.Start(t, "a", flags...), hubproc.Start(t, "b", flags...)}
	l := newLedger(t, 1, 2000, hubproc.Endpoints(hubs...)...)
	random := rand.New(rand.NewPCG(l.Seed, 0))
	sender := l.newSender(client.SenderOptions{WindowChunks: 256})
	l.startConsumer()

	kills, midStream := 0, 0
	for round := range rounds {
		first, end := round*count/rounds, (round+1)*count/rounds
		stored := l.startStoring(sender, first, end)
		killAt, deadline := first+random.IntN((end-first)/2), time.Now().Add(hubproc.Patience)
		for acked := 0; acked <= killAt && time.Now().Before(deadline); acked, _ = l.counts() {
			time.Sleep(200 * time.Microsecond) // a round is over before Eventually would look twice
		}
		victims := [][]*hubproc.Hub{hubs[:1], hubs[1:], hubs}[random.IntN(3)]
		for _, hub := range victims {
			hub.Kill()
			kills++
		}
		if acked, _ := l.counts(); acked < end {
			midStream++
		}
		for _, hub := range victims {
			hub.Start()
		}
		l.check(stored())
	}
	for _, hub := range hubs {
		hub.WaitFor("an empty ring", nothingPending)
	}
	l.wantHandledOnce(0, count)
	t.Logf("%d chunks handled once each (%v), through %d kills; %d of %d rounds were cut in mid-stream", count, l.fromHub, kills, midStream, rounds)
}

func TestLoadIsSpreadOverHubsBehindARouterAndALateOneJoinsIn(t *testing.T) {
	t.Parallel()
	router := hubproc.Start(t, "router", append(lapRing, "--mode=router")...)
	behind := append(lapRing, "--connect", router.Endpoint)
	a, late := hubproc.Start(t, "a", behind...), hubproc.New(t, "late", behind...)
	l := newLedger(t, 100, 0, router.Endpoint)
	l.options.Hubs = []string{"a", "late"}
	sender := l.newSender(client.SenderOptions{WindowChunks: 1})
	l.startConsumer()
	l.store(sender, 0, 10)

	late.Start()
	sent := 10
	late.WaitFor("a first chunk", func(s client.HubStatus) bool {
		l.store(sender, sent, sent+1)
		sent++
		return s.StoredTotal > 0
	})
	before := late.Status().StoredTotal
	l.store(sender, sent, sent+40)
	if share := late.WaitFor("an empty ring", nothingPending).StoredTotal - before; share < 10 || share > 30 {
		t.Errorf("one of two equal hubs got %d chunks of 40", share)
	}
	a.WaitFor("an empty ring", nothingPending)
	l.wantHandledOnce(0, sent+40)
	if s := router.Status(); s.StoredTotal != 0 {
		t.Errorf("a hub that was not asked for stored %d chunks", s.StoredTotal)
	}
}
