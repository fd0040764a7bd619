//go:build !cgo || purego || goengine || long

// More sessions than Zenoh's own limit. Opening so many takes libzenohc too long for every run.

package e2e

import (
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

func TestNetworkOverAThousandSessionsGetIn(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	for range 1010 {
		networkOpen(t, h.Endpoint)
	}
	h.WaitFor("all to be counted", func(s client.HubStatus) bool { return s.Connections > 1010 })
}
