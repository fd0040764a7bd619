// Wrong keys, forged chunks, paths that lead out, a full disk, and wrong command lines.

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

func TestAWrongKeyConfirmsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.write("file", randomBytes(200_000))
	r.sendFolder()
	pending, right := int(r.hubs[0].Status().PendingChunks), r.keyFile

	r.useNewKey()
	r.drain(1, fmt.Sprintf("wrong key? None of the %d chunks", pending))
	running := r.start("recv", "-")
	r.awaitLog(running, "the key is wrong")
	running.Signal(syscall.SIGTERM)
	r.wantExit(running, 1, "nothing was confirmed")
	r.wantPending(pending)

	r.useKey(right)
	r.drain(0)
	r.wantIdentical()
}

func TestForgedAndForeignChunksBlockNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "--window=16", "--redeliver-after=1h")
	flipped, renamed := r.seal(lines("s", 1, "x")[0]), r.seal(lines("s", 1, "x")[0])
	flipped.Payload[30]++
	renamed.ID[0]++
	bad := []client.Chunk{flipped, renamed}
	for size := range 98 { // more than a window of them, and some too short to be sealed
		bad = append(bad, client.Chunk{ID: client.ID(randomBytes(16)), Payload: randomBytes(1 + size)})
	}
	var garbled client.Chunk
	garbled.ID, garbled.Payload = r.key.Seal(nil, []byte("no header"))
	r.put(r.hubs[0], append(bad, garbled, r.seal(lines("../up", 1, "x")[0]))...)
	r.write("file", randomBytes(200_000))
	r.sendFolder()

	r.drain(1, "100 chunks are forged or someone else's", "2 chunks opened and could not be used", wire.FormatID(flipped.ID))
	r.wantIdentical()
	r.wantPending(102)
}

// withOwnMounts runs a script that may mount what it likes, since no other process sees it.
func withOwnMounts(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

func TestAFullDiskConfirmsNothingThatWasNotKept(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "--window=4")
	for i := range 6 {
		r.write(fmt.Sprint("file-", i), randomBytes(300_000))
	}
	r.sendFolder()
	text := string(randomBytes(2 << 20))
	r.sendStream(text)

	// The disk fills first with files and then with the stream, and is made larger each time. The stream's file is moved away too.
	const script = `disk=$1 copy=$2; shift 2
mount -t tmpfs -o size=1m tmpfs "$disk" || exit 7
"$@"; [ $? = 1 ] || exit 8
mount -o remount,size=3m "$disk"
"$@"; [ $? = 1 ] || exit 9
mount -o remount,size=16m "$disk"
mv "$disk/stream" "$disk/moved" || exit 10
"$@" && cp -a "$disk" "$copy"`
	disk := t.TempDir()
	cmd := r.command("recv", "--until-drained", disk)
	inside := withOwnMounts(script, append([]string{disk, r.target}, cmd.Args...)...)
	if output := r.run(inside, 0); strings.Count(output, "no space left on device") != 2 {
		t.Fatal("the disk did not fill twice")
	}
	r.wantFile("stream", text[len(r.read("moved")):])
	r.wantFile("moved", text[:len(r.read("moved"))])
	must(t, errors.Join(os.Remove(filepath.Join(r.target, "stream")), os.Remove(filepath.Join(r.target, "moved"))))
	r.wantIdentical()
}

func TestAFolderTakesOneReceiver(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	first := r.start("recv", "-v", r.target)
	r.awaitLog(first, "hub found")
	r.drain(1, "another slimrelay recv is using")
	first.Stop()
}

func TestAHubThatTakesOnlySmallerChunksIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "--max-chunk=32KiB")
	r.write("file", randomBytes(100_000))
	r.run(r.command("send", r.source), 1, "--max-chunk of 64KiB")
}

func TestWhatIsWrongIsToldByItsExitStatus(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.hubs = append(r.hubs, hubproc.New(t, "never-started"))
	r.run(r.command("send"), 2, "takes one path")
	r.run(r.command("keygen", r.keyFile), 1, "file exists")
	r.run(r.command("send", filepath.Join(r.source, "absent")), 1, "no such file")
	r.keyFile = "rig_test.go"
	r.run(r.command("send", "-"), 1, "is not a key")
}
