// The consumer's rules: what is handled, what is confirmed, and to whom.

package client_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// consume runs a consumer that checks each chunk and passes it to each. stop
// ends it, and returns the numbers of the chunks that were handled.
func consume(t *testing.T, options client.ConsumerOptions, each func(*client.Chunk)) (stop func() []int) {
	ctx, cancel := context.WithCancel(t.Context())
	var handled []int
	var running sync.WaitGroup
	running.Go(func() {
		wantError(t, client.Consume(ctx, options, func(batch []client.Chunk) error {
			for i, chunk := range batch {
				n := chunks.Number(chunk.ID)
				if !bytes.Equal(chunk.Payload, chunks.Payload(n)) || chunk.Seq != uint64(n) || !chunk.Arrival.Equal(time.Unix(5, 0)) {
					t.Errorf("chunk %d came as %+v", n, chunk)
				}
				handled = append(handled, n)
				each(&batch[i])
			}
			return nil
		}), context.Canceled)
	})
	t.Cleanup(running.Wait)
	return func() []int {
		cancel()
		running.Wait()
		return handled
	}
}

func accept(*client.Chunk) {}

func TestRepeatsAreConfirmedToTheHubThatDeliveredAndNotHandledAgain(t *testing.T) {
	t.Parallel()
	a, b := newStage(t, "a", wire.Normal), newStage(t, "b", wire.Normal)
	stop := consume(t, client.ConsumerOptions{Options: reaching(a, b)}, accept)
	a.awaitConsumer()
	a.put([]byte("slim/a/sync/chunks/not-an-id"), []byte("x"), wire.AppendAttachment(nil, 1, 1))
	a.put(wire.AppendDeliveryKey(nil, "a", chunks.ID(9)), []byte("no attachment"), nil)
	a.deliver(1, 2, 1)
	a.awaitConfirmed(1, 2, 1)
	b.awaitConsumer()
	b.deliver(2, 3)
	b.awaitConfirmed(2, 3)
	if handled := stop(); !slices.Equal(handled, []int{1, 2, 3}) {
		t.Errorf("handled %v", handled)
	}
}

func TestAChunkLeftPendingIsNotConfirmedByItsRepeat(t *testing.T) {
	t.Parallel()
	hub := newStage(t, "a", wire.Normal)
	stop := consume(t, client.ConsumerOptions{Options: reaching(hub)}, func(chunk *client.Chunk) { chunk.LeavePending = chunk.Seq == 1 })
	hub.awaitConsumer()
	hub.deliver(1, 1, 1, 2)
	hub.awaitConfirmed(2)
	hub.deliver(1, 3)
	hub.awaitConfirmed(2, 3)
	if handled := stop(); !slices.Equal(handled[len(handled)-3:], []int{2, 1, 3}) {
		t.Errorf("handled %v", handled)
	}
}

func TestOnlyAHubThatOffersItIsToldOfChunksLeftPending(t *testing.T) {
	t.Parallel()
	for offered, want := range map[int][]uint64{0: nil, wire.PostponedMax: {1, 3}} {
		hub := newStage(t, "a", wire.Normal)
		hub.with(func() { hub.status.MaxPostponedChunks = offered })
		stop := consume(t, client.ConsumerOptions{Options: reaching(hub)}, func(chunk *client.Chunk) { chunk.LeavePending = chunk.Seq%2 == 1 })
		hub.awaitConsumer()
		hub.deliver(1, 3, 2)
		hub.awaitConfirmed(2)
		hub.deliver(4) // its confirmation travels behind any postponement
		hub.awaitConfirmed(2, 4)
		stop()
		hub.with(func() {
			if !slices.Equal(hub.postponed, want) {
				t.Errorf("a hub that offers %d was told of %v", offered, hub.postponed)
			}
		})
	}
}

func TestAHandlerMayReorderItsChunks(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		hub.serveFromABadDisk([]int{1, 2, 3}, func(int) bool { return false })
		options := client.ConsumerOptions{Options: reaching(hub), ByPull: true, UntilDrained: true}
		check(t, client.Consume(patient(t), options, func(batch []client.Chunk) error {
			slices.Reverse(batch)
			batch[0].LeavePending = true
			return nil
		}))
		hub.awaitConfirmed(1, 2)
	})
}

