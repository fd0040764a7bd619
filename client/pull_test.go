// A reader does not page past a chunk whose reply was lost.

package client_test

import (
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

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
