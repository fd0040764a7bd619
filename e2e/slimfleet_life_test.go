//go:build !cgo || purego || goengine

// A fleet's life with real hubs: joining, revoking, replacing, restarting and being watched.

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

// copyOf is a member's file as it is now, on a machine of its own.
func (f *slimfleet) copyOf(name string) string {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), name+".creds")
	f.copyTo(path, name)
	return path
}

func (f *slimfleet) copyTo(path, name string) {
	f.t.Helper()
	text, err := os.ReadFile(f.creds(name))
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		f.t.Fatal(err)
	}
}

// edge starts a node's hub, with a copy of its file.
func (f *slimfleet) edge(name string, flags ...string) (h *hubproc.Hub, file string) {
	f.t.Helper()
	file = f.copyOf(name)
	return hubproc.Start(f.t, name, append(flags, "--creds", file)...), file
}

func (f *slimfleet) awaitMetric(series string, want float64) {
	f.t.Helper()
	hubproc.Eventually(f.t, fmt.Sprint(series, " to be ", want), func() bool { return f.metric(series) == want })
}

func awaitUplink(h *hubproc.Hub) {
	h.WaitFor("an uplink", func(s client.HubStatus) bool { return s.UplinksUp == 1 })
}

func awaitUplinkProblem(h *hubproc.Hub, words string) client.HubStatus {
	return h.WaitFor("an uplink_problem with "+words, func(s client.HubStatus) bool { return strings.Contains(s.UplinkProblem, words) })
}

// awaitHubs waits until the consumer can reach each of the hubs, whose ids have commas between them.
func (f *slimfleet) awaitHubs(t *testing.T, ids string) {
	t.Helper()
	hubproc.Eventually(t, ids+" behind the router", func() bool {
		return cliRun(t, "status", "--check", "--creds", f.creds("office"), "--hub", ids).status == 0
	})
}

func TestSlimfleetKeepsTwoNodesChunksOfOneIDApart(t *testing.T) {
	t.Parallel()
	testTwoNodesWithOneID(t, (*slimfleet).serve)
}

func testTwoNodesWithOneID(t *testing.T, serve func(*slimfleet)) {
	f := newSlimfleet(t, "edge-1", "edge-2")
	serve(f)
	for round, way := range [][]string{{"--shared"}, nil} {
		want := map[string][]byte{}
		var hubs []*hubproc.Hub
		for _, name := range []string{"edge-1", "edge-2"} {
			h, file := f.edge(name)
			chunk := cliWrite(t, filepath.Join(t.TempDir(), probeID(round)), []byte("from "+name))
			cliSend(t, h, "--creds", file, chunk).want(0)
			want[name+"/"+probeID(round)], hubs = []byte("from "+name), append(hubs, h)
		}
		f.awaitHubs(t, "edge-1,edge-2")
		if listed := cliRun(t, "pending", "--creds", f.creds("screen")).want(0).stdout; strings.Count(listed, probeID(round)) != 2 {
			t.Errorf("the monitor lists:\n%s", listed)
		}
		inbox := t.TempDir()
		cliRun(t, append([]string{"recv", "--until-drained", "--creds", f.creds("office"), inbox}, way...)...).want(0)
		cliWantFiles(t, inbox, want)
		for _, h := range hubs {
			if left := h.Status().PendingChunks; left != 0 {
				t.Errorf("%s has %d chunks left", h.ID, left)
			}
			h.Stop()
		}
	}
}

