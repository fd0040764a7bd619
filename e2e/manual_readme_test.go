//go:build !cgo || purego || goengine

// The README's way from a node's log to the back end, run as it is written.

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

func TestREADMEShipsANodesLog(t *testing.T) {
	t.Parallel()
	hub := "tcp/" + hubproc.FreeAddress(t)
	_, port, _ := strings.Cut(hubproc.FreeAddress(t), ":")
	s := newManualShell(t, "7448", port, "slimhub serve", "slimhub serve --listen "+hub,
		"slimrelay follow", "slimrelay follow --state follower --connect "+hub, "slimfleet serve", "slimfleet serve --state router")
	for _, name := range []string{"slimfleet", "slimrelay"} {
		if err := os.Symlink(hubproc.Build(t, "slimhub/cmd/"+name), filepath.Join(s.dir, "bin", name)); err != nil {
			t.Fatal(err)
		}
	}
	var last *hubproc.Process
	for line := range strings.Lines(manualBlocks(t, "../../README.md", "A node's log at the back end")[0]) {
		if command, lasts := strings.CutSuffix(line, " &\n"); lasts || strings.HasPrefix(line, "tail -F") {
			last = s.start(command)
		} else {
			s.run(line)
		}
	}
	hubproc.Eventually(t, "the line at the back end", func() bool { return strings.Contains(last.Log(), "hello\n") })
}
