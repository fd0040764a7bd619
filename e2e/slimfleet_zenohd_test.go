//go:build long && (!cgo || purego || goengine)

// Zenoh's own router on the configuration that slimfleet prints. `make interop-zenohd` runs these.

package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"slimhub/internal/testing/hubproc"
)

func (f *slimfleet) serveByZenohd() {
	f.t.Helper()
	config := filepath.Join(f.t.TempDir(), "router.json5")
	if err := os.WriteFile(config, []byte(f.run("zenohd")), 0o600); err != nil {
		f.t.Fatal(err)
	}
	zenohd := os.Getenv("SLIMHUB_TEST_ZENOHD")
	if zenohd == "" {
		f.t.Fatal("SLIMHUB_TEST_ZENOHD does not name zenohd: run make interop-zenohd")
	}
	f.router = hubproc.Spawn(f.t, exec.Command(zenohd, "--config", config))
	hubproc.Eventually(f.t, "zenohd to listen", func() bool {
		conn, err := net.Dial("tcp", f.address)
		return err == nil && conn.Close() == nil
	})
}

func TestZenohdLetsEachRoleSayAndHearOnlyItsOwn(t *testing.T) {
	testEveryRole(t, (*slimfleet).serveByZenohd)
}

func TestZenohdKeepsTwoNodesChunksOfOneIDApart(t *testing.T) {
	testTwoNodesWithOneID(t, (*slimfleet).serveByZenohd)
}

func TestZenohdDeniesARevokedOrReplacedFileEverything(t *testing.T) {
	f := newSlimfleet(t, "edge-1", "revoked", "replaced")
	var hubs []*hubproc.Hub
	for _, name := range []string{"edge-1", "revoked", "replaced"} {
		h, _ := f.edge(name)
		hubs = append(hubs, h)
	}
	f.run("revoke", "revoked")
	f.run("add", "replaced", "--replace")
	f.serveByZenohd()
	for _, h := range hubs {
		awaitUplink(h)
	}
	f.awaitHubs(t, "edge-1")
	if replies := openProbe(t, f.bare(f.creds("office"))).get("slim/*/status", ""); len(replies) != 1 {
		t.Errorf("%d hubs answer", len(replies))
	}

	// With nobody left on the list, the rules are empty and must still deny.
	f.run("revoke", "edge-1", "replaced", "office", "screen")
	f.router.Kill()
	f.serveByZenohd()
	edge, office := openProbe(t, f.bare(f.creds("edge-1"))), openProbe(t, f.bare(f.creds("office")))
	heard := edge.listen("slim/edge-1/replay")
	edge.get("other/key", "")
	office.put("slim/edge-1/replay", "")
	office.get("other/key", "")
	if edge.get("other/key", ""); len(heard.all()) != 0 {
		t.Error("an empty list lets everything pass")
	}
}
