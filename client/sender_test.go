// The sender's rules: windows, repeats, levels and refusals.

package client_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

func newSender(t *testing.T, options client.SenderOptions) *client.Sender {
	t.Helper()
	sender, err := client.NewSender(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(t, sender.Close()) })
	return sender
}

// send sends the chunks from first up to end.
func send(t *testing.T, sender *client.Sender, first, end int) {
	t.Helper()
	ctx := patient(t)
	for n := first; n < end; n++ {
		check(t, sender.Send(ctx, chunks.ID(n), chunks.Payload(n)))
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAChunkIsRepeatedUntilItIsACKed(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"in batches", "singly"} {
		t.Run(way, func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				hub := newSimulatedStage(t, "a", wire.Normal)
				if way == "singly" {
					hub.offerNoBatches()
				}
				answers := []string{noAnswer, wire.ReasonBusy, wire.ReasonIO, wire.ReasonFull, wire.OK}
				hub.with(func() { hub.script = func(attempt int) string { return answers[min(attempt, len(answers))-1] } })
				sender := newSender(t, client.SenderOptions{Options: reaching(hub)})
				send(t, sender, 0, 1)
				check(t, sender.Flush(patient(t)))
				if hub.puts() != len(answers) {
					t.Errorf("Flush returned after %d puts, want %d", hub.puts(), len(answers))
				}
			})
		})
	}
}

func TestAFullWindowHoldsSendAndCloseReportsWhatWasLeft(t *testing.T) {
	t.Parallel()
	for _, options := range []client.SenderOptions{{WindowChunks: 3}, {WindowBytes: 399}} {
		options.Connect = []string{"tcp/" + hubproc.FreeAddress(t)}
		var results []error
		options.OnResult = func(_ client.ID, err error) { results = append(results, err) }
		sender := newSender(t, options)
		send(t, sender, 0, 3)
		wantError(t, sender.Send(brief(t), chunks.ID(3), chunks.Payload(3)), context.DeadlineExceeded)

		var waiting sync.WaitGroup
		waiting.Go(func() { wantError(t, sender.Send(patient(t), chunks.ID(3), chunks.Payload(3)), client.ErrClosed) })
		waiting.Go(func() { wantError(t, sender.Flush(patient(t)), client.ErrClosed) })
		check(t, sender.Close())
		waiting.Wait()
		if len(results) != 3 || !errors.Is(results[2], client.ErrClosed) {
			t.Errorf("results: %v", results)
		}
	}
}

func TestEverySendHasOneResultWhenGoroutinesShareIDs(t *testing.T) {
	t.Parallel()
	acked := 0
	sender := newSender(t, client.SenderOptions{
		Options: reaching(newStage(t, "a", wire.Normal)), WindowChunks: 7,
		OnResult: func(_ client.ID, err error) { check(t, err); acked++ },
	})
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			send(t, sender, 0, 100)
			check(t, sender.Flush(patient(t)))
		})
	}
	senders.Wait()
	if acked != 800 {
		t.Errorf("%d results for 800 sends", acked)
	}
}

func TestCriticalHubsArePassedOverAndOnlyAllOfThemPauseTheSender(t *testing.T) {
	simulate(t, func(t *testing.T) {
		a, b := newSimulatedStage(t, "a", wire.Critical), newSimulatedStage(t, "b", wire.Critical)
		sender := newSender(t, client.SenderOptions{Options: reaching(a, b)})
		send(t, sender, 0, 10)
		wantError(t, sender.Flush(brief(t)), context.DeadlineExceeded)
		b.with(func() { b.status.Level = wire.Normal })
		check(t, sender.Flush(patient(t)))
		if a.puts() != 0 || len(b.attempts) != 10 {
			t.Errorf("the Critical hub got %d puts, and the other %d chunks", a.puts(), len(b.attempts))
		}
	})
}

func TestFramesInEitherFormatAreObeyed(t *testing.T) {
	t.Parallel()
	for _, encode := range []func(wire.Frame) []byte{wire.Frame.JSON, wire.Frame.Postcard} {
		hub := newStage(t, "a", wire.Critical) // and its status never says otherwise
		sender := newSender(t, client.SenderOptions{Options: reaching(hub)})
		send(t, sender, 0, 1)
		hubproc.Eventually(t, "a put", func() bool {
			hub.put([]byte(wire.FrameKey("a")), encode(wire.Frame{HubID: "a", Level: wire.Normal}), nil)
			return hub.puts() > 0
		})
	}
}

