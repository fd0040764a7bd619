// The order of a receiver's steps, seen and broken with strace.

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

// traced returns a receiver that drains the hubs under strace, and the file of the trace.
func (r *rig) traced(options ...string) (*hubproc.Process, string) {
	trace, cmd := filepath.Join(r.tb.TempDir(), "trace"), r.command("recv", "--until-drained", r.target)
	return hubproc.Spawn(r.tb, exec.Command("strace", slices.Concat([]string{"-f", "-o", trace}, options, cmd.Args)...)), trace
}

func TestOneSyncServesManyFilesAndComesBeforeNamesAndConfirmations(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	const files = 100
	for i := range files {
		r.write(fmt.Sprint("file-", i), randomBytes(100))
	}
	r.sendFolder()
	receiver, trace := r.traced("--seccomp-bpf", "-e", "trace=pwrite64,syncfs,fsync,/^renameat", "-e", "inject=syncfs:delay_enter=300ms")
	r.awaitConfirmed(r.hubs[0])
	calls, err := os.ReadFile(trace)
	must(t, err)
	r.wantExit(receiver, 0)

	// By the time of the confirmation, these have followed the last write, in this order.
	rest := string(calls[max(0, strings.LastIndex(string(calls), "pwrite64(")):])
	for _, step := range []string{"pwrite64(", "syncfs(", `"state"`, "fsync(", `"file-`} {
		before, after, found := strings.Cut(rest, step)
		if !found || strings.Contains(before, `"file-`) {
			t.Fatalf("%s is missing or late in:\n%s", step, calls)
		}
		rest = after
	}
	if syncs := strings.Count(string(calls), "sync(") + strings.Count(string(calls), "syncfs("); syncs > files/5 {
		t.Errorf("%d syncs for %d files", syncs, files)
	}
}

func TestAReceiverGoesOnAfterAFaultAtEachStep(t *testing.T) {
	t.Parallel()
	// A fault strikes the first such call, or the first on the path that follows the space.
	for _, step := range []string{
		"pwrite64:signal=KILL", "utimensat:signal=KILL", "/^renameat:signal=KILL .", "/^renameat:signal=KILL sub",
		"mkdirat:error=ENOSPC .", "unlinkat:signal=KILL .slimrelay/parts", "close:signal=KILL stream", "syncfs:error=EIO",
	} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			for _, name := range []string{"a", "b", "sub/c"} {
				r.write(name, randomBytes(70_000))
			}
			r.sendFolder()
			r.sendStream("line\n")
			must(t, os.Mkdir(r.target, 0o755))
			fault, path, hasPath := strings.Cut(step, " ")
			call, _, _ := strings.Cut(fault, ":")
			options := []string{"-e", "trace=" + call, "-e", "inject=" + fault}
			if hasPath {
				options = append(options, "-P", filepath.Join(r.target, path))
			}
			receiver, trace := r.traced(options...)
			status := receiver.Wait()
			calls, err := os.ReadFile(trace)
			if err != nil || status == 0 || !strings.Contains(string(calls), strings.TrimPrefix(call, "/^")) {
				t.Fatal("the fault was not reached")
			}
			for _, name := range []string{"a", "b", "sub/c"} {
				path := filepath.Join(r.target, name)
				if _, err := os.Stat(path); err == nil && hashFile(t, path) != hashFile(t, filepath.Join(r.source, name)) {
					t.Errorf("%s is wrong under its real name", name)
				}
			}
			r.drain(0)
			r.wantFile("stream", "line\n")
			must(t, os.Remove(filepath.Join(r.target, "stream")))
			r.wantIdentical()
		})
	}
}

// setarch makes the kernel call itself 2.6, whose syncfs would say nothing of a write that failed.
func TestOnAnOldKernelAFailedWriteIsNotConfirmed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.write("file", randomBytes(100))
	r.sendFolder()
	receive := slices.Concat([]string{"setarch", "--uname-2.6"}, r.command("recv", "--until-drained", r.target).Args)
	failPart := []string{"-f", "-o", os.DevNull, "-e", "inject=fsync:error=EIO", "-P", filepath.Join(r.target, ".slimrelay/parts/1")}
	r.run(exec.Command("strace", slices.Concat(failPart, receive)...), 1, "parts/1: input/output error")
	r.wantFile("file", "")
	r.run(exec.Command(receive[0], receive[1:]...), 0)
	r.wantIdentical()
}