func TestEachConsumerAsksForOneReplay(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		for consumers := 1; consumers <= 2; consumers++ {
			consume(t, client.ConsumerOptions{Options: reaching(hub), UntilDrained: true}, accept) // which surveys often
			hub.await("twenty more surveys", func() bool { return hub.surveys >= 20*consumers })
			hub.await("the replay", func() bool { return hub.replays == consumers })
		}
	})
}

func TestUntilDrainedWaitsForALostHubUntilItHasANewRing(t *testing.T) {
	simulate(t, func(t *testing.T) {
		a, drained := newSimulatedStage(t, "a", wire.Normal), newSimulatedStage(t, "b", wire.Normal)
		drained.with(func() { drained.status.PendingChunks = 0 })
		ended := make(chan error, 1)
		go func() {
			ended <- client.Consume(patient(t), client.ConsumerOptions{Options: reaching(a, drained), UntilDrained: true}, nil)
		}()
		a.awaitConsumer()
		a.statusAnswers.Close()
		a.await("the consumer to give the hub up", func() bool { return !a.status.ConsumerMatched })
		select {
		case err := <-ended:
			t.Fatalf("Consume returned %v while a lost hub held a chunk", err)
		case <-brief(t).Done():
		}
		a.with(func() { a.status.RingID, a.status.PendingChunks = "new", 0 })
		a.answerStatus()
		check(t, <-ended)
	})
}

func TestWhatOverflowsTheBufferIsAskedForAgain(t *testing.T) {
	t.Parallel()
	hub := hubproc.Start(t, "a", "--redeliver-after=1h")
	options := client.Options{Connect: []string{hub.Endpoint}}
	sender := newSender(t, client.SenderOptions{Options: options})
	send(t, sender, 0, 300)
	check(t, sender.Flush(patient(t)))

	handled := 0
	check(t, client.Consume(patient(t), client.ConsumerOptions{Options: options, BufferBytes: 10_000, UntilDrained: true}, func(batch []client.Chunk) error {
		if handled == 0 {
			hub.WaitFor("the whole backlog", func(s client.HubStatus) bool { return s.DeliveredTotal >= 300 })
		}
		if handled += len(batch); len(batch) > 100 {
			t.Errorf("%d chunks of 100 bytes were buffered", len(batch))
		}
		return nil
	}))
	if handled != 300 {
		t.Errorf("handled %d of 300", handled)
	}
}

func TestStatusListsEachHubOnceAndNamesWhereItFoundNone(t *testing.T) {
	t.Parallel()
	a, b, nobody := newStage(t, "a", wire.Normal), newStage(t, "b", wire.Critical), "tcp/"+hubproc.FreeAddress(t)
	hubs, err := client.Status(patient(t), client.Options{Connect: []string{b.endpoint, nobody, a.endpoint, a.endpoint + "#so_sndbuf=65000"}})
	if err != nil || len(hubs) != 2 || hubs[0].HubID != "a" || hubs[1].Level != wire.Critical {
		t.Errorf("got %+v, %v", hubs, err)
	}
	for _, options := range []client.Options{{Connect: []string{nobody}}, {Connect: []string{a.endpoint}, Hubs: []string{"b"}}} {
		_, err := client.Status(patient(t), options)
		if !errors.Is(err, client.ErrNoHub) || !strings.Contains(err.Error(), options.Connect[0]) {
			t.Errorf("%+v: got %v", options, err)
		}
		t.Log(err)
	}
}

func TestABatchEndsAtBatchBytes(t *testing.T) {
	t.Parallel()
	hub := newStage(t, "a", wire.Normal)
	hub.with(func() { hub.status.PendingChunks, hub.status.LastSeq = 3, 3 })
	_, err := hub.session.Serve(wire.PullKey("a"), func(query zen.Query) {
		asker := query.Keep()
		defer asker.Finish()
		for n := 1; n <= 3; n++ {
			replyWithChunk(t, asker, n)
		}
		check(t, asker.Reply([]byte(wire.PullEndKey("a")), []byte(`{"ring_id":"ring of a","count":3}`), nil))
	})
	check(t, err)
	var sizes []int
	options := client.ConsumerOptions{Options: reaching(hub), NoConfirm: true, UntilDrained: true}
	options.BatchBytes = int64(len(chunks.Payload(1))) + 1
	check(t, client.Consume(patient(t), options, func(batch []client.Chunk) error {
		sizes = append(sizes, len(batch))
		return nil
	}))
	if !slices.Equal(sizes, []int{2, 1}) {
		t.Errorf("batches of %v chunks, want 2 and 1", sizes)
	}
}
