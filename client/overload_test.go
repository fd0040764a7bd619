// What keeps a fleet from overloading a hub: batches, silence when idle, and growing pauses.

package client_test

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

func TestChunksThatHaveGatheredGoInBatchesWithinTheHubsLimit(t *testing.T) {
	t.Parallel()
	hub := newStage(t, "a", wire.Critical)
	hub.with(func() { hub.status.MaxBatchChunks = 40 })
	sender := newSender(t, client.SenderOptions{Options: reaching(hub)})
	send(t, sender, 0, 100)
	hub.with(func() { hub.status.Level = wire.Normal })
	check(t, sender.Flush(patient(t)))
	hub.with(func() {
		if !slices.Equal(hub.batchSizes[:3], []int{40, 40, 20}) || hub.acksHeard {
			t.Errorf("batches of %v; the shared ACKs were heard: %v", hub.batchSizes, hub.acksHeard)
		}
	})
}

func TestTheSharedACKsAreHeardOnlyWhileAnOlderHubIsInReach(t *testing.T) {
	t.Parallel()
	hub := newStage(t, "a", wire.Normal)
	hub.offerNoBatches()
	sender := newSender(t, client.SenderOptions{Options: reaching(hub)})
	hub.await("a subscriber to the ACKs", func() bool { return hub.acksHeard })
	hub.with(func() { hub.status.MaxBatchBytes, hub.status.MaxBatchChunks = 1<<20, 100 })
	hub.statusAnswers.Close() // as the restart of an upgrade does
	hub.answerStatus()
	sent := 0
	hubproc.Eventually(t, "it to go", func() (gone bool) {
		send(t, sender, sent, sent+10)
		sent += 10
		hub.with(func() { gone = !hub.acksHeard })
		return gone
	})
	check(t, sender.Flush(patient(t)))
}

func TestAnIdleSenderAsksNothingAndStillFindsALargerLimit(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		hub.with(func() { hub.status.MaxChunkBytes = 100 })
		sender := newSender(t, client.SenderOptions{Options: reaching(hub)})
		send(t, sender, 0, 1)
		check(t, sender.Flush(patient(t)))
		var before int
		hub.with(func() { before, hub.status.MaxChunkBytes = hub.surveys, 200 })
		<-time.After(3 * time.Second) // for what must not happen
		hub.with(func() {
			if asked := hub.surveys - before; asked > 1 { // one may have been on its way
				t.Errorf("%d status requests in three idle seconds", asked)
			}
		})
		check(t, sender.Send(patient(t), chunks.ID(1), make([]byte, 200)))
		check(t, sender.Flush(patient(t)))
	})
}

func TestThePausesGrowWhileAHubIsBusy(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		hub.with(func() { hub.script = func(int) string { return wire.ReasonBusy } })
		send(t, newSender(t, client.SenderOptions{Options: reaching(hub)}), 0, 1)
		hub.await("five attempts", func() bool { return len(hub.putTimes) >= 5 })
		hub.with(func() {
			if pause := hub.putTimes[4].Sub(hub.putTimes[3]); pause < 1500*time.Millisecond {
				t.Errorf("the fourth pause was %v, and should be 2 s less a quarter at least", pause)
			}
		})
	})
}

func TestNothingIsRepeatedToAStalledHubUntilItRestarts(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		hub.with(func() { hub.status.Stalled, hub.script = true, func(int) string { return noAnswer } })
		send(t, newSender(t, client.SenderOptions{Options: reaching(hub)}), 0, 1)
		hub.await("a put", func() bool { return len(hub.putTimes) > 0 })
		hub.await("twice the wait for an ACK", func() bool { return time.Since(hub.putTimes[0]) > 2500*time.Millisecond })
		if hub.puts() != 1 {
			t.Errorf("%d puts", hub.puts())
		}
		hub.with(func() { hub.status.InstanceID = "restarted" })
		hub.await("the repeat", func() bool { return len(hub.putTimes) == 2 })
	})
}

// A stalledLog takes no line until the test ends.
type stalledLog struct{ until <-chan struct{} }

func (s stalledLog) Write(line []byte) (int, error) {
	<-s.until
	return len(line), nil
}

func TestAStalledLogStopsNoWork(t *testing.T) {
	t.Parallel()
	hub := hubproc.Start(t, "a")
	options := client.Options{Connect: []string{hub.Endpoint}, Log: slog.New(slog.NewTextHandler(stalledLog{t.Context().Done()}, nil))}
	sender := newSender(t, client.SenderOptions{Options: options})
	send(t, sender, 0, 10)
	check(t, sender.Flush(patient(t)))
	check(t, client.Consume(patient(t), client.ConsumerOptions{Options: options, UntilDrained: true}, func([]client.Chunk) error { return nil }))
	if confirmed := hub.Status().ConfirmedTotal; confirmed != 10 {
		t.Errorf("%d chunks of 10 were confirmed", confirmed)
	}
}
