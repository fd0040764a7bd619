// A client that is kept out, or whose hub cannot read a chunk, says so. The same is run against
// real hubs and real time behind the tag long.

package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

var ways = map[string]client.ConsumerOptions{"push": {}, "take": {Shared: true}, "pull": {NoConfirm: true}}

// drain returns the numbers of the chunks that were handled, how it ended, and the log.
func drain(t *testing.T, hub *stage, options client.ConsumerOptions) (handled []int, log string, err error) {
	lines := make(lineLog, 100)
	options.Options, options.UntilDrained = reaching(hub), true
	options.Log = slog.New(slog.NewTextHandler(lines, nil))
	err = client.Consume(patient(t), options, func(batch []client.Chunk) error {
		for _, chunk := range batch {
			handled = append(handled, chunks.Number(chunk.ID))
		}
		return nil
	})
	return handled, lines.String(), err
}

func wantCause(t *testing.T, hub *stage, options client.ConsumerOptions, cause string) {
	t.Helper()
	if _, log, err := drain(t, hub, options); !strings.Contains(fmt.Sprint(err), cause) || !strings.Contains(log, cause) {
		t.Errorf("got %v, want %q there and in the log:\n%s", err, cause, log)
	}
}

func TestAConsumerThatMayNotReadSaysSoAndEnds(t *testing.T) {
	for way, options := range ways {
		t.Run(way, func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				wantCause(t, newSimulatedStage(t, "a", wire.Normal), options, "do not let this name read")
			})
		})
	}
}

func TestAConsumerThatMayNotConfirmSaysSoAndEnds(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		time.AfterFunc(time.Second, func() { hub.deliver(1) })
		wantCause(t, hub, client.ConsumerOptions{}, "do not let this name confirm")
	})
}

func TestAConsumerThatIsTurnedAwayEndsAfterAWhile(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub, began := newSimulatedStage(t, "a", wire.Normal), time.Now()
		hub.session.(*simulatedSession).net.refusal = zen.ErrTurnedAway
		wantCause(t, hub, client.ConsumerOptions{}, "turned this connection away")
		if took := time.Since(began); took < 3*time.Second || took > 4*time.Second {
			t.Errorf("it ended after %v", took)
		}
	})
}

func TestASenderWhoseBatchesAreIgnoredSaysSoAndGoesSingly(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub, lines := newSimulatedStage(t, "a", wire.Normal), make(lineLog, 100)
		hub.with(func() { hub.ignoresBatches = true })
		options := client.SenderOptions{Options: reaching(hub)}
		options.Log = slog.New(slog.NewTextHandler(lines, nil))
		sender := newSender(t, options)
		send(t, sender, 0, 3)
		check(t, errors.Join(sender.Flush(patient(t)), sender.Close()))
		if log := lines.String(); !strings.Contains(log, "do not let this name send") || !strings.Contains(log, "chunks go singly") {
			t.Errorf("the log:\n%s", log)
		}
	})
}

// serveFromABadDisk answers pulls as a hub does that holds these chunks, and has for long been unable to read
// those for which bad holds. It has nothing for a take.
func (s *stage) serveFromABadDisk(held []int, bad func(n int) bool) {
	s.with(func() { s.status.PendingChunks, s.status.ReadErrorTotal = int64(len(held)), 1 })
	s.serve(wire.TakeKey(s.id), func(_ zen.Query, asker zen.Asker) {
		check(s.t, asker.Refuse(wire.ReasonBusy)) // which the consumer waits after, as simulated time needs
	})
	s.serve(wire.PullKey(s.id), func(query zen.Query, asker zen.Asker) {
		pull, err := wire.ParsePull(string(query.Parameters))
		check(s.t, err)
		end := wire.PullEnd{RingID: "ring of " + s.id}
		for _, n := range held {
			switch {
			case uint64(n) <= pull.After || end.More:
			case bad(n):
				s.with(func() { s.status.ReadErrorTotal++ })
				if end.Unreadable == nil {
					end.Unreadable = &wire.Unreadable{Seq: uint64(n), ID: wire.FormatID(chunks.ID(n))}
				}
			case end.Count == pull.Limit:
				end.More = true
			default:
				replyWithChunk(s.t, asker, n)
				end.Count++
			}
		}
		if end.Count == 0 && end.Unreadable != nil {
			check(s.t, asker.Refuse("chunk "+end.Unreadable.ID+" cannot be read"))
			return
		}
		text, _ := json.Marshal(end)
		check(s.t, asker.Reply([]byte(wire.PullEndKey(s.id)), text, nil))
	})
}

func TestUntilDrainedNamesAChunkThatItsHubCannotRead(t *testing.T) {
	for way, options := range ways {
		t.Run(way, func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				hub := newSimulatedStage(t, "a", wire.Normal)
				hub.serveFromABadDisk([]int{7}, func(int) bool { return true })
				if _, _, err := drain(t, hub, options); !strings.Contains(fmt.Sprint(err), wire.FormatID(chunks.ID(7))) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestUntilDrainedOutlastsAFaultThatPasses(t *testing.T) {
	for way, options := range ways {
		t.Run(way, func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				hub, began := newSimulatedStage(t, "a", wire.Normal), time.Now()
				hub.serveFromABadDisk([]int{7}, func(int) bool { return time.Since(began) < 5*time.Second })
				time.AfterFunc(30*time.Second, func() { hub.with(func() { hub.status.PendingChunks = 0 }) })
				_, _, err := drain(t, hub, options)
				check(t, err)
			})
		})
	}
}

func TestPullsReadPastAnUnreadableChunkAndThenFail(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub := newSimulatedStage(t, "a", wire.Normal)
		hub.serveFromABadDisk([]int{1, 2, 3, 4, 5}, func(n int) bool { return n == 2 })
		handled, _, err := drain(t, hub, client.ConsumerOptions{NoConfirm: true, BatchChunks: 2})
		if !slices.Equal(handled, []int{1, 3, 4, 5}) || !strings.Contains(fmt.Sprint(err), wire.FormatID(chunks.ID(2))+" (seq 2)") {
			t.Errorf("handled %v, and got %v", handled, err)
		}
	})
}

func TestPullsComeBackForEachChunkThatWasPassedOver(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub, began := newSimulatedStage(t, "a", wire.Normal), time.Now()
		readableAfter := map[int]time.Duration{2: time.Minute, 4: 5 * time.Minute}
		hub.serveFromABadDisk([]int{1, 2, 3, 4, 5}, func(n int) bool { return time.Since(began) < readableAfter[n] })
		var handled []int
		errAll := errors.New("all have come")
		wantError(t, client.Consume(within(t, 10*time.Minute), client.ConsumerOptions{Options: reaching(hub), NoConfirm: true}, func(batch []client.Chunk) error {
			for _, chunk := range batch {
				handled = append(handled, chunks.Number(chunk.ID))
			}
			if len(handled) == 5 {
				return errAll
			}
			return nil
		}), errAll)
		if !slices.Equal(handled, []int{1, 3, 5, 2, 4}) {
			t.Errorf("handled %v", handled)
		}
	})
}
