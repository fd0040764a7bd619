// A receiver with no hubs: the tests hand it the batches.

package inbound

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/testing/pieces"
	"slimhub/internal/creds"
	"slimhub/internal/vfs/sim"
	"slimhub/internal/vfs/tree"
	"slimhub/internal/wire"
)

var must = pieces.Must

// readKey returns the key of one of the folders of testdata.
func readKey(t *testing.T, fixture string) *seal.Key {
	key, err := seal.ReadKey(filepath.Join("testdata", fixture, "key"))
	must(t, err)
	return key
}

func readChunks(t *testing.T, folder string) (chunks []client.Chunk) {
	paths, err := filepath.Glob(filepath.Join("testdata", folder, "*"))
	must(t, err)
	for _, path := range paths {
		id, err := wire.ParseID([]byte(filepath.Base(path)))
		must(t, err)
		payload, err := os.ReadFile(path)
		must(t, err)
		chunks = append(chunks, client.Chunk{Hub: "hub-a", ID: id, Payload: payload})
	}
	return chunks
}

func sealAll(key *seal.Key, all ...format.Piece) (chunks []client.Chunk) {
	for _, piece := range all {
		id, payload := key.Seal(nil, piece.Append(nil))
		chunks = append(chunks, client.Chunk{Hub: "hub-a", ID: id, Payload: payload})
	}
	return chunks
}

// start opens a receiver that knows of the given hubs.
func start(options Options, hubs ...string) (*receiver, error) {
	options.Hubs.Log, options.Meter, options.UntilDrained = slog.New(slog.DiscardHandler), &progress.Meter{}, true
	r := &receiver{Options: options, delivered: map[string]bool{}}
	err := r.open(context.Background())
	if err == nil {
		r.streams.Hubs = hubs
	}
	return r, err
}

// receive is one life of a receiver, with one batch. It returns what the receiver told as it ended.
func receive(t *testing.T, key *seal.Key, top tree.Folder, batch []client.Chunk) *pieces.Report {
	t.Helper()
	report := &pieces.Report{}
	r, err := start(Options{Openers: []seal.Opener{key}, Folder: top, Report: report}, "hub-a")
	must(t, err)
	must(t, r.handle(t.Context(), batch))
	if err := r.close(t.Context()); (err != nil) != (report.Len() > 0) {
		t.Fatalf("it ended with %v, and told: %s", err, report)
	}
	return report
}

// A stream commits by itself after every 4 MiB that it writes to a pipe, and before it writes to a new file.
// Where that was the batch's last work, a file of the same batch must still get its name.
func TestAFileIsPlacedWhenAStreamHasJustCommitted(t *testing.T) {
	key, top := readKey(t, "affae6c"), sim.NewTree(1).Top()
	r, err := start(Options{Openers: []seal.Opener{key}, Folder: top}, "hub-a")
	must(t, err)
	batch := slices.Concat(pieces.Transfer(1, pieces.Entry(format.File, "file", "text"))[:1], pieces.Lines("log", 1, "one\n", "two\n"))
	batch[1], batch[2] = batch[2], batch[1] // so that the stream is written from the spool
	must(t, r.step(func() error {
		for _, chunk := range sealAll(key, batch...) {
			must(t, r.accept(t.Context(), &chunk))
		}
		return r.store.Commit()
	}))
	if found := pieces.Read(t, top); found["file"].Contents != "text" || found["log"].Contents != "one\ntwo\n" {
		t.Errorf("the folder has %v", found)
	}
}

