// Both ends of the relay on real files.

package main

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

func TestMain(m *testing.M) { hubproc.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKeys(t *testing.T) keys {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	must(t, writeNewKey(path))
	if writeNewKey(path) == nil {
		t.Fatal("a key was overwritten")
	}
	keys, err := readKeys(path)
	must(t, err)
	return keys
}

func sealed(t *testing.T, keys keys, p piece) client.Chunk {
	t.Helper()
	plaintext, err := p.encode()
	must(t, err)
	id, payload := keys.seal(plaintext)
	return client.Chunk{ID: id, Payload: payload}
}

func TestAFolderIsRebuiltFromShuffledRepeatedChunks(t *testing.T) {
	keys, source, target := newKeys(t), t.TempDir(), t.TempDir()
	must(t, os.MkdirAll(filepath.Join(source, "deep/empty folder"), 0o755))
	for name, size := range map[string]int{
		"empty": 0, "one": 1, "deep/exact": pieceDataBytes, "deep/over": 3*pieceDataBytes + 1, "secret\nname \xff": 9,
	} {
		must(t, os.WriteFile(filepath.Join(source, name), randomBytes(size), 0o644))
	}
	must(t, os.WriteFile(filepath.Join(target, "one"), []byte("an older, longer version"), 0o644))

	var chunks []client.Chunk
	must(t, cutFolder(source, func(p piece) error {
		first, again := sealed(t, keys, p), sealed(t, keys, p)
		if first.ID != again.ID || bytes.Equal(first.Payload, again.Payload) || bytes.Contains(first.Payload, []byte("secret")) {
			t.Errorf("%q: want the same id over different, unreadable bytes", p.path)
		}
		chunks = append(chunks, first, again)
		return nil
	}))
	rand.New(rand.NewPCG(hubproc.Seed(t), 0)).Shuffle(len(chunks), func(i, j int) { chunks[i], chunks[j] = chunks[j], chunks[i] })

	r, err := newReceiver(keys, target)
	must(t, err)
	must(t, r.handle(chunks))
	wantIdentical(t, source, target)
}

func TestThisPackageIsRelayedThroughAHub(t *testing.T) {
	keys, target := newKeys(t), t.TempDir()
	options := client.Options{Connect: hubproc.Endpoints(hubproc.Start(t, "a"))}
	ctx, cancel := context.WithTimeout(t.Context(), hubproc.Patience)
	defer cancel()
	must(t, sendFolder(ctx, options, keys, ".", 0))
	must(t, receiveFolder(ctx, client.ConsumerOptions{Options: options, UntilDrained: true}, keys, target))
	wantIdentical(t, ".", target)
}

func wantIdentical(t *testing.T, source, target string) {
	t.Helper()
	if output, err := exec.Command("diff", "-r", source, target).CombinedOutput(); err != nil {
		t.Errorf("the copy differs: %v\n%s", err, output)
	}
}

func TestUnusableChunksAreSetAsideAndNothingLeavesTheFolder(t *testing.T) {
	keys, parent := newKeys(t), t.TempDir()
	r, err := newReceiver(keys, filepath.Join(parent, "copy"))
	must(t, err)
	must(t, os.Symlink(parent, filepath.Join(parent, "copy/link")))

	renamed := sealed(t, keys, piece{path: "renamed"})
	renamed.ID[0]++
	shortID, short := keys.seal([]byte("no header"))
	chunks := []client.Chunk{renamed, {ID: shortID, Payload: short}, {Payload: []byte("x")}, sealed(t, newKeys(t), piece{path: "foreign"})}
	for _, p := range []piece{
		{path: "../escaped"}, {path: filepath.Join(parent, "escaped")}, {path: "link/escaped"}, {path: ""}, {path: "."}, {path: "nul\x00"},
		{path: "link/escaped", header: header{Folder: true}},
		{path: "past the end", data: []byte("x")}, {path: "before the start", header: header{Offset: -1}},
	} {
		chunks = append(chunks, sealed(t, keys, p))
	}
	must(t, r.handle(chunks))

	for pattern, want := range map[string]int{"*": 2, "copy/*": 1, "copy.unusable/*": len(chunks)} {
		found, err := filepath.Glob(filepath.Join(parent, pattern))
		must(t, err)
		if len(found) != want || slices.Contains(found, filepath.Join(parent, "escaped")) {
			t.Errorf("%s: found %q, want %d entries", pattern, found, want)
		}
	}
}
