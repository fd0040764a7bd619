//go:build !race

// Allocations. The race detector empties pools at random, so it would add its own.

package conformance

import (
	"math"
	"testing"

	"slimhub/internal/zen/api"
)

// It counts the whole process's allocations, so it runs alone.
func TestPutAndReceiveAllocateNextToNothing(t *testing.T) {
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			hub, client := hubAndClient(t, e, e)
			heard := make(chan struct{}, 2)
			subscribe(t, client, hub, "a/*", func(api.Sample) { heard <- struct{}{} })
			key, payload := []byte("a/b"), make([]byte, 70_000)
			var batch api.Batch
			round := func() {
				batch.Add(key, payload[:10], nil)
				check(t, client.PutBatch(&batch, api.QoS{Block: true}))
				check(t, client.Put(key, payload, key, api.QoS{Block: true, Flush: true}))
				<-heard
				<-heard
			}
			// Watching the links allocates by the clock, so the quietest stretch is the one that counts.
			allocations := math.Inf(1)
			for range 20 {
				allocations = min(allocations, testing.AllocsPerRun(5, round))
			}
			// The Go engine starts a writer, and notes that a message is in fragments.
			if allocations > map[string]float64{"Go": 2}[e.name] {
				t.Errorf("%v allocations for two messages", allocations)
			}
		})
	}
}
