// Files and folders: what arrives, and what is said of the rest.

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/testing/hubproc"
)

func TestAFolderIsRebuiltFromShuffledRepeatedChunks(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	for name, size := range map[string]int{"empty": 0, "one": 1, "deep/er/big": 300_000, "odd\nname \xff": 9, "locked/in": 70_000, "-": 3} {
		r.write(name, randomBytes(size))
	}
	must(t, os.Mkdir(filepath.Join(r.source, "deep/hollow"), 0o750))
	must(t, os.Symlink("../one", filepath.Join(r.source, "deep/link")))
	must(t, os.Symlink("nowhere", filepath.Join(r.source, "dangling")))
	must(t, os.Chtimes(filepath.Join(r.source, "one"), time.Time{}, time.Unix(-86400, 123456789)))
	for name, mode := range map[string]os.FileMode{"one": 0o751, "locked/in": 0o400, "locked": 0o555} {
		must(t, os.Chmod(filepath.Join(r.source, name), mode))
	}
	t.Cleanup(func() { // so that a user other than root can remove them
		must(t, os.Chmod(filepath.Join(r.source, "locked"), 0o755))
		must(t, os.Chmod(filepath.Join(r.target, "locked"), 0o755))
	})
	must(t, os.MkdirAll(r.target, 0o755))
	must(t, os.WriteFile(filepath.Join(r.target, "one"), []byte("an older, longer version"), 0o644))

	chunks, random := r.capture(), rand.New(rand.NewPCG(hubproc.Seed(t), 0))
	for _, hub := range r.hubs {
		random.Shuffle(len(chunks), func(i, j int) { chunks[i], chunks[j] = chunks[j], chunks[i] })
		r.put(hub, chunks...)
	}
	r.drain(0)
	r.wantIdentical()
	r.wantPending(0)

	r.sendFolder() // into folders that are now read-only
	r.drain(0)
	r.wantIdentical()
}

func TestOneFileIsSentUnderItsName(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.write("only", randomBytes(100_000))
	receiver := r.start("recv", "--until-end", r.target)
	r.run(r.command("send", filepath.Join(r.source, "only")), 0)
	r.wantExit(receiver, 0)
	r.wantIdentical()
}

func TestATransferLargerThanAnEvictingRing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "--capacity=8MiB", "--max-chunk=64KiB")
	for i := range 12 {
		r.write(fmt.Sprint("file-", i), randomBytes(1<<20))
	}
	r.sendFolder()
	if r.hubs[0].Status().EvictedTotal == 0 {
		t.Fatal("nothing was evicted")
	}
	output := r.drain(1, "never came", "send it again")
	got := describeTree(t, r.target)
	for name, want := range describeTree(t, r.source) {
		named := strings.Contains(output, fmt.Sprintf("%q", name))
		if description, exists := got[name]; exists && description != want || exists == named {
			t.Errorf("%s: named as missing: %v; it is %q, want %q or nothing", name, named, description, want)
		}
	}
	r.drain(1, "never came") // it has not forgotten

	hub := r.hubs[0]
	hub.Stop()
	hub.Flags = append(hub.Flags, "--on-full=reject")
	hub.Start()
	receiver := r.start("recv", "--until-end", r.target)
	r.sendFolder()
	r.wantExit(receiver, 0)
	r.wantIdentical()
	if parts, _ := os.ReadDir(filepath.Join(r.target, store.Name, "parts")); len(parts) > 0 {
		t.Errorf("%d parts are left", len(parts))
	}
}

func TestAFileThatChangesWhileItIsReadIsNotDelivered(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.write("growing", randomBytes(300_000))
	sender := r.start("send", "--rate=128KiB", r.source)
	hubproc.Eventually(t, "the sender to end", func() bool {
		must(t, os.Chtimes(filepath.Join(r.source, "growing"), time.Time{}, time.Now()))
		return sender.Exited()
	})
	r.wantExit(sender, 1, "it changed while it was read")
	r.drain(1, `"growing" never came`)
	r.wantFile("growing", "")
}

func TestAFolderOfTheCopyMayBeAnotherFileSystem(t *testing.T) {
	t.Parallel()
	r, top := newRig(t, 1), t.TempDir()
	for _, name := range []string{"here", "other/file", "other/deeper/file"} {
		r.write(name, randomBytes(100_000))
	}
	must(t, os.Symlink("../here", filepath.Join(r.source, "other/link")))
	r.sendFolder()
	const script = `top=$1 copy=$2; shift 2
mkdir "$top/other" && mount -t tmpfs tmpfs "$top/other" && "$@" && cp -a "$top" "$copy"`
	r.run(withOwnMounts(script, append([]string{top, r.target}, r.command("recv", "--until-drained", top).Args...)...), 0)
	r.wantIdentical()
}