func TestSlimfleetNamesAFileForAnotherJob(t *testing.T) {
	t.Parallel()
	f := newSlimfleet(t, "edge-1")
	edge, office, screen := f.creds("edge-1"), f.creds("office"), f.creds("screen")
	damaged := cliWrite(t, filepath.Join(t.TempDir(), "cut.creds"), cliFiles(t, f.dir)["edge-1.creds"][:900])
	cliRun(t, "check-config", "--creds", office).want(2, office, "role consumer")
	cliRun(t, "check-config", "--creds", damaged).want(2, damaged, "damaged")
	cliRun(t, "check-config", "--creds", edge, "--hub-id", "edge-2").want(2, "--hub-id", "only as edge-1")
	cliRun(t, "status", "--creds", damaged).want(2, damaged, "damaged")
	cliRun(t, "status", "--creds", edge, "--connect", "tls/"+f.address).want(2, edge, "only its hub")
	cliRun(t, "send", "--creds", office, edge).want(2, office, "role consumer")
	cliRun(t, "recv", "--creds", screen, t.TempDir()).want(2, screen, "role monitor")
	cliRun(t, "drop", "--creds", screen, "--hub", "edge-1", probeID(1)).want(2, screen, "role monitor")

	settings := cliWrite(t, filepath.Join(f.dir, "hub.toml"), []byte("[zenoh]\ncreds = 'edge-1.creds'\n"))
	printed := cliRun(t, "check-config", "-c", settings).want(0).stdout
	if !strings.Contains(printed, `hub_id = "edge-1"`) || !strings.Contains(printed, `connect = ["tls/`+f.address+`"]`) {
		t.Errorf("check-config prints:\n%s", printed)
	}
}

func TestSlimfleetKeepsANodesOwnClientsOffItsUplink(t *testing.T) {
	t.Parallel()
	f := newSlimfleet(t, "edge-1", "edge-2")
	f.serve()
	stolen, _ := f.edge("edge-1")
	honest, _ := f.edge("edge-2")
	newProbe(t, honest.Endpoint).store("edge-2", 1, "real")
	f.awaitHubs(t, "edge-1,edge-2")
	office, local := openProbe(t, f.bare(f.creds("office"))), newProbe(t, stolen.Endpoint)
	overheard, delivered := local.listen("slim/edge-2/**"), office.listen("slim/*/sync/**")
	delivered.awaitMessage("slim/edge-2/sync/chunks/"+probeID(1), "real")

	local.put("slim/edge-2/sync/chunks/"+probeID(1), "forged")
	local.put("slim/edge-2/consumed", probeRawIDs(1))
	local.put("slim/edge-2/in/"+probeID(2), "planted")
	for _, key := range []string{"status", "sync/take", "sync/chunks/*", "consumed"} {
		if replies := local.get("slim/edge-2/"+key, probeRawIDs(1)); len(replies) != 0 {
			t.Errorf("a client of edge-1 got %s of edge-2", key)
		}
	}
	local.put("slim/sync/chunks/"+probeID(3), "its own")
	delivered.awaitMessage("slim/edge-1/sync/chunks/"+probeID(3), "its own")
	if heard := probePayloads(delivered.all()); strings.Contains(heard, "forged") || len(overheard.all()) != 0 {
		t.Errorf("the consumer heard %q, and the client of edge-1 %d messages", heard, len(overheard.all()))
	}
	office.wantStatus("edge-2", "pending_chunks", 1)
	office.wantStatus("edge-2", "stored_total", 1)
	// The hub held all that back itself, and with it the chunk on the shared key and its ACK.
	if denied, own := f.metric("slimfleet_denied_message_total"), stolen.Status().DeniedMessageTotal; denied != 0 || own != 0 {
		t.Errorf("the router denied %v messages, and the hub %d", denied, own)
	}
}

