//go:build machine

// This file has the cases of the unit: its restarts, its watchdog, and a ring on a disk of its own.

package machine

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"slimhub/client"
)

const (
	settingsFile = "/etc/slimhub/slimhub.toml"
	stateDir     = "/var/lib/slimhub"
	spareDisk    = "/dev/vda"
)

// startService starts the unit, by the guide's commands if it is the first time, and stops it when the test ends.
func startService(t *testing.T) {
	showJournalOnFailure(t)
	t.Cleanup(func() { run(t, "systemctl", "stop", "slimhub") })
	if exists(stateDir) {
		run(t, "systemctl", "start", "slimhub")
		return
	}
	said := follow(t, "Start the service")
	wantText(t, said, `data_dir = "`+stateDir+`"`)
	if strings.Contains(said, "warning:") || !exists(stateDir+"/ring.slim") {
		t.Errorf("there is a warning, or no ring in the folder that check-config named:\n%s", said)
	}
}

func showJournalOnFailure(t *testing.T) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(run(t, "journalctl", "--boot", "--lines=40", "--output=short-monotonic"))
		}
	})
}

func property(t *testing.T, name string) string {
	return run(t, "systemctl", "show", "--value", "--property="+name, "slimhub")
}

// wantLogged waits for a text in the unit's journal.
func wantLogged(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the journal to say "+text, func() bool {
		return strings.Contains(run(t, "journalctl", "--boot", "--unit=slimhub", "--output=cat"), text)
	})
}

// wantRestartAfter sends the hub a signal, and waits for systemd to start another.
func wantRestartAfter(t *testing.T, signal syscall.Signal) {
	t.Helper()
	before := status(t).InstanceID
	pid, err := strconv.Atoi(property(t, "MainPID"))
	if err != nil || pid == 0 {
		t.Fatalf("the unit has no process: %v", err)
	}
	must(t, syscall.Kill(pid, signal))
	statusWhen(t, "a restart after "+signal.String(), func(s client.HubStatus) bool { return s.InstanceID != before })
}

// failToStart starts the unit with variables that must make it fail, and returns its exit status and its state.
func failToStart(t *testing.T, variables ...string) string {
	t.Helper()
	run(t, "systemctl", append([]string{"set-environment"}, variables...)...)
	defer run(t, "systemctl", append([]string{"unset-environment"}, variables...)...)
	defer run(t, "systemctl", "reset-failed", "slimhub") // quick starts in a row would meet systemd's limit
	if exec.Command("systemctl", "restart", "slimhub").Run() == nil {
		t.Fatal("the hub started with", variables)
	}
	return property(t, "ExecMainStatus") + " " + property(t, "ActiveState")
}

func serviceRestartsUnlessAPersonIsNeeded(t *testing.T) {
	startService(t)
	chunks := numbers(0, 10)
	mustSend(t, chunks...)
	wantRestartAfter(t, syscall.SIGKILL)
	wantRestartAfter(t, syscall.SIGABRT)

	wantText(t, failToStart(t, "SLIMHUB_CAPACITY=plenty"), "2 failed")
	wantText(t, failToStart(t, "SLIMHUB_MIN_FREE=1024GiB", "SLIMHUB_LOW_MARK=1", "SLIMHUB_HIGH_MARK=2",
		"SLIMHUB_CRITICAL_MARK=3", "SLIMHUB_EXIT_MARK=4"), "75 failed")

	// This ring belongs to the hub's account, but the unit does not let it write there.
	run(t, "install", "-d", "-o", "slimhub", "/srv/elsewhere")
	run(t, "sudo", "-u", "slimhub", "slimhub", "init", "--data-dir=/srv/elsewhere", "--capacity=64MiB")
	failToStart(t, "SLIMHUB_DATA_DIR=/srv/elsewhere", "SLIMHUB_CAPACITY=auto")
	wantLogged(t, "ReadWritePaths=")

	// Earlier releases installed settings that name no folder. An upgrade keeps them, and finds the same ring.
	run(t, "sed", "-i", "s/^data_dir/#&/", settingsFile)
	settings := run(t, "cat", settingsFile)
	follow(t, "Or install the archive")
	if run(t, "cat", settingsFile) != settings {
		t.Error("installing again changed the settings")
	}
	run(t, "sh", "-c", "systemctl daemon-reload && systemctl restart slimhub")
	wantHeld(t, chunks...)
}

func frozenHubIsRestarted(t *testing.T) {
	startService(t)
	chunks := numbers(10, 20)
	mustSend(t, chunks...)
	wantRestartAfter(t, syscall.SIGSTOP)
	wantLogged(t, "Watchdog timeout")
	wantHeld(t, chunks...)
}

// The hub is made to wait for the disk both to write and to read, for longer than the watchdog's limit.
func suspendedDiskRestartsNothing(t *testing.T) {
	t.Run("set up", startService)
	mount(t, mapDevice(t, "ring", whole("linear %s 0", loop(t, newImage(t, "ext4")))), stateDir, "ext4", "")
	startService(t)
	limit, err := time.ParseDuration(property(t, "WatchdogUSec"))
	must(t, err)
	mustSend(t, numbers(0, 100)...)
	before := status(t).InstanceID

	dropCaches(t)
	run(t, "dmsetup", "suspend", "--nolockfs", "ring")
	t.Cleanup(func() { run(t, "dmsetup", "resume", "ring") })
	var waiting errgroup.Group
	ctx := patient(t)
	waiting.Go(func() error { return send(ctx, client.SenderOptions{}, 100) })
	waiting.Go(func() error { _, err := read(ctx); return err })
	time.Sleep(limit + limit/4)
	if state := property(t, "ActiveState"); state != "active" {
		t.Fatal("with its disk suspended, the unit is", state)
	}
	statusWhen(t, "the hub to say that it is stalled", func(s client.HubStatus) bool { return s.Stalled })
	run(t, "dmsetup", "resume", "ring")

	must(t, waiting.Wait())
	if status(t).InstanceID != before {
		t.Error("the hub was restarted")
	}
	wantHeld(t, numbers(0, 101)...)
}

// chunksBeforeReset are sent just before a reset.
var chunksBeforeReset = numbers(0, 20)

// moveRing puts the ring on the spare disk, prepared as the guide says under a heading. deviceType is as lsblk names it.
func moveRing(heading, deviceType string) func(*testing.T) {
	return func(t *testing.T) {
		showJournalOnFailure(t)
		must(t, os.Symlink(spareDisk, "/dev/sdX"))
		follow(t, "Start the service")
		follow(t, heading)
		follow(t, "Move the hub to it")
		wantText(t, run(t, "lsblk", "--raw", "--output=TYPE,MOUNTPOINT", spareDisk), deviceType+" /srv/ring")
		syscall.Sync() // the setup must outlast the reset, and the chunks must do so without help
		mustSend(t, chunksBeforeReset...)
	}
}

func ringIsBack(t *testing.T) {
	showJournalOnFailure(t)
	wantHeld(t, chunksBeforeReset...)
}

func diskComesLate(t *testing.T) {
	showJournalOnFailure(t)
	wantLogged(t, "holds no slimhub ring")
	eventually(t, "the boot to finish", func() bool { return exec.Command("systemctl", "is-active", "multi-user.target").Run() == nil })
	if files, err := os.ReadDir("/srv/ring"); exists(spareDisk) || err != nil || len(files) > 0 {
		t.Fatalf("the disk is not missing, or its mount point is not empty: %v, %v", files, err)
	}
	run(t, "modprobe", "virtio_blk")
	wantHeld(t, chunksBeforeReset...)
}
