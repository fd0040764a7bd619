// A chunk that the handler always fails on, found and dropped by the steps in docs/guides/fleet.md.

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

func TestFleetAPoisonChunkIsFoundAndDroppedWhileTheRestFlow(t *testing.T) {
	t.Parallel()
	const poison = "no handler can use this"
	b := newBacklog(t, 100, "--redeliver-after=200ms")
	cliSend(t, b.Hub, cliWrite(t, t.TempDir()+"/poison", []byte(poison))).want(0)
	worker := hubproc.Spawn(t, exec.Command(hubproc.Build(t, "slimhub/e2e/testdata/worker"), b.Endpoint, poison))
	sent := 100
	othersFlow := func(left int64) {
		fleetSend(t, fleetDirect(b.Hub), b.chunks, sent, sent+100)
		sent += 100
		b.WaitFor("the other chunks' confirmations", func(s wire.Status) bool { return s.PendingChunks == left })
	}

	shell := newManualShell(t, "tcp/hub-a:7447", b.Endpoint)
	steps := manualBlocks(t, "fleet.md", "A poison chunk")
	othersFlow(1)
	var id string
	hubproc.Eventually(t, "the oldest chunk to show repeats", func() bool {
		oldest := strings.Fields(strings.Split(shell.run(steps[0]), "\n")[1])
		id = oldest[1]
		return oldest[5] != "0" && oldest[5] != "1"
	})
	othersFlow(1)
	shell.run(steps[1])
	cliWantFiles(t, shell.dir+"/copies", map[string][]byte{id: []byte(poison)})
	printed := shell.run(strings.ReplaceAll(steps[2], "5d41402abc4b2a76b9719d911017c592", id))
	fleetWantLines(t, printed, "hub-a: dropped 1 chunk$", "hub-a +dropped +1 .* "+id+"$")
	othersFlow(0)

	handled := worker.Log()
	for n := range sent {
		if !strings.Contains(handled, "handled "+b.id(n)) {
			t.Fatalf("chunk %d was not handled", n)
		}
	}
	if s := b.Status(); s.DroppedTotal != 1 || s.ConfirmedTotal != uint64(sent) {
		t.Errorf("of %d good chunks and a bad one, %d were confirmed and %d dropped", sent, s.ConfirmedTotal, s.DroppedTotal)
	}
	worker.Kill()
	cliSend(t, b.Hub, shell.dir+"/copies/"+id).want(0)
	b.wantPending(1)
}
