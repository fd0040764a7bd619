// The newcomer's guide, run as it is written.

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

func TestFirstSystemGuide(t *testing.T) {
	t.Parallel()
	endpoint := "tcp/" + hubproc.FreeAddress(t)
	s := newManualShell(t, "slimhub serve", "slimhub serve --listen "+endpoint,
		"slimhub status", "slimhub status --connect "+endpoint, "--key relay.key", "--key relay.key --connect "+endpoint)
	if err := os.Symlink(hubproc.Build(t, "slimhub/cmd/slimrelay"), filepath.Join(s.dir, "bin/slimrelay")); err != nil {
		t.Fatal(err)
	}
	block := func(heading string) string { return manualBlocks(t, "first-system.md", heading)[0] }
	serve := func() *hubproc.Process {
		hub := s.start(block("Start a hub"))
		hubproc.Eventually(t, "the hub to be ready", func() bool { return strings.Contains(hub.Log(), "msg=ready") })
		return hub
	}
	hub := serve()
	s.run(block("Send"))
	hub.Kill()
	serve()
	s.run(block("Receive"))
}
