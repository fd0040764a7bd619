// What the tests share. They run the built slimrelay against built hubs.

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/cmd/slimrelay/internal/testing/pieces"
	"slimhub/internal/testing/hubproc"
)

func TestMain(m *testing.M) { hubproc.Main(m) }

var (
	must  = pieces.Must
	lines = pieces.Lines
)

// A rig is a key, some hubs, and two folders.
type rig struct {
	tb                   testing.TB
	hubs                 []*hubproc.Hub
	home, source, target string
	keyFile              string
	key                  *seal.Key
}

func newRig(tb testing.TB, hubs int, hubFlags ...string) *rig {
	tb.Helper()
	r := &rig{tb: tb, home: tb.TempDir(), source: tb.TempDir(), target: filepath.Join(tb.TempDir(), "copy")}
	r.useNewKey()
	for i := range hubs {
		r.hubs = append(r.hubs, hubproc.Start(tb, fmt.Sprint("hub-", i), hubFlags...))
	}
	return r
}

func (r *rig) useNewKey() {
	path := filepath.Join(r.tb.TempDir(), "key")
	must(r.tb, seal.WriteNewKey(path))
	r.useKey(path)
}

func (r *rig) useKey(path string) {
	key, err := seal.ReadKey(path)
	must(r.tb, err)
	r.keyFile, r.key = path, key
}

func (r *rig) command(args ...string) *exec.Cmd {
	args = append([]string{"--key", r.keyFile}, args...)
	for _, hub := range r.hubs {
		args = append(args, "--connect", hub.Endpoint)
	}
	cmd := exec.Command(hubproc.Build(r.tb, "slimhub/cmd/slimrelay"), args...)
	cmd.Env = append(hubproc.Environ(), "XDG_STATE_HOME="+r.home)
	return cmd
}

func (r *rig) start(args ...string) *hubproc.Process { return hubproc.Spawn(r.tb, r.command(args...)) }

// run wants slimrelay to exit with status, having printed each of texts.
func (r *rig) run(cmd *exec.Cmd, status int, texts ...string) string {
	r.tb.Helper()
	return r.wantExit(hubproc.Spawn(r.tb, cmd), status, texts...)
}

func (r *rig) wantExit(p *hubproc.Process, status int, texts ...string) string {
	r.tb.Helper()
	if got := p.Wait(); got != status {
		r.tb.Fatalf("exit status %d, want %d", got, status)
	}
	for _, text := range texts {
		if !strings.Contains(p.Log(), text) {
			r.tb.Fatalf("the output lacks %q", text)
		}
	}
	return p.Log()
}

func (r *rig) awaitLog(p *hubproc.Process, text string) {
	r.tb.Helper()
	hubproc.Eventually(r.tb, text, func() bool { return strings.Contains(p.Log(), text) })
}

func (r *rig) sendFolder() { r.tb.Helper(); r.run(r.command("send", r.source), 0, "all ACKed") }

func (r *rig) sendStream(text string, args ...string) {
	r.tb.Helper()
	cmd := r.command(append(args, "send", "-")...)
	cmd.Stdin = strings.NewReader(text)
	r.run(cmd, 0)
}

func (r *rig) drain(status int, texts ...string) string {
	r.tb.Helper()
	return r.run(r.command("recv", "--until-drained", r.target), status, texts...)
}

func (r *rig) wantPending(want int) {
	r.tb.Helper()
	pending := 0
	for _, hub := range r.hubs {
		pending += int(hub.Status().PendingChunks)
	}
	if pending != want {
		r.tb.Fatalf("%d chunks are pending, want %d", pending, want)
	}
}

func (r *rig) awaitConfirmed(hub *hubproc.Hub) {
	r.tb.Helper()
	hub.WaitFor("no pending chunk", func(s client.HubStatus) bool { return s.PendingChunks == 0 })
}

func (r *rig) write(name string, data []byte) {
	path := filepath.Join(r.source, name)
	must(r.tb, os.MkdirAll(filepath.Dir(path), 0o755))
	must(r.tb, os.WriteFile(path, data, 0o644))
}

