// A watcher on a real folder, whose rounds go to the test.

package watch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"slimhub/cmd/slimrelay/internal/journal"
	"slimhub/cmd/slimrelay/internal/notify"
	"slimhub/cmd/slimrelay/internal/status"
	"slimhub/internal/vfs/sim"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// A rig steps a watcher by hand, and moves its clock.
type rig struct {
	*watcher
	t    *testing.T
	disk *sim.Disk
	said bytes.Buffer
	// added has the names of all rounds, and rounds has the start of each, and of the one that it names as previous.
	added  []string
	rounds [][2]int64
	// onFinish stands for the hubs.
	onFinish func() error
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, disk: sim.New(1), onFinish: func() error { return nil }}
	r.watcher = &watcher{Options: Options{Folder: t.TempDir(), Quiet: time.Hour, Show: func(status.Report) {}}}
	r.Log = slog.New(slog.NewTextHandler(&r.said, nil))
	r.NewRound = func(_ uint32, startedNs, previousNs int64) Round {
		r.rounds = append(r.rounds, [2]int64{startedNs, previousNs})
		return r
	}
	r.hints = notify.New(r.Log)
	t.Cleanup(r.hints.Close)
	r.restart()
	return r
}

func (r *rig) restart() {
	r.disk.CutPowerKeepingNothing()
	state, err := journal.Open(r.disk, r.Log)
	must(r.t, err)
	r.State, r.started, r.pending = state, time.Now(), map[string]*candidate{}
}

func (r *rig) Add(_ context.Context, name string) (skip, err error) {
	if strings.HasPrefix(name, "unreadable") {
		return os.ErrPermission, nil
	}
	r.added = append(r.added, name)
	return nil, nil
}

func (r *rig) Finish(context.Context) error { return r.onFinish() }

func (r *rig) write(name, text string) {
	must(r.t, os.MkdirAll(filepath.Dir(r.local(name)), 0o755), os.WriteFile(r.local(name), []byte(text), 0o644))
}

func (r *rig) exists(name string) bool {
	_, err := os.Lstat(r.local(name))
	return err == nil
}

func (r *rig) step(pause time.Duration) error {
	r.scan()
	r.started, r.added = r.started.Add(-pause), nil
	_, err := r.sendDue(r.t.Context())
	return errors.Join(err, r.State.Commit())
}

// after scans, lets the time pass, and wants these names to be sent, in any order.
func (r *rig) after(pause time.Duration, want ...string) {
	r.t.Helper()
	must(r.t, r.step(pause))
	if slices.Sort(r.added); !slices.Equal(r.added, want) {
		r.t.Fatalf("sent %q, want %q", r.added, want)
	}
}

func TestWhatIsNewOrChangedGoesOnceItIsQuiet(t *testing.T) {
	r := newRig(t)
	r.Exclude, r.StateFolder = []string{"*.tmp", "sub/cache"}, r.local("state")
	for _, name := range []string{"a", "sub/deep/b", ".hidden", ".git/c", "sub/d.tmp", "sub/cache/e", "state/journal"} {
		r.write(name, "text")
	}
	must(t, os.Symlink("a", r.local("link")), os.Mkdir(r.local("hollow"), 0o755))
	r.after(time.Minute)
	r.write("a", "longer text")
	r.after(time.Hour-time.Minute, "hollow", "link", "sub", "sub/deep", "sub/deep/b")
	r.after(time.Minute, "a")
	r.after(time.Hour)

	r.restart()
	info, err := os.Stat(r.local("sub/deep/b"))
	for changed := info; err == nil && stampOf(changed) == stampOf(info); changed, err = os.Stat(r.local("sub/deep/b")) {
		r.write("sub/deep/b", "TEXT")
		must(t, os.Chtimes(r.local("sub/deep/b"), time.Time{}, info.ModTime()))
	}
	must(t, err, os.Remove(r.local("a")))
	r.after(time.Hour, "sub", "sub/deep", "sub/deep/b")
	if r.State.Get(fileKey+"a") != "" || r.rounds[2][1] != r.rounds[1][0] {
		t.Errorf("a removed file is remembered, or the rounds are not linked: %v", r.rounds)
	}
}