// A hub has one link to the router, so only the router can tell whose gets fill it.
func TestSlimfleetKeepsOneMembersGetsFromFillingANode(t *testing.T) {
	t.Parallel()
	const flood, key = 3000, "slim/edge-1/sync/pending"
	f := newSlimfleet(t, "edge-1")
	f.serve()
	h, _ := f.edge("edge-1")
	f.awaitHubs(t, "edge-1")
	screen, office := openProbe(t, f.bare(f.creds("screen"))), openProbe(t, f.bare(f.creds("office")))
	var answers, refusals atomic.Int32
	var open sync.WaitGroup
	ask := func(p probe, handle func(zen.Reply)) {
		open.Add(1)
		if err := p.Ask(zen.Request{Key: key, Timeout: hubproc.Patience}, handle, open.Done); err != nil {
			t.Fatal(err)
		}
	}
	h.Signal(syscall.SIGSTOP) // so that all which is passed on comes at once
	for range flood {
		ask(screen, func(r zen.Reply) {
			if r.IsError && string(r.Payload) == "busy" {
				refusals.Add(1)
			}
		})
	}
	screen.get("other/key", "") // its end comes after the router has seen the flood
	refusedByRouter := refusals.Load()
	for range 100 {
		ask(office, func(r zen.Reply) {
			if !r.IsError {
				answers.Add(1)
			}
		})
	}
	h.Signal(syscall.SIGCONT)
	open.Wait()
	if answers.Load() != 100 || refusedByRouter == 0 || refusals.Load() != refusedByRouter {
		t.Errorf("%d of the consumer's 100 gets were answered; %d of the monitor's were refused, %d of them by the router", answers.Load(), refusals.Load(), refusedByRouter)
	}
}

func TestSlimfleetRevokesAndReplacesWithNoRestart(t *testing.T) {
	t.Parallel()
	f := newSlimfleet(t, "edge-1", "edge-2")
	f.serve()
	h, file := f.edge("edge-1")
	bystander, _ := f.edge("edge-2")
	newProbe(t, h.Endpoint).store("edge-1", 1, "kept")
	awaitUplink(h)
	awaitUplink(bystander)

	f.run("revoke", "edge-1")
	if s := awaitUplinkProblem(h, "revoked"); s.PendingChunks != 1 || s.CertificateExpiresAtS != 0 {
		t.Errorf("it has %d chunks, and expires at %d", s.PendingChunks, s.CertificateExpiresAtS)
	}
	if list := strings.Join(strings.Fields(f.run("list")), " "); !strings.Contains(list, "edge-1 edge 1 revoked edge-2 edge 1 valid") {
		t.Errorf("the list is %q", list)
	}

	cliWrite(t, file, []byte("half a file"))
	awaitUplinkProblem(h, file+" is damaged")
	f.run("add", "edge-1", "--replace", "--expires", "1h")
	f.copyTo(file, "edge-1")
	if s := h.WaitFor("an uplink", func(s client.HubStatus) bool { return s.UplinksUp == 1 }); s.CertificateExpiresAtS == 0 {
		t.Error("the status lacks the new file's expiry")
	}
	f.run("add", "edge-1", "--replace")
	awaitUplinkProblem(h, "revoked")
	if links := f.metric(`slimfleet_node_link_total{hub_id="edge-2"}`); links != 1 || bystander.Status().UplinksUp != 1 {
		t.Errorf("the other node has had %v links", links)
	}
}

func TestSlimfleetKeepsItsListUntilAWholeOneComes(t *testing.T) {
	t.Parallel()
	f := newSlimfleet(t, "edge-1")
	list := filepath.Join(f.dir, "router", "members.json")
	old := cliFiles(t, f.dir)["router/members.json"]
	f.run("add", "edge-2", "--role", "edge")
	whole := cliFiles(t, f.dir)["router/members.json"]
	cliWrite(t, list, old)
	f.serve()
	first, _ := f.edge("edge-1")
	second, _ := f.edge("edge-2")
	awaitUplink(first)
	awaitUplinkProblem(second, "not on the other side's list")

	cliWrite(t, list, whole[:len(whole)/2])
	f.awaitMetric("slimfleet_list_readable", 0)
	cliWrite(t, list, whole)
	awaitUplink(second)
	if links := f.metric(`slimfleet_node_link_total{hub_id="edge-1"}`); links != 1 || first.Status().UplinksUp != 1 {
		t.Errorf("the first node has had %v links", links)
	}
}

