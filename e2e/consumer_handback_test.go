// Waits, and chunks that are handed back. No lease runs out in these tests.

package e2e

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

func TestContractAWaitLeasesNothingAndAHandBackMakesChunksDue(t *testing.T) {
	t.Parallel()
	p := newProbe(t, hubproc.Start(t, "hub-a", "--redeliver-after=1h").Endpoint)
	p.wantAnswer("slim/hub-a/sync/due?wait_ms=1", "", "")
	answered := make(chan string, 2)
	wait := zen.Request{Key: "slim/hub-a/sync/due", Parameters: "wait_ms=99999999999", Timeout: hubproc.Patience}
	if err := p.Ask(wait, func(r zen.Reply) { answered <- string(r.Payload) }, func() { close(answered) }); err != nil {
		t.Fatal(err)
	}
	p.awaitStatus("hub-a", "waiting_takes", 1.0)
	p.store("hub-a", 1, "c1")
	if answer := <-answered; answer != "due" {
		t.Errorf("the wait ended with %q", answer)
	}
	p.wantTaken("", "c1")
	p.wantAnswer("slim/hub-a/sync/due", "", "")
	p.wantAnswer("slim/hub-a/sync/due?after=0", "", "due")
	p.wantAnswer("slim/hub-a/sync/due?after=1", "", "")
	p.put("slim/hub-a/consumed", "coming")
	p.put("slim/hub-a/consumed", "return\x00\x00\x00\x00\x00\x00\x00\x01")
	p.wantTaken("wait_ms=5000", "c1")
	p.wantStatus("hub-a", "malformed_total", 0.0)
	p.put("slim/hub-a/consumed", "return\x01")
	p.wantAnswer("slim/hub-a/sync/due?after=x", "", `error: malformed: "after" is not a whole number: write wait_ms=N;after=SEQ`)
	p.awaitStatus("hub-a", "malformed_total", 2.0)
}

func TestAWorkerHandsBackWhatItHasNotBegun(t *testing.T) {
	t.Parallel()
	for _, event := range []string{"stops", "is held up"} {
		t.Run(event, func(t *testing.T) {
			t.Parallel()
			const count = 2000
			hub := hubproc.Start(t, "a", "--redeliver-after=1h")
			l := newLedger(t, 100, 0, hub.Endpoint)
			l.store(l.newSender(client.SenderOptions{}), 0, count)

			ctx, stop := context.WithCancel(t.Context())
			var worker sync.WaitGroup
			defer worker.Wait()
			defer stop()
			var holdsMore atomic.Bool
			calls := 0
			worker.Go(func() {
				err := client.Consume(ctx, client.ConsumerOptions{Options: l.options, Shared: true, BatchChunks: 4}, func(batch []client.Chunk) error {
					err := l.handle(batch)
					// Waiting here for chunks to be fetched ahead would be of no use once a stall has had them handed back.
					if calls++; calls >= 50 && hub.Status().InFlightChunks > len(batch) {
						holdsMore.Store(true)
						<-ctx.Done()
					}
					return err
				})
				if !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			})
			hubproc.Eventually(t, "chunks fetched ahead", holdsMore.Load)
			if event == "stops" {
				stop()
				worker.Wait()
			}
			l.startConsumerWith(client.ConsumerOptions{Shared: true}, l.handle)
			hubproc.Eventually(t, "every chunk", func() bool { _, handled := l.counts(); return handled >= count })
			l.wantHandledOnce(0, count)
		})
	}
}
