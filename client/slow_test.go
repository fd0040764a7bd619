// Slow links, slow disks and long silences, on simulated time.

package client_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/client"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func (s *stage) network() *simulatedNet { return s.session.(*simulatedSession).net }

func (s *stage) surveyCount() (count int) {
	s.with(func() { count = s.surveys })
	return count
}

func TestChunksCrossTheSlowestLinkOnceAndShowTheirProgress(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		hub.network().bytesPerSecond.Store(2000)
		go func() {
			for frame := (wire.Frame{HubID: "a", Level: wire.Normal}); t.Context().Err() == nil; time.Sleep(5 * time.Second) {
				check(t, hub.session.Put([]byte(wire.FrameKey("a")), frame.JSON(), nil, zen.QoS{Priority: zen.Urgent}))
			}
		}()
		t.Cleanup(func() { time.Sleep(10 * time.Second) }) // for that goroutine to end
		movedAt, longest := time.Now(), time.Duration(0)
		moved := func() { movedAt, longest = time.Now(), max(longest, time.Since(movedAt)) }
		sender := newSender(t, client.SenderOptions{Options: reaching(hub), OnProgress: moved, OnResult: func(client.ID, error) { moved() }})
		began := time.Now()
		for n := range 3 {
			check(t, sender.Send(t.Context(), chunks.ID(n), make([]byte, 1<<20)))
		}
		check(t, sender.Flush(t.Context()))
		if took := time.Since(began); hub.puts() != 3 || took > 27*time.Minute || longest > 6*time.Second || hub.surveyCount() > 6 {
			t.Errorf("%d puts and %d statuses in %v, with no sign of progress for %v", hub.puts(), hub.surveyCount(), took, longest)
		}
	})
}

func TestNothingIsRepeatedUntilTheHubHoldsNothingSoOldUncommitted(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		hub.with(func() { hub.script, hub.status.UncommittedS = func(int) string { return noAnswer }, 0.001 })
		send(t, newSender(t, client.SenderOptions{Options: reaching(hub)}), 0, 1)
		for range 600 {
			hub.with(func() { hub.status.UncommittedS += 0.1 })
			time.Sleep(100 * time.Millisecond)
		}
		if hub.puts() != 1 {
			t.Errorf("%d puts during one sync", hub.puts())
		}
		hub.with(func() { hub.status.UncommittedS = 3 }) // other senders keep it busy
		hub.await("the repeat", func() bool { return len(hub.putTimes) == 2 })
	})
}

func TestASenderPassesOverAChunkThatItsLinkDropsUnder(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		hub.network().bytesPerSecond.Store(2000)
		var acked atomic.Int32
		sender := newSender(t, client.SenderOptions{Options: reaching(hub), OnResult: func(_ client.ID, err error) {
			if err == nil {
				acked.Add(1)
			}
		}})
		check(t, sender.Send(t.Context(), chunks.ID(100), make([]byte, 1<<20)))
		send(t, sender, 0, 5)
		for range 3 {
			time.Sleep(30 * time.Second)
			hub.statusAnswers.Close()
			hub.network().drop(2 * time.Second)
			hub.answerStatus()
		}
		if acked.Load() != 5 {
			t.Errorf("%d of the small chunks have passed", acked.Load())
		}
		check(t, sender.Flush(t.Context())) // the link now stays up
	})
}

// A waitingStage is a hub with nothing pending, which takes waits.
type waitingStage struct {
	*stage
	requests atomic.Int32 // requests counts takes, pulls and waits.
	due      chan struct{}
}

func newWaitingStage(t *testing.T) *waitingStage {
	hub := &waitingStage{stage: newSimulatedStage(t, "a", wire.Normal), due: make(chan struct{})}
	hub.with(func() { hub.status.PendingChunks, hub.status.MaxWaitS = 0, 540 })
	_, err := hub.session.Serve(wire.DeliveryKeys("a"), func(query zen.Query) {
		hub.requests.Add(1)
		asker, key := query.Keep(), string(query.Key)
		go func() {
			defer asker.Finish()
			var answer string
			switch key {
			case wire.TakeKey("a"):
				time.Sleep(500 * time.Millisecond)
				answer = wire.NothingTaken
			case wire.PullKey("a"):
				key, answer = wire.PullEndKey("a"), `{"ring_id":"ring of a"}`
			default:
				select {
				case <-hub.due:
					answer = wire.Due
				case <-time.After(wire.WaitMax):
				case <-t.Context().Done():
				}
			}
			check(t, asker.Reply([]byte(key), []byte(answer), nil))
		}()
	})
	check(t, err)
	return hub
}

func TestAnIdleConsumerIsSilentUntilSomethingIsDueOrItsHubReturns(t *testing.T) {
	for name, options := range ways {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				hub := newWaitingStage(t)
				options.Options = reaching(hub.stage)
				stop := consume(t, options, accept)
				defer stop()
				time.Sleep(time.Minute)
				asked := func(during time.Duration) (requests, statuses int) {
					requests, statuses = int(hub.requests.Load()), hub.surveyCount()
					time.Sleep(during)
					synctest.Wait()
					return int(hub.requests.Load()) - requests, hub.surveyCount() - statuses
				}
				if requests, statuses := asked(20 * time.Minute); requests > 2 || statuses > 0 {
					t.Errorf("%d requests and %d statuses in 20 minutes", requests, statuses)
				}
				if name == "push" {
					return
				}
				time.AfterFunc(time.Millisecond, func() { hub.due <- struct{}{} })
				if requests, _ := asked(2 * time.Millisecond); requests == 0 {
					t.Error("it did not ask for what was due")
				}
				time.Sleep(time.Minute)
				// Its open wait is on a dead link, and the router shows only this.
				time.AfterFunc(time.Millisecond, func() { hub.serve(wire.HereKey("a", "2"), func(zen.Query, zen.Asker) {}) })
				if requests, statuses := asked(100 * time.Millisecond); requests == 0 || statuses != 1 {
					t.Errorf("%d requests and %d statuses after the hub's return", requests, statuses)
				}
			})
		})
	}
}

func TestAHubThatDeclarationsDoNotShowIsPolled(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newWaitingStage(t)
		hub.network().hidesQueryables.Store(true)
		wantError(t, client.Consume(within(t, 10*time.Second), client.ConsumerOptions{Options: reaching(hub.stage), Shared: true}, nil), context.DeadlineExceeded)
		if hub.surveyCount() < 8 || hub.requests.Load() < 15 {
			t.Errorf("%d statuses and %d takes", hub.surveyCount(), hub.requests.Load())
		}
	})
}

func TestAConsumerSaysThatALargeChunkIsStillComing(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newWaitingStage(t)
		var holds atomic.Int32
		_, err := hub.session.Subscribe(wire.ConsumedKey("a"), func(s zen.Sample) {
			if string(s.Payload) == wire.Coming {
				holds.Add(1)
			}
		})
		check(t, err)
		defer consume(t, client.ConsumerOptions{Options: reaching(hub.stage)}, accept)()
		for _, bytesPerSecond := range []uint64{10, 2000} {
			for range 29 {
				hub.network().arrivedBytes.Add(bytesPerSecond)
				time.Sleep(time.Second)
			}
			if got := holds.Load(); (got > 0) != (bytesPerSecond == 2000) {
				t.Errorf("%d times at %d B/s", got, bytesPerSecond)
			}
		}
	})
}
