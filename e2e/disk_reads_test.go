// The built hub on a disk whose reads fail, by strace's fault injection.

package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

// diskFailing runs cmd with every read of the files failing, mapped or not. With -D the program stays
// the test's own child, and strace ends with it.
func diskFailing(t *testing.T, cmd *exec.Cmd, files ...string) *exec.Cmd {
	args := []string{"-D", "-f", "-qq", "-o", filepath.Join(t.TempDir(), "trace"), "-e", "trace=pread64,mmap", "-e", "inject=pread64,mmap:error=EIO"}
	for _, file := range files {
		args = append(args, "-P", file)
	}
	traced := exec.Command("strace", slices.Concat(args, cmd.Args)...)
	traced.Env = cmd.Env
	return traced
}

// diskHub holds 200 chunks in four segments.
func diskHub(t *testing.T) (h *hubproc.Hub, outbox string) {
	h = hubproc.Start(t, "hub-a", operatorTinyRing...)
	outbox, files := cliOutbox(t, 200, 4<<10)
	cliSend(t, h, files...).want(0)
	return h, outbox
}

func TestDiskAStartThatCannotReadChangesNothingAndNamesTheCause(t *testing.T) {
	t.Parallel()
	h, outbox := diskHub(t)
	h.Kill()
	before := cliFiles(t, h.Dir)
	segments, _ := filepath.Glob(h.Dir + "/segment-*") // the pattern is sound
	cliRunCommand(t, diskFailing(t, h.Command(), segments...)).want(1, "segment-00000.slim: input/output error", "slimhub give-up "+h.Dir)
	cliWantFiles(t, h.Dir, before)
	h.Start()
	cliWantFiles(t, cliDrain(t, h), cliFiles(t, outbox))
}

func TestDiskGiveUpCountsFirstAndOverwritesOnlyWhenTold(t *testing.T) {
	t.Parallel()
	h, _ := diskHub(t)
	h.Stop()
	failing := func(args ...string) cliResult {
		return cliRunCommand(t, diskFailing(t, exec.Command(hubproc.Program(t), append(args, h.Dir)...), h.Dir+"/segment-00001.slim"))
	}
	before := cliFiles(t, h.Dir)
	failing("verify").want(1, "input/output error", "slimhub give-up")
	foretold := failing("give-up").want(1).stdout
	if !strings.HasPrefix(foretold, "UNREADABLE segment-00001.slim, offset 0: 262144 bytes") || !strings.HasSuffix(foretold, "--yes would lose: 61.\n") {
		t.Errorf("give-up printed:\n%s", foretold)
	}
	if r := cliRun(t, "give-up", "--yes", h.Dir).want(0); !strings.Contains(r.stdout, "every block can be read") {
		t.Errorf("on a sound disk, give-up printed %q", r.stdout)
	}
	cliWantFiles(t, h.Dir, before)

	// Unlike a bad block, an injected fault is not cured by a write. The hub records the loss instead.
	if r := failing("give-up", "--yes").want(1, "reads still fail"); strings.Count(r.stdout, "DAMAGE") != strings.Count(foretold, "DAMAGE") {
		t.Errorf("give-up --yes printed:\n%s", r.stdout)
	}
	h.Start()
	if s := h.Status(); s.CorruptTotal != 61 || s.PendingChunks != 200-61 {
		t.Errorf("%d chunks are lost and %d pending", s.CorruptTotal, s.PendingChunks)
	}
}