func TestSlimfleetLetsNobodyBackInForAnOldList(t *testing.T) {
	t.Parallel()
	f := newSlimfleet(t, "edge-1")
	list := filepath.Join(f.dir, "router", "members.json")
	f.serve()
	for name, change := range map[string][]string{"office": {"add", "office", "--replace"}, "screen": {"revoke", "screen"}} {
		stolen, old := f.copyOf(name), cliFiles(t, f.dir)["router/members.json"]
		isShutOut := func() bool {
			return strings.Contains(cliRun(t, "status", "--creds", stolen, "--timeout", "1s").stderr, "revoked")
		}
		f.run(change[0], change[1:]...)
		hubproc.Eventually(t, name+" to be shut out", isShutOut)
		latest := cliFiles(t, f.dir)["router/members.json"]
		cliWrite(t, list, old)
		f.awaitLog("would let " + name + "#1 back in")
		hubproc.Eventually(t, name+" to be still shut out", isShutOut)
		cliWrite(t, list, latest)
	}
}

func TestSlimfleetClosesALinkWhenItsFileExpires(t *testing.T) {
	t.Parallel()
	f := newSlimfleet(t, "edge-1")
	f.run("add", "edge-1", "--replace", "--expires", "3s")
	f.serve()
	h, _ := f.edge("edge-1")
	awaitUplinkProblem(h, "expired")
}

func TestSlimfleetGivesANodesPlaceToItsNewestLink(t *testing.T) {
	t.Parallel()
	f := newSlimfleet(t, "edge-1")
	f.serve()
	dark, _ := f.edge("edge-1")
	f.awaitHubs(t, "edge-1")
	dark.Signal(syscall.SIGSTOP) // its link stays open, as one behind a NAT that has forgotten it
	back, _ := f.edge("edge-1")
	awaitUplink(back)
	office := openProbe(t, f.bare(f.creds("office")))
	office.awaitStatus("edge-1", "instance_id", back.Status().InstanceID) // a get to the frozen hub would end in an error
	f.awaitMetric(`slimfleet_node_link_total{hub_id="edge-1"}`, 2)
	f.awaitMetric(`slimfleet_links{role="edge"}`, 1)
}

func TestSlimfleetRemembersADeadNodeThroughItsOwnRestart(t *testing.T) {
	t.Parallel()
	f := newSlimfleet(t, "alive", "dead", "unborn")
	dead, _ := f.edge("dead")
	newProbe(t, dead.Endpoint).store("dead", 1, "stranded")
	f.serve() // only now, so that its one link's first status has the chunk
	alive, _ := f.edge("alive")
	f.awaitMetric(`slimhub_pending_bytes{hub_id="dead"}`, 8)
	dead.Kill()
	f.awaitMetric(`slimfleet_node_up{hub_id="dead"}`, 0)
	const lastSeen = `slimfleet_node_last_seen_timestamp_seconds{hub_id="dead"}`
	seen := f.metric(lastSeen)

	f.router.Stop()
	f.serve()
	awaitUplink(alive)
	f.awaitMetric(`slimfleet_node_up{hub_id="alive"}`, 1)
	for series, want := range map[string]float64{
		lastSeen: max(seen, 1), `slimhub_pending_bytes{hub_id="dead"}`: 8, `slimfleet_node_last_seen_timestamp_seconds{hub_id="unborn"}`: 0,
	} {
		if got := f.metric(series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	if bytes := f.metric(`slimfleet_node_in_bytes_total{hub_id="dead"}`); bytes < 2000 {
		t.Errorf("its handshake alone had more than %v bytes", bytes)
	}
	page := f.fetch("/")
	at := func(name string) int { return strings.Index(page, ">"+name+"<") }
	if at("dead") < 0 || at("dead") > at("unborn") || at("unborn") > at("alive") {
		t.Errorf("the page does not have trouble first:\n%s", page)
	}
	if entries, err := os.ReadDir(filepath.Join(f.dir, "router")); len(entries) != 2 {
		t.Errorf("the router's folder holds %v: %v", entries, err)
	}
}
