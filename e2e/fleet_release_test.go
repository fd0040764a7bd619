//go:build cgo

// The operator's verbs against a hub of the first release.

package e2e

import (
	"testing"

	"slimhub/internal/testing/hubproc"
)

func TestFleetAnOlderHubIsCheckedAndSaidToBeTooOldForTheRest(t *testing.T) {
	t.Parallel()
	b := backlog{t, hubproc.New(t, "hub-a"), hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: 10}}
	b.Program = hubproc.Release(t, "slimhub")
	b.Start()
	fleetSend(t, fleetDirect(b.Hub), b.chunks, 0, 2)

	fleetWantLines(t, b.run("status", "--check").want(0).stdout, `hub-a +Normal +\d+% +64MiB +2 .* - +- +-$`)
	b.run("losses").want(0)
	b.run("pending").want(1, "hub-a: its version", "too old")
	b.run("drop", "--hub=hub-a", b.id(0)).want(1, "too old")
	b.run("drop", "--hub=hub-a", "--all").want(1, "too old")
	b.wantPending(2)
}
