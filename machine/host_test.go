//go:build machine

// This file is the host's side: it boots the guest and reads its verdict. All that it changes on the
// host is a temporary folder, and the log of the guest's console.

package machine

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	guestDir = flag.String("guest", "", "the folder with the guest's kernel, root.img and machine.test")
	archive  = flag.String("archive", "", "the static archive to test")
	deb      = flag.String("package", "", "the Debian package to test")
	chosen   = flag.String("cases", ".", "a regular expression for the cases to run")
)

// bootLimit only ends a guest that hangs.
const bootLimit = time.Hour

func TestMachine(t *testing.T) {
	if *guestDir == "" || *archive == "" || *deb == "" {
		t.Fatal("run this with make test-machine")
	}
	wanted, matched := regexp.MustCompile(*chosen), false
	var shared []string
	for _, c := range cases {
		if !wanted.MatchString(c.name) {
			continue
		}
		matched = true
		if len(c.steps) == 1 {
			shared = append(shared, stepName(c.name, 0))
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			dir := newMachine(t)
			for i, s := range c.steps {
				boot(t, dir, s.diskMissing, stepName(c.name, i))
			}
		})
	}
	if len(shared) > 0 {
		t.Run("shared", func(t *testing.T) { boot(t, newMachine(t), false, shared...) })
	}
	if !matched {
		t.Fatalf("no case matches %q", *chosen)
	}
}

func stepName(name string, i int) string { return fmt.Sprintf("%s.%d", name, i+1) }

// newMachine returns a folder with a machine's two disks: its root, with the files of the tests added, and a spare.
func newMachine(t *testing.T) (dir string) {
	dir = t.TempDir()
	run(t, "cp", "--sparse=always", "--reflink=auto", filepath.Join(*guestDir, "root.img"), dir)
	run(t, "tar", "-cf", filepath.Join(dir, "tests.tar"), "--mode=a+rX", "-C", "../docs/guides", "install.md",
		"-C", *guestDir, "machine.test", "-C", filepath.Dir(*archive), filepath.Base(*archive), "-C", filepath.Dir(*deb), filepath.Base(*deb))
	add := exec.Command("/sbin/debugfs", "-w", "-R", "write tests.tar tests.tar", "root.img")
	add.Dir = dir
	output(t, add)
	run(t, "truncate", "--size=4G", filepath.Join(dir, "spare.img"))
	return dir
}

// boot runs the named steps in one boot of the machine in dir.
func boot(t *testing.T, dir string, diskMissing bool, steps ...string) {
	ctx, cancel := context.WithTimeout(t.Context(), bootLimit)
	defer cancel()
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, name, args...)
		cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		return cmd
	}

	socket := filepath.Join(dir, "tpm.socket")
	tpm := command("swtpm", "socket", "--tpm2", "--tpmstate", "dir="+dir, "--ctrl", "type=unixio,path="+socket)
	must(t, tpm.Start())
	defer func() { cancel(); _ = tpm.Wait(); _ = os.Remove(socket) }()
	eventually(t, "the TPM's socket", func() bool { return exists(socket) })

	kernelLine := "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet systemd.show_status=yes panic=-1 mitigations=off cryptomgr.notests " +
		"systemd.setenv=BOOT=" + strings.Join(steps, ",")
	if diskMissing {
		kernelLine += " modprobe.blacklist=virtio_blk systemd.default_device_timeout_sec=10"
	}
	console := filepath.Join(*guestDir, "console.log")
	qemu := command("qemu-system-x86_64",
		"-accel", "tcg", "-m", "1536", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", filepath.Join(*guestDir, "kernel"), "-append", kernelLine,
		"-serial", "file:"+console, "-serial", "stdio",
		"-drive", "id=root,file=root.img,if=none,format=raw,cache=unsafe", "-device", "nvme,drive=root,serial=root",
		"-drive", "file=spare.img,if=virtio,format=raw,cache=unsafe",
		"-chardev", "socket,id=tpm,path="+socket, "-tpmdev", "emulator,id=tpm,chardev=tpm", "-device", "tpm-tis,tpmdev=tpm")
	var said strings.Builder
	qemu.Stdout = io.MultiWriter(os.Stdout, &said)
	must(t, qemu.Run())

	if strings.Contains(said.String(), "--- FAIL") {
		t.Fatal("a case failed in the guest")
	}
	for _, name := range steps {
		if !strings.Contains(said.String(), "--- PASS: TestGuest/"+name) {
			text, _ := os.ReadFile(console)
			t.Fatalf("the guest ended before %s did. Its console said:\n%s", name, text)
		}
	}
}
