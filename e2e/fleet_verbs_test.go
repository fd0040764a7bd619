// The verbs pending, drop and losses, and their answers to bad input.

package e2e

import (
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

type listedChunk struct {
	HubID string `json:"hub_id"`
	wire.PendingChunk
}

// A backlog is hub-a with numbered chunks pending.
type backlog struct {
	t *testing.T
	*hubproc.Hub
	chunks hubproc.Chunks
}

func newBacklog(t *testing.T, count int, flags ...string) backlog {
	b := backlog{t, hubproc.Start(t, "hub-a", flags...), hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: 1, MaxBytes: 500}}
	fleetSend(t, fleetDirect(b.Hub), b.chunks, 0, count)
	return b
}

func (b backlog) id(n int) string { return wire.FormatID(b.chunks.ID(n)) }

func (b backlog) command(args ...string) *exec.Cmd {
	return exec.Command(hubproc.Program(b.t), append(args, "--timeout=1m", "--connect", b.Endpoint)...)
}

func (b backlog) run(args ...string) cliResult {
	b.t.Helper()
	return cliRunCommand(b.t, b.command(args...))
}

func (b backlog) wantPending(count int64) {
	b.t.Helper()
	if pending := b.Status().PendingChunks; pending != count {
		b.t.Fatalf("%d chunks are pending, want %d", pending, count)
	}
}

func TestFleetPendingListsEveryChunkInArrivalOrderAndMovesNone(t *testing.T) {
	t.Parallel()
	const count = 2*wire.PendingLimitMax + 50
	began := time.Now()
	b := newBacklog(t, count)
	all := fleetDecode[[]listedChunk](t, b.run("pending", "--json", "--limit=0").want(0))
	seen := map[string]bool{}
	for i, c := range all {
		id, _ := wire.ParseID([]byte(c.ID))
		seen[c.ID] = true
		if c.HubID != "hub-a" || c.Size != len(b.chunks.Payload(b.chunks.Number(id))) || c.Repeats != 0 ||
			c.ArrivalNs < began.UnixNano() || i > 0 && c.Seq <= all[i-1].Seq {
			t.Fatalf("element %d is %+v", i, c)
		}
	}
	if len(all) != count || len(seen) != count {
		t.Fatalf("%d chunks are listed, %d of them distinct", len(all), len(seen))
	}

	_, next, _ := strings.Cut(b.run("pending").want(0, "hub-a has more").stderr, "see ")
	next, _, _ = strings.Cut(next, ",")
	table := b.run(append([]string{"pending", "--limit=1"}, strings.Fields(next)...)...).want(0).stdout
	fleetWantLines(t, table, `HUB +ID +SIZE +SEQ +ARRIVAL +REPEATS\nhub-a +`+all[100].ID+` +\d+ +\d+ +\S+Z +0\n\z`)
	if s := b.Status(); s.DeliveredTotal != 0 || s.PendingChunks != count {
		t.Errorf("after the listings: %+v", s)
	}

	empty, dead := hubproc.Start(t, "hub-b"), "tcp/"+hubproc.FreeAddress(t)
	if out := b.run("pending", "--json", "--connect", empty.Endpoint, "--hub=hub-b").want(0).stdout; out != "[]\n" {
		t.Errorf("an empty hub lists %q", out)
	}
	b.run("pending", "--after=1", "--connect", empty.Endpoint).want(2, "one --hub")
	if some := fleetDecode[[]listedChunk](t, b.run("pending", "--json", "--connect", dead).want(1, dead)); len(some) != 100 {
		t.Errorf("beside a dead endpoint, %d chunks are listed", len(some))
	}
}

