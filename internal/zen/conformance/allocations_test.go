//go:build !race

// Allocations. The race detector empties pools at random, so it would add its own.

package conformance

import (
	"testing"

	"slimhub/internal/zen/api"
)

// It counts the whole process's allocations, so it runs alone.
func TestPutAndReceiveAllocateNothing(t *testing.T) {
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			// These have no log, for which the full edition would look at its sockets twice a second.
			endpoint := tcp(t)
			hub := must(e.try(api.Options{Listen: endpoint}))
			client := must(e.try(api.Options{Mode: "client", Connect: endpoint}))
			defer func() { _, _ = client.Close(), hub.Close() }()
			heard := make(chan struct{}, 2)
			subscribe(t, client, hub, "a/*", func(api.Sample) { heard <- struct{}{} })
			key, payload := []byte("a/b"), make([]byte, 70_000)
			var batch api.Batch
			allocations := testing.AllocsPerRun(1000, func() {
				batch.Add(key, payload[:10], nil)
				check(t, client.PutBatch(&batch, api.QoS{Block: true}))
				check(t, client.Put(key, payload, key, api.QoS{Block: true, Flush: true}))
				<-heard
				<-heard
			})
			if allocations != 0 {
				t.Errorf("%v allocations for two messages", allocations)
			}
		})
	}
}
