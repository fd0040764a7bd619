// Watching a real folder, and files that have holes or odd times.

package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"slimhub/internal/testing/hubproc"
)

func (r *rig) awaitRemoved(name string) {
	r.tb.Helper()
	hubproc.Eventually(r.tb, name+" to be removed", func() bool {
		_, err := os.Lstat(filepath.Join(r.source, name))
		return errors.Is(err, fs.ErrNotExist)
	})
}

func TestAWatchedFolderWaitsForItsWritersAndSendsNothingTwice(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, keepEverything...)
	writer, err := os.Create(filepath.Join(r.source, "video"))
	must(t, err)
	_, err = writer.WriteString("first half, ")
	must(t, err)
	r.write("day/1/photo", []byte("photo"))
	watcher, receiver := r.start("send", "--watch", "--quiet=0", r.source), r.start("recv", r.target)
	r.awaitFile("day/1/photo", "photo")
	r.awaitStatus(`"done_bytes":5,"waiting_bytes":12`, "--json", r.source)
	r.wantFile("video", "")
	_, err = writer.WriteString("second half")
	must(t, errors.Join(err, writer.Close()))
	r.awaitFile("video", "first half, second half")
	r.awaitStatus(`"waiting_bytes":0`, "--json", r.source)
	watcher.Kill()

	stored := r.hubs[0].Status().StoredTotal
	must(t, os.Remove(filepath.Join(r.target, "video")))
	r.write("day/1/photo", []byte("retouched"))
	watcher = r.start("send", "--watch", "--quiet=0", r.source)
	r.awaitFile("day/1/photo", "retouched")
	r.awaitStatus(`"done_bytes":9,`, "--json", r.source)
	watcher.Stop()
	r.awaitConfirmed(r.hubs[0])
	receiver.Stop()
	if more := r.hubs[0].Status().StoredTotal - stored; more != 2 {
		t.Errorf("one changed file took %d chunks", more)
	}
	must(t, os.Remove(filepath.Join(r.source, "video")))
	r.wantIdentical()
}

func TestRemoveNeedsAHubThatKeepsEverythingAndPassesMoreThanItsRing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "--capacity=8MiB", "--max-chunk=64KiB", "--on-full=reject")
	video := randomBytes(12 << 20)
	r.write("video", video)
	watch := []string{"send", "--watch", "--remove", "--quiet=0", r.source}
	r.run(r.command(watch...), 1, "--remove is refused", "lets chunks expire")
	r.wantPending(0)

	hub := r.hubs[0]
	hub.Stop()
	watcher := r.start(watch...)
	r.awaitLog(watcher, "waiting for a hub")
	hub.Flags = append(hub.Flags, "--ttl=0")
	hub.Start()
	hubproc.Eventually(t, "a full ring", func() bool { return hub.Status().PendingBytes > 4<<20 })
	if _, err := os.Stat(filepath.Join(r.source, "video")); err != nil {
		t.Fatal("the file was removed before hubs had all of it")
	}
	r.start("recv", r.target)
	r.awaitRemoved("video")
	r.awaitFile("video", string(video))

	// The hub is started again with other settings, so what it ACKs now may not be removed.
	hub.Stop()
	hub.Flags = append(hub.Flags, "--on-full=evict")
	hub.Start()
	r.write("photo", []byte("photo"))
	r.wantExit(watcher, 1, "may evict chunks")
	must(t, os.Chmod(filepath.Join(r.source, "photo"), 0o644))
	r.start(append(watch, "--accept-loss")...)
	r.awaitRemoved("photo")
	r.awaitFile("photo", "photo")
}

func TestHolesStayHoles(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	for name, offsets := range map[string][]int64{"middle": {40 << 20, 41 << 20}, "ends": {0, 100<<20 - 4096}, "hollow": {}} {
		file, err := os.Create(filepath.Join(r.source, name))
		must(t, err)
		for _, offset := range offsets {
			_, err = file.WriteAt(randomBytes(4096), offset)
			must(t, err)
		}
		must(t, errors.Join(file.Truncate(100<<20), file.Close()))
	}
	r.sendFolder()
	if bytes := r.hubs[0].Status().PendingBytes; bytes > 20<<10 {
		t.Errorf("16 KiB of data took %d bytes", bytes)
	}
	r.drain(0)
	r.wantIdentical()
	for _, name := range []string{"middle", "ends", "hollow"} {
		var stat syscall.Stat_t
		if must(t, syscall.Stat(filepath.Join(r.target, name), &stat)); stat.Blocks*512 > 1<<20 {
			t.Errorf("%s takes %d bytes", name, stat.Blocks*512)
		}
	}
}

func TestATimeThatCannotBeCarriedIsTold(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	// tmpfs holds any time, where the test's own file system may not.
	source, err := os.MkdirTemp("/dev/shm", "slimrelay-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(source)) })
	r.source = source
	r.write("late", []byte("text"))
	const year2400 = 13_569_465_600
	must(t, unix.UtimesNano(filepath.Join(source, "late"), []unix.Timespec{{Sec: year2400}, {Sec: year2400}}))
	r.run(r.command("send", source), 1, "sent with another time", "year=2400")
	r.start("recv", r.target)
	r.awaitFile("late", "text")
}
