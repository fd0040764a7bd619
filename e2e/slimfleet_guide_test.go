//go:build !cgo || purego || goengine

// The fleet guide, run as it is written, with one folder standing for every machine.

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

func TestSlimfleetGuide(t *testing.T) {
	t.Parallel()
	local := "tcp/" + hubproc.FreeAddress(t)
	f := &slimfleet{t: t, http: hubproc.FreeAddress(t)}
	s := newManualShell(t, "router.example:7447", hubproc.FreeAddress(t), "--http 9448", "--state state --http "+f.http,
		"slimhub serve", "slimhub serve --data-dir ring --capacity 64MiB --ack-slots 16384 --min-free 0 --listen "+local,
		"slimhub send", "slimhub send --connect "+local)
	if err := os.Symlink(hubproc.Build(t, "slimhub/cmd/slimfleet"), filepath.Join(s.dir, "bin/slimfleet")); err != nil {
		t.Fatal(err)
	}
	blocks := func(heading string) []string { return manualBlocks(t, "fleet.md", heading) }
	start := func(heading string) {
		p := s.start(blocks(heading)[0])
		hubproc.Eventually(t, heading, func() bool { return strings.Contains(p.Log(), "msg=ready") })
	}
	s.run(blocks("Make the files")[0] + "cp fleet/*.creds .; echo 21.5 > reading.bin")
	start("Start the router")
	start("Start each node")
	s.run(blocks("Send and receive")[0])
	s.start(blocks("Send and receive")[1])
	hubproc.Eventually(t, "the chunk at the back end", func() bool { return s.try("cmp reading.bin inbox/edge-1/*").status == 0 })
	hubproc.Eventually(t, "the page to show the one node that has not dialled", func() bool { return strings.Contains(f.fetch("/"), "Trouble on 1 of 2") })

	s.run(blocks("Revoke or replace a machine")[0])
	hubproc.Eventually(t, "the node to say revoked", func() bool {
		r := s.try("slimhub status --creds edge-1.creds --connect " + local)
		return strings.Contains(r.stdout+r.stderr, "revoked")
	})
}
