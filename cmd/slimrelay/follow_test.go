// Following real logs, with the real logrotate, while every process is killed.

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
)

// keepEverything are the flags of a hub on which the relay's promise holds.
var keepEverything = []string{"--on-full=reject", "--ttl=0"}

func appendTo(tb testing.TB, path, text string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(tb, err)
	_, err = file.WriteString(text)
	must(tb, err)
	must(tb, file.Close())
}

func (r *rig) logrotate(log, directives string) {
	r.tb.Helper()
	config := filepath.Join(r.home, "logrotate.conf")
	must(r.tb, os.WriteFile(config, fmt.Appendf(nil, "%q {\n%s\n}\n", log, strings.ReplaceAll(directives, ",", "\n")), 0o600))
	must(r.tb, os.Chmod(filepath.Dir(log), 0o755)) // it refuses a folder that others may write to
	program, err := exec.LookPath("logrotate")
	if err != nil {
		program = "/usr/sbin/logrotate"
	}
	r.run(exec.Command(program, "--force", "--state", filepath.Join(r.home, "logrotate.state"), config), 0)
}

// status runs the verb, which takes no key.
func (r *rig) status(args ...string) (printed string, exitStatus int) {
	cmd := r.command()
	cmd.Args = append([]string{cmd.Path, "status"}, args...)
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}

func (r *rig) awaitStatus(text string, args ...string) {
	r.tb.Helper()
	hubproc.Eventually(r.tb, fmt.Sprintf("%q in the status", text), func() bool {
		printed, _ := r.status(args...)
		return strings.Contains(printed, text)
	})
}

func TestEachLineArrivesOnceThroughRotationAndKills(t *testing.T) {
	t.Parallel()
	for _, directives := range []string{"create,compress,delaycompress", "copytruncate,compress", "nocreate,dateext,dateformat -%Y%m%d-%s"} {
		t.Run(directives, func(t *testing.T) {
			t.Parallel()
			r, random := newRig(t, 2, keepEverything...), rand.New(rand.NewPCG(hubproc.Seed(t), 0))
			log, written := filepath.Join(r.source, "app.log"), &strings.Builder{}
			write := func() {
				from := written.Len()
				for range 1 + random.IntN(3000) {
					fmt.Fprintf(written, "line at byte %d %x\n", written.Len(), random.Uint64())
				}
				appendTo(t, log, written.String()[from:])
			}
			lastRotation := time.Now()
			rotate := func() {
				if write(); strings.Contains(directives, "dateext") { // a second name within one second is refused
					time.Sleep(time.Until(lastRotation.Add(1100 * time.Millisecond)))
				}
				r.logrotate(log, "rotate 99,"+directives)
				lastRotation = time.Now()
			}
			startFollower := func() *hubproc.Process { return r.start("follow", "--linger=20ms", log+"*") }
			write()
			follower, receiver := startFollower(), r.start("recv", r.target)
			r.awaitFile("app.log", written.String())
			for _, step := range random.Perm(10) {
				write()
				time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
				switch step % 5 {
				case 0:
					follower.Kill()
					follower = startFollower()
				case 1:
					receiver.Kill()
					receiver = r.start("recv", r.target)
				case 2:
					r.hubs[step/5].Kill()
					write()
					r.hubs[step/5].Start()
				case 3:
					rotate()
				case 4:
					follower.Kill()
					rotate()
					rotate()
					follower = startFollower()
				}
			}
			write()
			hubproc.Eventually(t, "the whole log", func() bool { return len(r.read("app.log")) >= written.Len() })
			r.awaitStatus(`"waiting_bytes":0`, "--json")
			follower.Stop()
			receiver.Kill()
			r.drain(0)
			r.wantFile("app.log", written.String())
			if names, err := os.ReadDir(r.target); err != nil || len(names) != 2 || strings.Contains(strings.ReplaceAll(follower.Log(), "hub lost", ""), "lost") {
				t.Errorf("the folder has %v, or the follower fears a loss: %v", names, err)
			}
		})
	}
}

func TestWhatRotationDestroyedIsToldAtBothEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	log := filepath.Join(r.source, "app.log")
	appendTo(t, log, "one\n")
	follower, receiver := r.start("follow", "--linger=0", log), r.start("recv", r.target)
	r.awaitLog(follower, "may evict chunks")
	r.awaitFile("app.log", "one\n")
	r.run(r.command("follow", log), 1, "another slimrelay is using it")
	r.awaitStatus("follow is running")
	r.awaitStatus(`{"name":"app.log","done_bytes":4,"waiting_bytes":0}`, "--json", r.target)
	follower.Stop()
	if printed, status := r.status(); status != 0 || !strings.Contains(printed, "follow is not running") {
		t.Errorf("status %d: %s", status, printed)
	}

	for _, line := range []string{"destroyed\n", "two\n"} {
		appendTo(t, log, line)
		r.logrotate(log, "rotate 1,create")
	}
	follower = r.start("follow", "--linger=0", log)
	r.awaitFile("app.log", "one\ntwo\n")
	r.awaitLog(follower, "lines may be lost")
	r.awaitLog(receiver, "may follow a gap")
	r.awaitStatus("lines may be lost")
	r.awaitStatus("may follow a gap", r.target)
	if _, status := r.status(r.target); status != 1 {
		t.Errorf("the status exits with %d", status)
	}
}

func TestLogsWithOneNameAreRefusedAndNewOnesAreFound(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, keepEverything...)
	r.write("a/app.log", []byte("from a\n"))
	r.write("b/app.log", []byte("from b\n"))
	pattern := filepath.Join(r.source, "*", "*.log")
	r.run(r.command("follow", pattern), 1, `a/app.log" and "`, `b/app.log" would both be the stream "app.log"`)

	must(t, os.Rename(filepath.Join(r.source, "b/app.log"), filepath.Join(r.source, "b/app.txt")))
	follower := r.start("follow", "--linger=0", pattern)
	r.start("recv", r.target)
	r.awaitFile("app.log", "from a\n")
	must(t, os.Symlink("app.txt", filepath.Join(r.source, "b/b.log")))
	r.write("b/app.log", []byte("a later clash\n"))
	r.awaitFile("b.log", "from b\n")
	r.awaitLog(follower, "would both be")
	follower.Stop()
	r.wantFile("app.log", "from a\n")
}

func TestAReleasedReceiverLeavesAllThatIsNewOnTheHub(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, keepEverything...)
	r.write("app.log", []byte("line\n"))
	follower := r.start("follow", "--linger=0", filepath.Join(r.source, "app.log"))
	r.awaitStatus(`"done_bytes":5`, "--json")
	follower.Stop()
	r.write("noise", randomBytes(100_000))
	must(t, os.Remove(filepath.Join(r.source, "app.log")))
	r.sendFolder()
	r.sendStream("text")
	pending := int(r.hubs[0].Status().PendingChunks)

	released := r.command("recv", "--until-drained", r.target)
	released.Path = hubproc.ReleaseOf(t, hubproc.SecondRelease, "slimrelay")
	r.run(released, 1, "only a newer slimrelay knows", fmt.Sprint(pending, " chunks opened and could not be used"))
	r.wantPending(pending)

	// The new one takes a second key, and goes on from the state that the released one has left.
	oldKey := r.keyFile
	r.useNewKey()
	r.sendStream(" and more")
	r.run(r.command("recv", "--until-drained", "--key", oldKey, r.target), 0)
	r.wantFile("app.log", "line\n")
	r.wantFile("stream", "text and more")
	r.wantPending(0)
}