// read returns a file of the copy, or "" if there is none.
func (r *rig) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.target, name))
	return string(data)
}

func (r *rig) wantFile(name, want string) {
	r.tb.Helper()
	if got := r.read(name); got != want {
		r.tb.Fatalf("%s has %d bytes %.80q, want %d bytes %.80q", name, len(got), got, len(want), want)
	}
}

func (r *rig) awaitFile(name, want string) {
	r.tb.Helper()
	hubproc.Eventually(r.tb, fmt.Sprintf("%q in %s", want, name), func() bool { return r.read(name) == want })
}

func (r *rig) wantIdentical() {
	r.tb.Helper()
	want, got := describeTree(r.tb, r.source), describeTree(r.tb, r.target)
	for name, description := range want {
		if got[name] != description {
			r.tb.Fatalf("%q is %q, want %q", name, got[name], description)
		}
	}
	if len(got) != len(want) {
		r.tb.Fatalf("the copy has %d entries, want %d", len(got), len(want))
	}
}

// describeTree gives the mode, time and contents of all in a folder but its store.
func describeTree(tb testing.TB, top string) map[string]string {
	tree := map[string]string{}
	must(tb, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == top {
			return err
		}
		if entry.Name() == store.Name {
			return fs.SkipDir
		}
		info, err := entry.Info()
		must(tb, err)
		contents, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			contents = hashFile(tb, path)
		}
		tree[path[len(top)+1:]] = fmt.Sprint(info.Mode(), " ", info.ModTime().UnixNano(), " ", contents)
		return nil
	}))
	return tree
}

func hashFile(tb testing.TB, path string) string {
	file, err := os.Open(path)
	must(tb, err)
	defer func() { must(tb, file.Close()) }()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	must(tb, err)
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func (r *rig) seal(p format.Piece) client.Chunk {
	id, payload := r.key.Seal(nil, p.Append(nil))
	return client.Chunk{ID: id, Payload: payload}
}

func (r *rig) context() context.Context {
	ctx, cancel := context.WithTimeout(r.tb.Context(), hubproc.Patience)
	r.tb.Cleanup(cancel)
	return ctx
}

// put stores chunks on one hub, in order.
func (r *rig) put(hub *hubproc.Hub, chunks ...client.Chunk) {
	r.tb.Helper()
	sender, err := client.NewSender(client.SenderOptions{Options: client.Options{Connect: []string{hub.Endpoint}}})
	must(r.tb, err)
	ctx := r.context()
	for _, chunk := range chunks {
		must(r.tb, sender.Send(ctx, chunk.ID, chunk.Payload))
	}
	must(r.tb, sender.Flush(ctx))
	must(r.tb, sender.Close())
}

// capture sends the source folder, and returns its chunks in order for the test to deliver as it likes.
func (r *rig) capture() (chunks []client.Chunk) {
	r.tb.Helper()
	r.sendFolder()
	options := client.ConsumerOptions{Options: client.Options{Connect: hubproc.Endpoints(r.hubs...)}, UntilDrained: true}
	must(r.tb, client.Consume(r.context(), options, func(batch []client.Chunk) error {
		for _, chunk := range batch {
			opened, _ := r.key.Open(nil, chunk.ID, chunk.Payload)
			piece, err := format.ParsePiece(opened.Plaintext, new(format.Unpacked))
			must(r.tb, err)
			if bytes.Contains(chunk.Payload, []byte(piece.Name)) {
				r.tb.Fatal("a hub can read the name")
			}
			again := r.seal(piece) // the hub would take the old id for a repeat
			again.Seq = piece.Number
			chunks = append(chunks, again)
		}
		return nil
	}))
	slices.SortFunc(chunks, func(a, b client.Chunk) int { return int(a.Seq) - int(b.Seq) })
	return chunks
}

func (r *rig) putPieces(hub int, all ...format.Piece) {
	r.tb.Helper()
	var chunks []client.Chunk
	for _, piece := range all {
		chunks = append(chunks, r.seal(piece))
	}
	r.put(r.hubs[hub], chunks...)
}
