// Two senders that share a key, and use one name.

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"slimhub/cmd/slimrelay/internal/store"
)

func TestOneSendersFileOrStreamOverAnothersIsTold(t *testing.T) {
	t.Parallel()
	r, north, south := newRig(t, 1), t.TempDir(), t.TempDir()
	send := func(state string, files map[string]string) {
		must(t, os.RemoveAll(r.source))
		for name, text := range files {
			r.write(name, []byte(text))
			must(t, os.Chmod(filepath.Join(r.source, name), 0o444))
		}
		r.run(r.command("send", "--state", state, r.source), 0) // both have one host name and one path, as clones do
	}
	send(north, map[string]string{"north": "1", "alike": "1", "clash": "1"})
	send(south, map[string]string{"south": "1", "alike": "1"})
	r.sendStream("north\n", "--state", north)
	log := r.drain(0)
	send(south, map[string]string{"south": "2"})
	send(north, map[string]string{"north": "2"})
	r.sendStream("north again\n", "--state", north)
	if log += r.drain(0); strings.Contains(log, "another") {
		t.Fatalf("nobody has touched what is another's: %s", log)
	}

	send(south, map[string]string{"clash": "2"})
	send(north, map[string]string{"south": "3"})
	r.sendStream("south\n", "--state", south)
	receiver := r.start("recv", r.target)
	r.awaitStatus("3 times one sender's", r.target)
	r.awaitFile("stream", "north\nnorth again\nsouth\n")
	r.awaitConfirmed(r.hubs[0])
	receiver.Signal(syscall.SIGTERM)
	r.wantExit(receiver, 0, `\"clash\" replaces a different file of another sender`, `\"south\" replaces`, "joins that of another sender", "3 times")
	r.wantFile("clash", "2")
	r.wantFile("south", "3")
}

func TestAFileAndAStreamOfOneNameLoseNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.write("stream", []byte("file\n"))
	r.sendFolder()
	r.drain(0)
	r.sendStream("line\n")
	r.drain(0, "is appended to a file that was there before it")
	r.sendFolder()
	r.drain(0, "which is kept as")
	r.wantFile("stream", "file\n")
	r.wantAside("file\nline\n")
}

func (r *rig) wantAside(text string) {
	r.tb.Helper()
	aside, err := os.ReadDir(filepath.Join(r.target, store.Name, "aside"))
	if err != nil || len(aside) != 1 {
		r.tb.Fatalf("aside has %v: %v", aside, err)
	}
	r.wantFile(filepath.Join(store.Name, "aside", aside[0].Name()), text)
}

func TestAWatchersFileSetsAnothersAside(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, keepEverything...)
	for _, camera := range []string{"north", "south"} {
		r.write(camera+"/0001.jpg", []byte(camera))
		watcher := r.start("send", "--watch", "--remove", "--quiet=0", filepath.Join(r.source, camera))
		r.awaitRemoved(camera + "/0001.jpg")
		watcher.Kill()
	}
	r.drain(1, `"0001.jpg" replaces a different file of another sender, which is kept as`)
	r.wantFile("0001.jpg", "south")
	r.wantAside("north")
}