// testdata/affae6c is the work of that release. Its sender sealed the chunks. Its receiver took those in
// before, and was killed: folder.tar.gz has half a file, and a stream with a gap and two pieces in the spool.
func TestAReceiverGoesOnFromTheReleasedOne(t *testing.T) {
	want := []format.Entry{
		pieces.Entry(format.File, "hello.txt", "hello\n"), pieces.Entry(format.File, "sub/two-pieces", strings.Repeat("0123456789", 6554)),
		pieces.Entry(format.Link, "sub/link", "../hello.txt"), pieces.Entry(format.Folder, "sub", ""),
	}
	for i, mode := range []uint16{0o644, 0o640, 0, 0o750} {
		want[i].Mode, want[i].ModifiedNs = mode, 1_700_000_000e9
	}
	key, before, after := readKey(t, "affae6c"), readChunks(t, "affae6c/before"), readChunks(t, "affae6c/after")
	for name, c := range map[string]struct {
		hasState bool
		batch    []client.Chunk
	}{"its chunks": {false, slices.Concat(before, after)}, "its state": {true, after}, "its state, and repeats": {true, slices.Concat(before, after)}} {
		t.Run(name, func(t *testing.T) {
			top, err := tree.Open(t.TempDir())
			must(t, err)
			if c.hasState {
				must(t, exec.Command("tar", "-xpzf", "testdata/affae6c/folder.tar.gz", "--no-same-owner", "-C", top.Path("")).Run())
				receive(t, key, top, nil).Want(t, `"sub/two-pieces" is incomplete: 65363 of its 65540`, "1 chunks have not come")
			}
			receive(t, key, top, c.batch).Want(t)
			found := pieces.Read(t, top)
			if log := found["log"].Contents; log != "one\ntwo\nthree\nfour\n" {
				t.Errorf("the stream is %q", log)
			}
			delete(found, "log")
			must(t, errors.Join(pieces.Compare(found, want...), top.Close()))
		})
	}
}

// testdata/epochs is the work of the first programs that followed logs. Their receiver took the chunks in before, and was
// killed: folder.tar.gz has a log with a gap and a spool, and half a file. The chunks are edge-1's, of a fleet made only for this.
func TestAReceiverGoesOnFromTheFirstThatTookEpochs(t *testing.T) {
	file, err := creds.Read("testdata/epochs/office.creds", creds.Consumer)
	must(t, err)
	fleet, err := seal.NewFleet(file)
	must(t, err)
	before, after := readChunks(t, "epochs/before"), readChunks(t, "epochs/after")
	for _, hasState := range []bool{false, true} {
		top, err := tree.Open(t.TempDir())
		must(t, err)
		batch := slices.Concat(before, after)
		if hasState {
			must(t, exec.Command("tar", "-xpzf", "testdata/epochs/folder.tar.gz", "--no-same-owner", "-C", top.Path("")).Run())
			batch = slices.Clone(after)
		}
		for i := range batch {
			batch[i].Hub = "edge-1"
		}
		report := &pieces.Report{}
		r, err := start(Options{Openers: []seal.Opener{fleet, readKey(t, "affae6c")}, ByNode: true, Folder: top, Report: report})
		must(t, err)
		must(t, errors.Join(r.handle(t.Context(), batch), r.close(t.Context())))
		found := pieces.Read(t, top)
		for name, want := range map[string]string{
			"app.log": strings.Repeat("one\n", 100) + "two\nthree\n", "stream": "under a shared key\n",
			"sparse": "head" + strings.Repeat("\x00", 1<<20-4) + strings.Repeat("0123456789", 7000),
		} {
			if got := found["edge-1/"+name].Contents; got != want {
				t.Errorf("with its state: %v; %s has %d bytes %.40q", hasState, name, len(got), got)
			}
		}
	}
}

// testdata/filerelay has a key, and the chunks that the released filerelay sealed with it.
func TestChunksOfFilerelayOpenAndLeaveNoHoles(t *testing.T) {
	key, chunks, top := readKey(t, "filerelay"), readChunks(t, "filerelay/chunks"), sim.NewTree(1).Top()
	slices.SortFunc(chunks, func(a, b client.Chunk) int { return len(b.Payload) - len(a.Payload) })
	receive(t, key, top, chunks[1:]).Want(t, `"sub/two-pieces" is incomplete: 4 of its 65540 bytes came`)
	if _, exists := pieces.Read(t, top)["sub/two-pieces"]; exists {
		t.Error("the incomplete file has its name")
	}
	receive(t, key, top, chunks[:1]).Want(t)
	found := pieces.Read(t, top)
	if found["sub/two-pieces"].Contents != strings.Repeat("0123456789", 6554) || found["hello.txt"].Contents != "hello\n" ||
		found["sub/run.sh"].Mode != 0o100755 || found["empty"].Mode != 0o100644 || found["hollow"].Mode != 0o40755 {
		t.Errorf("the folder has %v", found)
	}
}
