// Pulls that go wrong: replies that are lost, refused, or more than were asked for.

package client_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func TestAPullThatLostRepliesIsMadeAgain(t *testing.T) {
	t.Parallel()
	const pending = 6
	for name, lost := range map[string][]int{"a hole": {3}, "a hole and the end": {3, pending + 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hub := newStage(t, "a", wire.Normal)
			var pulls atomic.Int32
			_, err := hub.session.Serve(wire.PullKey("a"), func(query zen.Query) {
				pull, err := wire.ParsePull(string(query.Parameters))
				asker, lossy := query.Keep(), pulls.Add(1) == 1
				defer asker.Finish()
				end := wire.PullEnd{RingID: "ring of a"}
				for n := int(min(pull.After, pending)) + 1; n <= pending && !end.More; n++ {
					end.Count++
					end.More = end.Count == pull.Limit
					if !lossy || !slices.Contains(lost, n) {
						check(t, asker.Reply(wire.AppendDeliveryKey(nil, "a", chunks.ID(n)), chunks.Payload(n), wire.AppendAttachment(nil, uint64(n), 0)))
					}
				}
				if text, _ := json.Marshal(end); !lossy || !slices.Contains(lost, pending+1) {
					check(t, errors.Join(err, asker.Reply([]byte(wire.PullEndKey("a")), text, nil)))
				}
			})
			check(t, err)
			var handled []int
			options := client.ConsumerOptions{Options: reaching(hub), NoConfirm: true, UntilDrained: true}
			check(t, client.Consume(patient(t), options, func(batch []client.Chunk) error {
				for _, chunk := range batch {
					handled = append(handled, chunks.Number(chunk.ID))
				}
				return nil
			}))
			if !slices.Equal(handled, []int{1, 2, 4, 5, 6, 3}) {
				t.Errorf("handled %v", handled)
			}
		})
	}
}

// pullAll drains a hub whose first pull is answered by first, and every later one with chunk 1 alone.
func pullAll(t *testing.T, first func(zen.Asker)) (handled int, log string) {
	hub := newStage(t, "a", wire.Normal)
	var pulls atomic.Int32
	_, err := hub.session.Serve(wire.PullKey("a"), func(query zen.Query) {
		asker := query.Keep()
		defer asker.Finish()
		if pulls.Add(1) == 1 {
			first(asker)
			return
		}
		replyWithChunk(t, asker, 1)
		check(t, asker.Reply([]byte(wire.PullEndKey("a")), []byte(`{"ring_id":"ring of a","count":1}`), nil))
	})
	check(t, err)
	lines := make(lineLog, 100)
	options := client.ConsumerOptions{Options: reaching(hub), NoConfirm: true, UntilDrained: true, BatchChunks: 4}
	options.Log = slog.New(slog.NewTextHandler(lines, nil))
	check(t, client.Consume(patient(t), options, func(batch []client.Chunk) error {
		handled += len(batch)
		return nil
	}))
	return handled, lines.String()
}

type lineLog chan string

// String takes the lines so far.
func (l lineLog) String() (text string) {
	for len(l) > 0 {
		text += <-l
	}
	return text
}

func (l lineLog) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func replyWithChunk(t *testing.T, asker zen.Asker, n int) {
	check(t, asker.Reply(wire.AppendDeliveryKey(nil, "a", chunks.ID(n)), chunks.Payload(n), wire.AppendAttachment(nil, uint64(n), 0)))
}

func TestARefusedPullIsLoggedWithItsCauseAndMadeAgain(t *testing.T) {
	t.Parallel()
	handled, log := pullAll(t, func(asker zen.Asker) { check(t, asker.Refuse("input/output error")) })
	if handled != 1 || !strings.Contains(log, `cause="input/output error"`) {
		t.Errorf("handled %d, and logged:\n%s", handled, log)
	}
}

func TestAPullKeepsLittleMoreThanItAskedFor(t *testing.T) {
	t.Parallel()
	handled, _ := pullAll(t, func(asker zen.Asker) {
		for n := 1; n <= 200; n++ {
			replyWithChunk(t, asker, n)
		}
	})
	if handled != 5 {
		t.Errorf("handled %d chunks of a pull for 4, want 5", handled)
	}
}

func TestUntilDrainedEndsWhenAPullReachesTheEndThoughChunksKeepComing(t *testing.T) {
	simulate(t, func(t *testing.T) {
		hub, newest := newSimulatedStage(t, "a", wire.Normal), 0
		hub.serve(wire.PullKey("a"), func(_ zen.Query, asker zen.Asker) {
			newest++
			replyWithChunk(t, asker, newest)
			check(t, asker.Reply([]byte(wire.PullEndKey("a")), []byte(`{"ring_id":"ring of a","count":1}`), nil))
		})
		options := client.ConsumerOptions{Options: reaching(hub), NoConfirm: true, UntilDrained: true}
		check(t, client.Consume(patient(t), options, func([]client.Chunk) error {
			time.Sleep(time.Second) // so that statuses come meanwhile
			return nil
		}))
	})
}
