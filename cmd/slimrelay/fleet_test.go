//go:build !cgo || purego || goengine

// Nodes behind a fleet's router, each with its own hub and its own file. Credentials are for the Go engine.

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/cmd/slimrelay/internal/testing/pieces"
	"slimhub/internal/creds"
	"slimhub/internal/testing/hubproc"
)

// A fleet has a rig for its folders.
type fleet struct {
	*rig
	folder, router string
}

// newFleet makes a fleet whose router listens at one address, and is dialled at the same or at a proxy's.
func newFleet(tb testing.TB, listen, dial string) *fleet {
	f := &fleet{rig: newRig(tb, 0), folder: filepath.Join(tb.TempDir(), "fleet"), router: listen}
	f.slimfleet("init", f.folder, "--router", dial)
	f.slimfleet("add", f.folder, "office", "--role", "consumer")
	return f
}

func (f *fleet) program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(hubproc.Build(f.tb, "slimhub/cmd/"+name), args...)
	cmd.Env = append(hubproc.Environ(), "XDG_STATE_HOME="+f.home)
	return cmd
}

func (f *fleet) slimfleet(args ...string) { f.run(f.program("slimfleet", args...), 0) }

func (f *fleet) creds(name string) string { return filepath.Join(f.folder, name+".creds") }

// serve starts the router, and a hub for each node.
func (f *fleet) serve(nodes ...string) (hubs []*hubproc.Hub) {
	f.slimfleet(append([]string{"add", f.folder, "--role", "edge"}, nodes...)...)
	router := hubproc.Spawn(f.tb, f.program("slimfleet", "serve", f.folder+"/router", "--listen", "tls/"+f.router, "--state", f.tb.TempDir()))
	f.awaitLog(router, "ready")
	for _, node := range nodes {
		hubs = append(hubs, hubproc.Start(f.tb, node, append([]string{"--creds", f.creds(node)}, keepEverything...)...))
	}
	for _, hub := range hubs {
		hub.WaitFor("its uplink", func(s client.HubStatus) bool { return s.UplinksUp == 1 })
	}
	return hubs
}

// on returns a sender on the node of that hub.
func (f *fleet) on(hub *hubproc.Hub, args ...string) *exec.Cmd {
	return f.program("slimrelay", append(args, "--creds", f.creds(hub.ID), "--connect", hub.Endpoint, "--state", filepath.Join(f.home, hub.ID, args[0]+filepath.Base(args[1])))...)
}

func (f *fleet) office(args ...string) *exec.Cmd {
	return f.program("slimrelay", append([]string{"recv", "--creds", f.creds("office")}, args...)...)
}

func (f *fleet) putAs(node string, hub *hubproc.Hub, all ...format.Piece) {
	file, err := creds.Read(f.creds(node), creds.Edge)
	must(f.tb, err)
	sealer, err := seal.NewNode(file)
	must(f.tb, err)
	for _, piece := range all {
		id, payload := sealer.Seal(nil, piece.Append(nil))
		f.put(hub, client.Chunk{ID: id, Payload: payload})
	}
}

