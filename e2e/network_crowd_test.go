//go:build !cgo || purego || goengine || long

// More sessions than Zenoh's own limit. Opening so many takes libzenohc too long for every run.

package e2e

import (
	"context"
	"sync"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

func TestNetworkOverAThousandSessionsGetIn(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	// They come and go together. One after another, each would wait for the hub to be given a processor.
	var open sync.WaitGroup
	counted, done := context.WithCancel(t.Context())
	defer open.Wait()
	defer done()
	for range 1010 {
		open.Go(func() {
			session, err := zen.Open(zen.Options{Mode: "client", Connect: []string{h.Endpoint}})
			if err != nil {
				t.Error(err)
				return
			}
			<-counted.Done()
			_ = session.Close()
		})
	}
	h.WaitFor("all to be counted", func(s client.HubStatus) bool { return s.Connections > 1010 })
}
