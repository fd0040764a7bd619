// The built hub on a folder that is missing, mounted over, deleted, copied, or in memory.

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

func diskWantExitForAMovedRing(t *testing.T, h *hubproc.Hub) {
	t.Helper()
	if status := h.Wait(); status != 1 || !strings.Contains(h.Log(), "deleted, moved, replaced or mounted over") {
		t.Errorf("exit status %d, and this log:\n%s", status, h.Log())
	}
}

func TestDiskMountedOverARunningHubIsNeverWritten(t *testing.T) {
	late, outbox := diskHub(t)
	late.Stop()
	before := cliFiles(t, late.Dir)
	_, files := cliOutbox(t, 20, 60<<10)

	early := hubproc.New(t, "hub-a", operatorTinyRing...)
	early.StartCommand(operatorAs(early.Command(), 0, syscall.CLONE_NEWNS))
	cliRunCommand(t, exec.Command("nsenter", "--target", strconv.Itoa(early.PID()), "--user", "--mount", "--preserve-credentials",
		"mount", "--bind", late.Dir, early.Dir)).want(0)
	if r := cliSend(t, early, append(files, "--timeout=1s")...).want(1); r.stdout != "" {
		t.Errorf("these were ACKed:\n%s", r.stdout)
	}
	diskWantExitForAMovedRing(t, early)
	cliWantFiles(t, late.Dir, before)
	late.Start()
	cliWantFiles(t, cliDrain(t, late), cliFiles(t, outbox))
}

func TestDiskDeletedUnderARunningHubGivesNoACK(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a", operatorTinyRing...)
	p := newProbe(t, h.Endpoint)
	acks := p.listen("slim/sync/ack/*")
	p.store("hub-a", 0, "before")
	if err := os.RemoveAll(h.Dir); err != nil {
		t.Fatal(err)
	}
	for n := 1; n <= 20; n++ {
		_ = p.Put([]byte("slim/hub-a/in/"+probeID(n)), []byte("after"), nil, zen.QoS{}) // the hub may be gone already
	}
	diskWantExitForAMovedRing(t, h)
	if got := acks.all(); len(got) > 0 {
		t.Errorf("%d ACKs", len(got))
	}
}

func TestDiskMissingAtBootIsWaitedForUnderRequireRing(t *testing.T) {
	t.Parallel()
	h := hubproc.New(t, "hub-a", append([]string{"--require-ring"}, operatorTinyRing...)...)
	cliRunCommand(t, h.Command()).want(1, "holds no slimhub ring", "slimhub init")
	if _, err := os.Stat(h.Dir); err == nil {
		t.Error("the folder was created")
	}
	create := append([]string{"init", "--data-dir", h.Dir}, h.Flags...)
	created := cliRun(t, create...).want(0).stdout
	cliRun(t, create...).want(1, "already holds ring")
	h.Start()
	if s := h.Status(); !strings.Contains(created, s.RingID+" of 8MiB") {
		t.Errorf("init printed %q, and the hub has ring %s", created, s.RingID)
	}

	unit, err := os.ReadFile("../packaging/slimhub.service")
	if err != nil || !regexp.MustCompile(`(?m)^Restart=(on-failure|always)$`).Match(unit) || regexp.MustCompile(`(?m)^RestartPreventExitStatus=.*\b1\b`).Match(unit) {
		t.Errorf("the unit does not restart after exit status 1: %v", err)
	}
}

func TestDiskACopyGetsAnIDOfItsOwnAndKeepsItsChunks(t *testing.T) {
	t.Parallel()
	original, outbox := diskHub(t)
	oldID := original.Status().RingID
	cliRun(t, "new-id", original.Dir).want(1, "another slimhub process is using it")
	original.Stop()
	clone := hubproc.New(t, "hub-b", operatorTinyRing...)
	cliRun(t, "new-id", clone.Dir).want(1, "no such file")
	if err := os.CopyFS(clone.Dir, os.DirFS(original.Dir)); err != nil {
		t.Fatal(err)
	}
	said := cliRun(t, "new-id", clone.Dir).want(0).stdout
	described := cliRun(t, "inspect", clone.Dir).want(0).stdout
	clone.Start()
	if id := clone.Status().RingID; id == oldID || !strings.Contains(said, id) || !strings.Contains(described, id+", format 2") {
		t.Errorf("ring %s is now %s, after %q and:\n%s", oldID, id, said, described)
	}
	cliWantFiles(t, cliDrain(t, clone), cliFiles(t, outbox))
}

func TestDiskInMemoryIsWarnedOf(t *testing.T) {
	t.Parallel()
	h, _ := diskfullHub(t)
	h.Start()
	h.Stop()
	if !strings.Contains(h.Log(), "its ACKs survive no reboot") {
		t.Errorf("the log:\n%s", h.Log())
	}
}

func TestDiskMountedReadOnlyIsNamedWithTheCause(t *testing.T) {
	t.Parallel()
	h, _ := diskHub(t)
	h.Stop()
	serve := h.Command()
	const script = `mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"`
	readOnly := exec.Command("sh", append([]string{"-c", script, h.Dir}, serve.Args...)...)
	readOnly.Env = serve.Env
	r := cliRunCommand(t, operatorAs(readOnly, 0, syscall.CLONE_NEWNS)).want(1, "cannot write to "+h.Dir, "read-only file system", "ReadWritePaths=")
	if strings.Contains(r.stderr, "a read failed") {
		t.Error(r.stderr)
	}
}