func TestFleetDropAnswersBadInputAndChangesNothing(t *testing.T) {
	t.Parallel()
	b := newBacklog(t, 3)
	b.run("drop", "--hub=hub-a", b.id(0), "5d41").want(2, `"5d41" is not an id`)
	b.run("drop", "--hub=hub-a", "*").want(2, "is not an id")
	b.run("drop", b.id(0)).want(2, "one --hub")
	b.run("drop", "--hub=*", b.id(0)).want(2, "--hub")
	b.run("drop", "--hub=hub-a").want(2, "either ids or --all")
	b.run("drop", "--hub=hub-a", "--all", b.id(0)).want(2, "either ids or --all")
	b.run("drop", "--hub=hub-b", b.id(0)).want(1, "hub-b: ", "not in reach")
	b.run("drop", "--hub=hub-a", b.id(9)).want(1, b.id(9)+" is not pending")
	b.run("drop", "--hub=hub-a", "--all").want(1, "nothing was dropped")
	b.run("drop", "--hub=hub-a", b.id(0), "--connect", hubproc.Start(t, "hub-a").Endpoint).want(1, "two hubs have this id")
	b.wantPending(3)
	if out := b.run("losses", "--json").want(0).stdout; out != "[]\n" {
		t.Errorf("the losses are %s", out)
	}

	result := fleetDecode[wire.Dropped](t, b.run("drop", "--hub=hub-a", "--json", strings.ToUpper(b.id(1)), b.id(1)+"\r", b.id(9)).want(1))
	if result.Dropped != 1 || len(result.Unknown) != 1 || result.Unknown[0] != b.id(9) {
		t.Errorf("a known id, twice, and an unknown one gave %+v", result)
	}
	b.wantPending(2)
}

func TestFleetDropAllAsksAndSparesWhatCameMeanwhile(t *testing.T) {
	t.Parallel()
	b := newBacklog(t, 20)
	for _, answer := range []string{"n\n", "Y\n"} {
		cmd := b.command("drop", "--hub=hub-a", "--all")
		keyboard, err := cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		drop := hubproc.Spawn(t, cmd)
		hubproc.Eventually(t, "the question", func() bool { return strings.Contains(drop.Log(), "on hub-a: 20 chunks") })
		want := 1
		if answer == "Y\n" {
			fleetSend(t, fleetDirect(b.Hub), b.chunks, 20, 25)
			want = 0
		}
		if _, err := io.WriteString(keyboard, answer); err != nil || drop.Wait() != want {
			t.Fatalf("after %q: %v\n%s", answer, err, drop.Log())
		}
	}
	b.Kill()
	b.Start()
	b.wantPending(5)
	if out := b.run("drop", "--hub=hub-a", "--all", "--yes").want(0).stdout; out != "hub-a: dropped 5 chunks\n" {
		t.Errorf("--yes printed %q", out)
	}
	var lost uint64
	for _, loss := range fleetDecode[[]wire.Loss](t, b.run("losses", "--json").want(0)) {
		if loss.Reason == "dropped" {
			lost += loss.Count
		}
	}
	if lost != 25 {
		t.Errorf("the losses count %d dropped chunks of 25", lost)
	}
}

func TestFleetEachRoleIsToldWhatItMayNotDo(t *testing.T) {
	t.Parallel()
	s := newCredentialsSite(t)
	s.run("examples/access/mtls/make-certs.sh --add certs monitor; cp certs/monitor.* etc/")
	id := s.sendAs("sender").want(0).stdout[:32]
	drop := "drop --timeout=1m --hub hub-a " + id

	s.as("sender", "pending --timeout=1m").want(1, "do not allow it", "monitor or consumer")
	for _, role := range []string{"sender", "monitor"} {
		s.as(role, "losses").want(0)
		s.as(role, drop).want(1, "do not allow it", "needs the role consumer")
		s.as(role, "drop --timeout=1m --hub hub-a --all --yes").want(1, "do not allow it")
	}
	// Both at once, since each waits for its requests to be ignored.
	var receivers sync.WaitGroup
	var results [2]cliResult
	for i, role := range []string{"sender", "monitor"} {
		receivers.Go(func() { results[i] = s.as(role, "recv --until-drained in-"+role) })
	}
	receivers.Wait()
	for _, r := range results {
		r.want(1, "do not let this name read")
	}
	for _, role := range []string{"monitor", "consumer"} {
		fleetWantLines(t, s.as(role, "pending").want(0).stdout, "hub-a +"+id)
	}
	s.as("consumer", drop).want(0)
}
