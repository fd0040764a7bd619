// Edge nodes that dial out, set up by docs/reference/certificates.md from examples/dial-out. Here the consumer listens.

package e2e

import (
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

// A dialOutSite is two edge hubs that dial an endpoint on which nothing listens yet.
type dialOutSite struct {
	*manualShell
	endpoint string
	hubs     []*hubproc.Hub
	chunks   hubproc.Chunks
	sent     int
}

func newDialOutSite(t *testing.T) *dialOutSite {
	endpoint := "tls/" + hubproc.FreeAddress(t)
	s := &dialOutSite{endpoint: endpoint, chunks: hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: 100, MaxBytes: 20_000}}
	s.manualShell = newManualShell(t, "tls/router.example:7447", endpoint, "tls/0.0.0.0:7447", endpoint, "DNS:router.example", "IP:127.0.0.1")
	s.run(manualBlocks(t, certificatesPage, "Edge nodes that dial out")[0])
	s.run("cp certs/* examples/dial-out/* examples/access/mtls/sender.json5 examples/access/mtls/consumer.json5 etc/; rm etc/ca.key")
	for _, id := range []string{"edge-1", "edge-2"} {
		s.hubs = append(s.hubs, hubproc.Start(t, id, "--config", s.etc+"/hub.toml", "--redeliver-after=2s"))
	}
	return s
}

// routerSteps returns the manual's commands for the router and the back end, and its check.
func (s *dialOutSite) routerSteps() (router, backEnd, check string) {
	blocks := manualBlocks(s.t, certificatesPage, "Through a router")
	lines := strings.Split(blocks[0], "\n")
	return lines[0], lines[2], blocks[1]
}

// sendLocally gives each hub count new chunks, as the senders on its node would.
func (s *dialOutSite) sendLocally(count int) {
	for _, h := range s.hubs {
		fleetSend(s.t, fleetDirect(h), s.chunks, s.sent, s.sent+count)
		s.sent += count
	}
}

func (s *dialOutSite) awaitHealthyFleet() {
	_, _, check := s.routerSteps()
	hubproc.Eventually(s.t, "the fleet check to pass", func() bool { return s.try(check).status == 0 })
}

func (s *dialOutSite) wantEveryChunk() {
	for _, h := range s.hubs {
		fleetAwaitDrained(h)
	}
	fleetWantChunks(s.t, s.chunks, s.sent, s.dir+"/inbox")
}

func TestFleetHubsDialAConsumerThatListens(t *testing.T) {
	t.Parallel()
	s := newDialOutSite(t)
	for range 2 {
		s.sendLocally(50)
		consumer := s.start(manualBlocks(t, certificatesPage, "With no router")[0])
		s.awaitHealthyFleet()
		s.sendLocally(50)
		s.wantEveryChunk()
		consumer.Stop()
		for _, h := range s.hubs {
			h.WaitFor("the uplink to be down", func(s wire.Status) bool { return s.UplinksUp == 0 })
		}
	}
}
