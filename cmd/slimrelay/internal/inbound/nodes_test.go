// Each node alone: its folder, its name, and its faults.

package inbound

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/testing/pieces"
	"slimhub/internal/creds"
	"slimhub/internal/testing/testfleet"
	"slimhub/internal/vfs/sim"
	"slimhub/internal/vfs/tree"
)

type fleet struct {
	*testing.T
	*testfleet.Fleet
}

func (f fleet) opener() seal.Opener {
	file, err := creds.Read(f.Issue("office", creds.Consumer, 1), creds.Consumer)
	must(f, err)
	opener, err := seal.NewFleet(file)
	must(f, err)
	return opener
}

// seal returns what the node has sealed, as the hub delivers it.
func (f fleet) seal(node, hub string, all ...format.Piece) (chunks []client.Chunk) {
	file, err := creds.Read(f.Issue(node, creds.Edge, 1), creds.Edge)
	must(f, err)
	sealer, err := seal.NewNode(file)
	must(f, err)
	for _, piece := range all {
		id, payload := sealer.Seal(nil, piece.Append(nil))
		chunks = append(chunks, client.Chunk{Hub: hub, ID: id, Payload: payload})
	}
	return chunks
}

func countLeft(chunks []client.Chunk) int {
	return len(slices.DeleteFunc(slices.Clone(chunks), func(c client.Chunk) bool { return !c.LeavePending }))
}

func TestANodeTouchesOnlyItsOwnFolder(t *testing.T) {
	f, next := fleet{t, testfleet.New(t, "tls/127.0.0.1:1")}, fleet{t, testfleet.New(t, "tls/127.0.0.1:1")}
	top, err := tree.Open(t.TempDir())
	must(t, err)
	must(t, os.WriteFile(top.Path("blocked"), nil, 0o644))
	report := &pieces.Report{}
	r, err := start(Options{Openers: []seal.Opener{f.opener(), next.opener()}, ByNode: true, Folder: top, Report: report})
	must(t, err)

	log := func(text string) []format.Piece { return pieces.Epochs("app.log", 2, text) }
	sly := pieces.Transfer(1, pieces.Entry(format.File, "../north/app.log", "forged"), pieces.Entry(format.Link, "peek", "../north/app.log"))
	taken := slices.Concat(f.seal("gappy", "gappy", log("a\nb\n")[1]), f.seal("south", "south", slices.Concat(log("s\n"), sly)...),
		f.seal("north", "north", log("n\n")...), next.seal("rekeyed", "rekeyed", log("r\n")...))
	left := slices.Concat(f.seal("north", "south", log("x\n")...), f.seal("south", "north", log("y\n")...), f.seal("blocked", "blocked", log("z\n")...))
	batch := slices.Concat(left, taken)
	must(t, r.handle(t.Context(), batch))
	if countLeft(batch[:len(left)]) != len(left) || countLeft(batch[len(left):]) != 0 {
		t.Errorf("%d chunks are left on their hubs, want the first %d", countLeft(batch), len(left))
	}

	// A folder that the user takes away is made anew.
	must(t, os.Rename(top.Path("south"), filepath.Join(t.TempDir(), "south")))
	must(t, r.handle(t.Context(), f.seal("south", "south", slices.Concat(log("t\n"), sly)...)))
	if r.close(t.Context()) == nil {
		t.Error("it ended well")
	}
	report.Want(t, `south: "../north/app.log" was refused`, `south: "peek" was refused`, `gappy: stream "app.log"`,
		"blocked: its chunks stay on its hub", "2 chunks opened and could not be used")
	found := pieces.Read(t, top)
	for name, want := range map[string]string{"north/app.log": "n\n", "south/app.log": "t\n", "rekeyed/app.log": "r\n", "gappy/app.log": ""} {
		if found[name].Contents != want {
			t.Errorf("%s has %q, want %q", name, found[name].Contents, want)
		}
	}
}

func TestANodeThatFillsItsSpoolTakesNoRoomFromAnother(t *testing.T) {
	f, top := fleet{t, testfleet.New(t, "tls/127.0.0.1:1")}, sim.NewTree(1).Top()
	r, err := start(Options{Openers: []seal.Opener{f.opener()}, ByNode: true, Folder: top, SpoolBytesMax: 256 << 10})
	must(t, err)
	flood := f.seal("flood", "flood", pieces.Epochs("app.log", 60_000, strings.Repeat("noise\n", 200_000))[1:]...)
	log := pieces.Epochs("app.log", 2, "a\nb\n")
	batch := slices.Concat(flood, f.seal("quiet", "quiet", log[1], log[0]))
	must(t, r.handle(t.Context(), batch))
	if got := pieces.Read(t, top)["quiet/app.log"].Contents; got != "a\nb\n" || countLeft(batch) < len(flood)-4 {
		t.Errorf("the quiet node's log is %q, and %d of the flood's %d chunks are left on its hub", got, countLeft(batch), len(flood))
	}
}

func TestAFloodOfFilesOrLogsGetsOneTurnAndThenWaits(t *testing.T) {
	var files []format.Entry
	var logs []format.Piece
	for i := range 60 {
		files = append(files, pieces.Entry(format.File, fmt.Sprint(i), "x"))
		logs = append(logs, pieces.Epochs(fmt.Sprint(i), 2, "x\n")...)
	}
	f := fleet{t, testfleet.New(t, "tls/127.0.0.1:1")}
	for name, c := range map[string]struct {
		flood          []format.Piece
		spoolBytes     int64
		writtenAtFirst int
	}{
		"files":                 {pieces.Transfer(1, files...), 0, 10},
		"logs":                  {logs, 0, 1},
		"files beyond its room": {pieces.Transfer(1, files...), 21 * format.ChunkBytesMax, 40},
	} {
		top, report := sim.NewTree(1).Top(), &pieces.Report{}
		options := Options{Openers: []seal.Opener{f.opener()}, ByNode: true, Folder: top, SpoolBytesMax: c.spoolBytes, Report: report, turnEffort: 10}
		r, err := start(options)
		must(t, err)
		batch := slices.Concat(f.seal("flood", "flood", c.flood...), f.seal("quiet", "quiet", pieces.Epochs("app.log", 2, "a\n")...))
		must(t, r.handle(t.Context(), batch))
		const others = 3 // the two nodes' folders, and the quiet one's log
		if found := pieces.Read(t, top); found["quiet/app.log"].Contents != "a\n" || len(found)-others != c.writtenAtFirst || countLeft(batch) > 0 {
			t.Errorf("%s: %d were written in one turn, and %d chunks left on their hubs", name, len(found)-others, countLeft(batch))
		}
		r, err = start(options) // as after a kill
		must(t, err)
		must(t, errors.Join(r.catchUp(t.Context()), r.close(t.Context())))
		if report.Want(t); len(pieces.Read(t, top))-others != len(files) {
			t.Errorf("%s: %d were written in the end", name, len(pieces.Read(t, top))-others)
		}
	}
}