func TestAHubAtWarningGetsPausesBetweenBursts(t *testing.T) {
	simulate(t, func(t *testing.T) {
		const burst, pause = 1024, 500 * time.Millisecond
		hub := newSimulatedStage(t, "a", wire.Warning)
		hub.with(func() { hub.status.SuggestedIntervalMs = uint32(pause.Milliseconds()) })
		began := time.Now()
		sender := newSender(t, client.SenderOptions{Options: reaching(hub), WindowChunks: 3 * burst})
		send(t, sender, 0, 2*burst+1)
		check(t, sender.Flush(patient(t)))
		if took := time.Since(began); took < 2*pause {
			t.Errorf("three bursts took %v, with pauses of %v", took, pause)
		}

		hub.with(func() { hub.status.SuggestedIntervalMs = 15_000 })
		unpaced := newSender(t, client.SenderOptions{Options: reaching(hub), Unpaced: true})
		send(t, unpaced, 0, 6*burst) // its five pauses would outlast the test's patience
		check(t, unpaced.Flush(patient(t)))
	})
}

func TestAChunkGoesToAHubThatTakesItsSize(t *testing.T) {
	simulate(t, func(t *testing.T) {
		small, large := newSimulatedStage(t, "small", wire.Normal), newSimulatedStage(t, "large", wire.Normal)
		small.with(func() { small.status.MaxChunkBytes = 99 })
		sender := newSender(t, client.SenderOptions{Options: reaching(small, large)})
		send(t, sender, 0, 10)
		check(t, sender.Flush(patient(t)))
		time.Sleep(time.Second) // for any status with the old limit to arrive

		large.with(func() {
			large.script = func(int) string {
				large.status.MaxChunkBytes = 99 // or its next status would invite the chunk again
				return wire.ReasonTooLarge
			}
		})
		send(t, sender, 10, 11)
		wantError(t, sender.Flush(patient(t)), client.ErrTooLarge)
		check(t, sender.Flush(patient(t)))
		if small.puts() != 0 || large.puts() != 11 {
			t.Errorf("puts: %d to the small hub and %d to the large", small.puts(), large.puts())
		}
	})
}

func TestAnACKFromAHubThatIsNotInUseCountsForNothing(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		hub.offerNoBatches()
		hub.with(func() { hub.script = func(int) string { return noAnswer } })
		sender := newSender(t, client.SenderOptions{Options: reaching(hub)})
		send(t, sender, 0, 1)
		hub.await("the put", func() bool { return len(hub.putTimes) > 0 })
		hub.put(wire.AppendAckKey(nil, chunks.ID(0)), []byte(wire.OK), []byte("another-site"))
		wantError(t, sender.Flush(brief(t)), context.DeadlineExceeded)
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, options := range []client.Options{{Connect: []string{"127.0.0.1"}}, {Hubs: []string{"**"}}, {ZenohConfigFile: t.TempDir()}} {
		if _, err := client.NewSender(client.SenderOptions{Options: options}); err == nil {
			t.Errorf("%+v was accepted", options)
		}
	}
}

// The hub is another process, so every allocation counted is the client's.
func TestASteadyStreamAllocatesNothingForEachChunk(t *testing.T) {
	const warmUp, count = 5_000, 20_000
	hub := hubproc.Start(t, "a", "--on-full=reject")
	options := client.Options{Connect: []string{hub.Endpoint}}
	// Left to itself the sender would make room for more whenever the hub is slow, and that does allocate.
	sender, ctx, payload := newSender(t, client.SenderOptions{Options: options, WindowChunks: 1024}), patient(t), chunks.Payload(0)
	left, done := warmUp+count, errors.New("done")
	consumed := make(chan error)
	go func() {
		consumed <- client.Consume(ctx, client.ConsumerOptions{Options: options}, func(batch []client.Chunk) error {
			if left -= len(batch); left == 0 {
				return done
			}
			return nil
		})
	}()
	var before, after runtime.MemStats
	for n := range warmUp + count {
		if n == warmUp {
			runtime.ReadMemStats(&before)
		}
		check(t, sender.Send(ctx, chunks.ID(n), payload))
	}
	wantError(t, <-consumed, done)
	runtime.ReadMemStats(&after)
	// The race detector empties pools at random, which alone costs about one for every four chunks.
	if allocations := after.Mallocs - before.Mallocs; allocations > count/2 {
		t.Errorf("%d allocations for %d chunks", allocations, count)
	} else {
		t.Logf("%d allocations for %d chunks, surveys included", allocations, count)
	}
}
