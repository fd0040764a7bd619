// A hub on a real file system that fills up: a small tmpfs, in a mount namespace of the test's own.

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

// diskfullMount returns the path of a new 32 MiB file system. A sleeping process
// holds its namespace, and others reach into that through /proc.
func diskfullMount(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	mount := exec.Command("sh", "-c", `mount -t tmpfs -o size=32m tmpfs "$0" && echo ready && exec sleep 600`, dir)
	holder := hubproc.Spawn(t, operatorAs(mount, 0, syscall.CLONE_NEWNS))
	hubproc.Eventually(t, "the mount", func() bool { return holder.Exited() || strings.Contains(holder.Log(), "ready\n") })
	if holder.Exited() {
		t.Fatal("cannot mount a tmpfs; this test needs unprivileged user namespaces")
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.PID(), dir)
}

// diskfullFillTo sizes a stranger's file so that the file system is about pct percent used.
func diskfullFillTo(t *testing.T, disk string, pct int64) {
	t.Helper()
	file, err := os.OpenFile(disk+"/stranger", os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	var fs syscall.Statfs_t
	info, err := file.Stat()
	if err = errors.Join(err, syscall.Statfs(disk, &fs)); err != nil {
		t.Fatal(err)
	}
	size := info.Size() + (int64(fs.Blocks)*pct/100-int64(fs.Blocks-fs.Bfree))*fs.Bsize
	if err := errors.Join(file.Truncate(size), syscall.Fallocate(int(file.Fd()), 0, 0, size)); err != nil {
		t.Fatal(err)
	}
}

// diskfullHub has a sixteenth of --min-free at 2 MiB, which is between 92% and 96% of the disk.
func diskfullHub(t *testing.T) (h *hubproc.Hub, disk string) {
	t.Helper()
	disk = diskfullMount(t)
	h = hubproc.New(t, "hub-a", append([]string{"--min-free=32MiB"}, operatorTinyRing...)...)
	h.Dir = disk + "/ring"
	return h, disk
}

func TestDiskFullGivesCriticalThenExit75AndLosesNothing(t *testing.T) {
	h, disk := diskfullHub(t)
	h.Start()
	levelIs := func(level wire.Level) {
		t.Helper()
		h.WaitFor(string(level), func(s wire.Status) bool { return s.Level == level })
	}
	outbox, files := cliOutbox(t, 60, 20<<10)
	cliSend(t, h, files[:40]...).want(0)

	diskfullFillTo(t, disk, 92)
	levelIs(wire.Critical)
	cliSend(t, h, "--timeout=500ms", files[40]).want(1, "no ACK")
	if copied := cliFiles(t, cliDrain(t, h, "--no-confirm")); len(copied) != 40 {
		t.Errorf("at Critical, a pull gave %d chunks of 40", len(copied))
	}

	diskfullFillTo(t, disk, 85)
	levelIs(wire.Normal)
	cliSend(t, h, files[40:]...).want(0)

	diskfullFillTo(t, disk, 96)
	if status := h.Wait(); status != 75 || !strings.Contains(h.Log(), "--min-free 0") {
		t.Fatalf("exit status %d, or no word of how to drain anyway", status)
	}
	cliRunCommand(t, h.Command()).want(75, "--min-free 0")

	diskfullFillTo(t, disk, 50)
	h.Start()
	cliWantFiles(t, cliDrain(t, h), cliFiles(t, outbox))
}

func TestDiskFullToTheLastBlockCanStillBeDrained(t *testing.T) {
	t.Parallel()
	h, disk := diskfullHub(t)
	h.Start()
	outbox, files := cliOutbox(t, 60, 20<<10)
	cliSend(t, h, files...).want(0)
	diskfullFillTo(t, disk, 100)
	if status := h.Wait(); status != 75 {
		t.Fatalf("exit status %d", status)
	}
	h.Flags = append(h.Flags, "--min-free=0", "--drain")
	h.Start()
	cliWantFiles(t, cliDrain(t, h), cliFiles(t, outbox))
	h.Stop()
}

func TestDiskTooSmallForTheRingIsNamedAndLeftUsable(t *testing.T) {
	t.Parallel()
	h, _ := diskfullHub(t)
	fits := h.Flags
	tooLarge := append(slices.Clone(fits), "--capacity=64MiB")
	h.Flags = tooLarge
	cliRunCommand(t, h.Command()).want(75, "--capacity")

	h.Flags = fits
	h.Start()
	outbox, files := cliOutbox(t, 5, 100)
	cliSend(t, h, files...).want(0)
	h.Stop()

	h.Flags = tooLarge // growth that does not fit must leave the ring as it was
	cliRunCommand(t, h.Command()).want(75, "--capacity")
	h.Flags = fits
	h.Start()
	cliWantFiles(t, cliDrain(t, h), cliFiles(t, outbox))
}
