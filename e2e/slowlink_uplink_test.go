// What a node's uplink carries, and what its status says of that.

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

// newEdgeShell has the certificates and files of examples/dial-out, for a router at this endpoint.
func newEdgeShell(t *testing.T, router string) *manualShell {
	host, _, _ := strings.Cut(strings.TrimPrefix(router, "tls/"), ":")
	s := newManualShell(t, "tls/router.example:7447", router, "DNS:router.example", "IP:"+host)
	s.run(manualBlocks(t, certificatesPage, "Edge nodes that dial out")[0])
	s.run("cp certs/* examples/dial-out/* examples/access/mtls/sender.json5 examples/access/mtls/consumer.json5 etc/")
	return s
}

func TestLocalSendsStayOffTheUplinkAndDoNotWaitForIt(t *testing.T) {
	t.Parallel()
	router := hubproc.New(t, "router", "--mode=router")
	uplink := newSlowLink(t, router, 0, 0)
	s := newEdgeShell(t, strings.Replace(uplink.endpoint, "tcp/", "tls/", 1))
	router.Endpoint, router.Flags = "tls/"+networkAddress(router), append(router.Flags, "--zenoh-config", s.etc+"/router.json5")
	router.Start()
	if zen.Engine != "go" {
		s.run("cp etc/edge-full.json5 etc/edge.json5")
	}
	edge := hubproc.Start(t, "edge-1", "--config", s.etc+"/hub.toml")
	edge.WaitFor("the uplink", func(s client.HubStatus) bool { return s.UplinksUp == 1 })

	// The receipts alone would be 17 bytes for each chunk.
	const count = 2000
	local, chunks := client.Options{Connect: []string{edge.Endpoint}, Hubs: []string{edge.ID}}, hubproc.Chunks{MinBytes: 4 << 10}
	before := uplink.up.Load()
	networkStore(t, local, chunks, 0, count)
	if sent := uplink.up.Load() - before; sent > 4*count {
		t.Errorf("%d bytes went up", sent)
	}
	router.Signal(syscall.SIGSTOP)
	defer router.Signal(syscall.SIGCONT)
	networkStore(t, local, chunks, count, 2*count)
	if status := edge.Status(); status.UplinksUp != 1 {
		t.Errorf("the send ended only with the uplink: %s", status.UplinkProblem)
	}
	if zen.Engine == "go" {
		edge.WaitFor("the bill", func(s client.HubStatus) bool {
			return s.UplinkOutBytesTotal > uint64(uplink.up.Load()) && s.UplinkInBytesTotal > uint64(uplink.down.Load())
		})
	}
}

func TestAnUplinkRateThatCannotBeKeptIsRefusedByName(t *testing.T) {
	t.Parallel()
	for rate, accepted := range map[string]bool{"100": false, "100KiB": zen.Engine == "go", "0": true} {
		status, output := networkRun(t, "check-config", "--hub-id=a", "--data-dir", t.TempDir(), "--capacity=64MiB", "--uplink-rate", rate)
		if accepted && status != 0 || !accepted && (status == 0 || !strings.Contains(output, "--uplink-rate")) {
			t.Errorf("%s: exit status %d:\n%s", rate, status, output)
		}
	}
}