func TestAFleetsNodesAreKeptApartAndNoneHoldsUpAnother(t *testing.T) {
	t.Parallel()
	address := hubproc.FreeAddress(t)
	f := newFleet(t, address, address)
	hubs := f.serve("north", "south", "away")
	north, south, away := hubs[0], hubs[1], hubs[2]
	gappy := pieces.Epochs("gappy.log", 2, "a\nb\nc\n")
	f.putAs("north", south, pieces.Epochs("app.log", 9, "forged\n")...)
	f.putAs("south", south, gappy[0], gappy[2])
	f.putAs("away", away, gappy[0], gappy[2])
	receiver := hubproc.Spawn(t, f.office(f.target))
	f.awaitFile("away/gappy.log", "a\n")
	f.awaitConfirmed(away) // so that the piece after the gap has come too
	away.Kill()

	for _, hub := range []*hubproc.Hub{north, south} {
		log := filepath.Join(f.source, hub.ID, "app.log")
		f.write(hub.ID+"/app.log", []byte(hub.ID+"\n"))
		hubproc.Spawn(t, f.on(hub, "follow", "--linger=0", log))
		f.write(hub.ID+"/camera/photo", []byte("seen in the "+hub.ID))
		hubproc.Spawn(t, f.on(hub, "send", "--watch", "--remove", "--quiet=0", filepath.Join(f.source, hub.ID, "camera")))
	}
	for _, node := range []string{"north", "south"} {
		f.awaitFile(node+"/app.log", node+"\n")
		f.awaitFile(node+"/photo", "seen in the "+node)
		f.awaitRemoved(node + "/camera/photo")
	}
	f.awaitFile("south/gappy.log", "a\nc\n") // its hub has shown that the gap is lost
	f.awaitStatus(`away: stream "gappy.log"`, f.target)
	f.awaitConfirmed(north)
	receiver.Signal(syscall.SIGTERM)
	f.wantExit(receiver, 1, "sealed in the name of north", "south: stream", "2 bytes from byte 2 are lost", "away: stream", "2 bytes have not come")

	// The node that was away brings the rest, and one stream of one node goes to standard output.
	away.Start()
	away.WaitFor("its uplink", func(s client.HubStatus) bool { return s.UplinksUp == 1 })
	f.putAs("away", away, gappy[1])
	f.run(f.office("--until-drained", f.target), 1, "1 chunks opened and could not be used")
	f.wantFile("away/gappy.log", "a\nb\nc\n")
	sender := f.on(north, "send", "-")
	sender.Stdin = strings.NewReader("piped text")
	f.run(sender, 0)
	f.run(f.office("-", "--name=north/stream", "--until-drained"), 0, "piped text")

	f.run(f.program("slimrelay", "recv", "--creds", f.creds("north"), f.target), 1, fmt.Sprint(f.creds("north"), " is for the role edge"))
	_, err := os.Stat(filepath.Join(f.target, "app.log"))
	if err == nil {
		t.Error("a stream was written outside its node's folder")
	}
}

func TestAFloodFillsOnlyItsOwnSpoolAndStillArrivesWhole(t *testing.T) {
	t.Parallel()
	address := hubproc.FreeAddress(t)
	f := newFleet(t, address, address)
	hubs := f.serve("flood", "quiet")
	flood, quiet, data := hubs[0], hubs[1], randomBytes(18<<20)
	for i := range 2000 { // more than one turn takes
		f.write(fmt.Sprint(i), nil)
	}
	f.run(f.on(flood, "send", f.source), 0)
	sender := f.on(flood, "send", "-")
	sender.Stdin = bytes.NewReader(data)
	f.run(sender, 0)
	obstacle := filepath.Join(f.target, "flood", "stream")
	must(t, os.MkdirAll(obstacle, 0o755))

	receiver := hubproc.Spawn(t, f.office("--spool=16MiB", f.target))
	f.awaitStatus("the spool is full", f.target)
	f.putAs("quiet", quiet, pieces.Epochs("app.log", 9, "line\n")...)
	f.awaitFile("quiet/app.log", "line\n")
	receiver.Kill()
	spool, err := os.ReadDir(filepath.Join(f.target, "flood", store.Name, "spool"))
	must(t, err)
	var spooled int64
	for _, file := range spool {
		info, err := file.Info()
		must(t, err)
		spooled += info.Sys().(*syscall.Stat_t).Blocks * 512
	}
	if pending := flood.Status().PendingBytes; spooled > 17<<20 || pending < 2<<20 {
		t.Errorf("the spool takes %d bytes, and the hub has %d", spooled, pending)
	}

	must(t, os.Remove(obstacle))
	f.run(f.office("--spool=16MiB", "--until-drained", f.target), 0)
	f.wantFile("flood/stream", string(data))
	must(t, os.Remove(obstacle))
	f.target = filepath.Join(f.target, "flood")
	f.wantIdentical()
}