func TestAFolderIsExcludedHoweverItIsSpelt(t *testing.T) {
	for _, pattern := range []string{"tmp/", "./tmp", "/tmp", "FOLDER/tmp", "FOLDER/t*/"} {
		r := newRig(t)
		r.Exclude = []string{strings.Replace(pattern, "FOLDER", r.Folder, 1)}
		r.write("tmp/draft", "text")
		r.write("photo", "text")
		r.after(time.Hour, "photo")
	}
}

func TestAFileWaitsForItsWriter(t *testing.T) {
	r := newRig(t)
	writer, err := os.Create(r.local("video"))
	must(t, err)
	r.after(time.Hour)
	r.after(time.Hour)
	must(t, writer.Close())
	r.after(time.Hour, "video")
	if r.said.Len() > 0 {
		t.Error(&r.said)
	}
}

func TestItSaysOnceThatItCannotSeeTheWritersOfAnotherUsersFile(t *testing.T) {
	r, done := newRig(t), make(chan bool)
	r.Folder = "/etc"
	r.check("passwd")
	go func() {
		runtime.LockOSThread() // and never unlocked, so that this thread ends with the goroutine
		// Root gives up its rights on this thread alone. Anyone else has none to give up.
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, ^uintptr(0), 65534, ^uintptr(0))
		r.whileIdle("passwd", func() {})
		done <- r.whileIdle("passwd", func() {})
	}()
	if !<-done || strings.Count(r.said.String(), "cannot see who has a file open") != 1 {
		t.Errorf("the file is held back, or it said: %s", &r.said)
	}
}

func TestRemoveFollowsTheACKsAndSparesWhatChanged(t *testing.T) {
	r, trusted := newRig(t), false
	r.MayRemove = func(context.Context) (bool, error) { return trusted, nil }
	for _, name := range []string{"still", "changed", "opened", "unreadable"} {
		r.write(name, "text")
	}
	r.onFinish = func() error { return context.Canceled }
	if trusted = true; r.step(time.Hour) == nil || !r.exists("still") {
		t.Fatal("a file with no ACK was removed")
	}

	r.restart()
	var writer *os.File
	r.onFinish = func() (err error) {
		r.write("changed", "other text")
		writer, err = os.OpenFile(r.local("opened"), os.O_WRONLY, 0)
		return err
	}
	r.after(time.Hour, "changed", "opened", "still")
	if r.exists("still") || !r.exists("changed") || !r.exists("opened") || !r.exists("unreadable") || r.rounds[1][1] != 0 {
		t.Fatal("the wrong files were removed, or a round that never ended counts")
	}
	if problems := r.report().Problems; len(problems) != 1 || !strings.Contains(problems[0], `"unreadable" was not sent`) {
		t.Errorf("the status has %q", problems)
	}

	must(t, writer.Close())
	r.onFinish, trusted = func() error { return nil }, false
	r.after(time.Hour, "changed")
	r.restart()
	if trusted = true; !r.exists("changed") {
		t.Fatal("a file was removed while its hub was away")
	}
	r.after(time.Hour)
	if r.exists("changed") || r.exists("opened") || r.State.Get(fileKey+"changed") != "" {
		t.Error("what was ACKed before a restart is still there, or still remembered")
	}
}

func TestManyFilesGoInRoundsAndHintsFindNewOnes(t *testing.T) {
	r := newRig(t)
	for i := range roundFilesMax + 1 {
		r.write(fmt.Sprint(i), "")
	}
	must(t, r.step(time.Hour))
	changes := r.disk.Changes()
	if r.after(time.Hour); len(r.rounds) != 2 || r.disk.Changes() != changes {
		t.Fatalf("%d rounds, and a still folder caused %d writes", len(r.rounds), r.disk.Changes()-changes)
	}
	r.write("new/deep/file", "text")
	for r.pending["new/deep/file"] == nil {
		select {
		case events := <-r.hints.Ready:
			r.takeHints(events)
		case <-time.After(time.Minute):
			t.Fatal("no hint came")
		}
	}
}
