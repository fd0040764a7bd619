// The built programs when their log stalls or closes, when a sync hangs, and when they crash.

package e2e

import (
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/testnode"
)

// brokenLogs gives the writing end of a pipe that takes nothing more.
var brokenLogs = map[string]func(*testing.T) *os.File{
	"stalled": func(t *testing.T) *os.File {
		_, writer := logPipe(t)
		room, err := unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0)
		nhspMust(t, err)
		_, err = writer.Write(make([]byte, room))
		nhspMust(t, err)
		return writer
	},
	"closed": func(t *testing.T) *os.File {
		reader, writer := logPipe(t)
		nhspMust(t, reader.Close())
		return writer
	},
}

func logPipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	nhspMust(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

func monitoringPage(t *testing.T, url string) string {
	response, err := http.Get(url)
	nhspMust(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	nhspMust(t, err)
	return string(body)
}

func TestProgramHubWorksAndStopsWithABrokenLog(t *testing.T) {
	t.Parallel()
	for name, brokenLog := range brokenLogs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := hubproc.FreeAddress(t)
			h := newNHSPHub(t, "a", "--capacity=4MiB", "--max-chunk=32KiB", "--http", address)
			cmd := h.Command()
			cmd.Stderr = brokenLog(t)
			h.StartCommand(cmd)
			h.send(hubproc.Chunks{Seed: 1, MinBytes: 32 << 10}, 0, 130)
			if status := h.Status(); status.StoredTotal != 130 || status.EvictedTotal == 0 {
				t.Errorf("status is %+v", status)
			}
			if health := monitoringPage(t, "http://"+address+"/healthz"); !strings.HasPrefix(health, "ok ") {
				t.Errorf("/healthz says %q", health)
			}
			if name == "closed" && strings.Contains(monitoringPage(t, "http://"+address+"/metrics"), "\nslimhub_lost_log_line_total 0\n") {
				t.Error("no lost line is counted")
			}
			h.Stop()
		})
	}
}

func TestProgramCollectorWorksAndStopsWithABrokenLog(t *testing.T) {
	t.Parallel()
	for name, brokenLog := range brokenLogs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, c := testnode.Start(t), newNHSPCollector(t)
			node.Put("a", `1`)
			cmd := exec.Command(hubproc.Build(t, "slimhub/cmd/slimcollect"), "--db", c.db, "--node", node.URL)
			cmd.Stderr = brokenLog(t)
			c.Process = hubproc.Spawn(t, cmd)
			hubproc.Eventually(t, "the record", func() bool { return c.Exited() || maps.Equal(c.rows(node.URL), node.Data()) })
			c.Stop()
		})
	}
}

func TestProgramHealthFailsWhileASyncHangs(t *testing.T) {
	t.Parallel()
	address := hubproc.FreeAddress(t)
	h := newNHSPHub(t, "a", append([]string{"--http", address}, operatorTinyRing...)...)
	h.StartCommand(operatorAs(h.Command(), 0, 0)) // in a namespace of ours, strace may attach with no privileges
	tracer := hubproc.Spawn(t, exec.Command("strace", "-f", "-p", strconv.Itoa(h.PID()),
		"-e", "trace=fdatasync", "-e", "inject=fdatasync:delay_enter=600s"))
	hubproc.Eventually(t, "strace to attach", func() bool { return strings.Contains(tracer.Log(), "attached") })

	stored := make(chan error, 1)
	go func() {
		stored <- h.do("POST", "/record", []byte(`{"id":"`+strings.Repeat("a", 32)+`","data":"AA=="}`), io.Discard)
	}()
	health := func() string { return monitoringPage(t, "http://"+address+"/healthz") }
	hubproc.Eventually(t, "/healthz to fail", func() bool { return health() == "stalled\n" })
	if len(stored) > 0 {
		t.Fatal("the chunk was answered before its sync")
	}
	tracer.Kill()
	nhspMust(t, <-stored)
	hubproc.Eventually(t, "/healthz to pass", func() bool { return health() == "ok Normal\n" })
}

// The unit, the released one too, stays down after the exit statuses 2 and 75, and restarts after a signal.
func TestProgramCrashEndsInASignalAndLeavesNoCore(t *testing.T) {
	t.Parallel()
	crash := func(t *testing.T, readyLine string, args ...string) {
		cmd := exec.Command("sh", append([]string{"-c", `ulimit -c "$(ulimit -H -c)" && exec "$@"`, "sh"}, args...)...)
		cmd.Dir = t.TempDir()
		p := hubproc.Spawn(t, cmd)
		hubproc.Eventually(t, "the program to run", func() bool { return p.Exited() || strings.Contains(p.Log(), readyLine) })
		p.Signal(syscall.SIGSEGV)
		p.Wait()
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); !status.Signaled() || status.CoreDump() {
			t.Errorf("it ended with: %v", cmd.ProcessState)
		}
	}
	t.Run("slimhub", func(t *testing.T) {
		crash(t, "msg=ready", hubproc.New(t, "a", operatorTinyRing...).Command().Args...)
	})
	t.Run("slimcollect", func(t *testing.T) {
		crash(t, "msg=collecting", hubproc.Build(t, "slimhub/cmd/slimcollect"), "--db", filepath.Join(t.TempDir(), "db"), "--node", testnode.Start(t).URL)
	})
}
