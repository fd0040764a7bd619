// What an operator meets when starting, resizing, watching and stopping a hub.

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"slimhub/internal/testing/hubproc"
)

// operatorTinyRing is cheap enough to read whole, to show that it was not touched.
var operatorTinyRing = []string{"--capacity=8MiB", "--max-chunk=64KiB"}

// operatorSpawn starts a command that runs a hub, and waits for its log to say that it is ready.
func operatorSpawn(t *testing.T, cmd *exec.Cmd) *hubproc.Process {
	t.Helper()
	p := hubproc.Spawn(t, cmd)
	hubproc.Eventually(t, "the hub to be ready", func() bool { return p.Exited() || strings.Contains(p.Log(), "ready") })
	if p.Exited() {
		t.Fatal("the hub did not start")
	}
	return p
}

// operatorAs runs cmd in new namespaces, as a user who owns our files and has the given id there.
func operatorAs(cmd *exec.Cmd, id int, namespaces uintptr) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | namespaces,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getegid(), Size: 1}},
	}
	return cmd
}

func TestOperatorServesWithNoVerbFromVariablesAlone(t *testing.T) {
	t.Parallel()
	state, address := t.TempDir(), hubproc.FreeAddress(t)
	h := hubproc.New(t, "")
	cmd := exec.Command(hubproc.Program(t))
	cmd.Env = []string{"XDG_STATE_HOME=" + state, "SLIMHUB_LISTEN=" + h.Endpoint, "SLIMHUB_HTTP=" + address,
		"SLIMHUB_CAPACITY=64M", "SLIMHUB_ACK_SLOTS=4096", "SLIMHUB_MIN_FREE=0", "SLIMHUB_LOG_FORMAT=json", "SLIMHUB_LOG_LEVEL=debug"}
	h.Process = operatorSpawn(t, cmd)
	cliSend(t, h, cliWrite(t, t.TempDir()+"/f", []byte("secret payload"))).want(0)

	for path, want := range map[string]string{"/healthz": "ok Normal\n", "/metrics": "\nslimhub_batch_chunks_sum 1\n"} {
		response, err := http.Get("http://" + address + path)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if !strings.Contains(string(body), want) {
			t.Errorf("%s lacks %q:\n%s", path, want, body)
		}
	}
	h.Signal(syscall.SIGINT)
	if status := h.Wait(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	var last struct{ Msg string }
	for line := range strings.Lines(h.Log()) {
		if err := json.Unmarshal([]byte(line), &last); err != nil || strings.Contains(line, "secret") {
			t.Errorf("log line %q: %v", line, err)
		}
	}
	if entries, _ := os.ReadDir(state + "/slimhub"); last.Msg != "stopped" || len(entries) == 0 {
		t.Errorf("the last message is %q, and the state folder has %d entries", last.Msg, len(entries))
	}
}

func TestOperatorSecondSignalEndsAHubThatIsHeldUp(t *testing.T) {
	log, logInput, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = log.Close(), logInput.Close() }()
	h := hubproc.New(t, "hub-a", operatorTinyRing...)
	cmd := h.Command()
	cmd.Stderr = logInput
	h.Process = hubproc.Spawn(t, cmd)
	for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "msg=ready"); {
		if strings.Contains(lines.Text(), "msg=stopped") {
			t.Fatal(lines.Text())
		}
	}
	outbox, files := cliOutbox(t, 5, 100)
	cliSend(t, h, files...).want(0)

	// With the pipe full, the hub waits a second for its last lines to leave.
	filler, err := unix.Open(fmt.Sprintf("/proc/self/fd/%d", logInput.Fd()), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(filler) }()
	for err == nil {
		_, err = unix.Write(filler, []byte{0})
	}
	if err != unix.EAGAIN { //nolint:errorlint // a bare errno
		t.Fatal(err)
	}
	// It stands still meanwhile, so that the second signal is in time however slow this test is.
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGTERM, syscall.SIGINT, syscall.SIGCONT} {
		h.Signal(signal)
	}
	if status := h.Wait(); status != 1 {
		t.Errorf("exit status %d", status)
	}
	h.Start()
	cliWantFiles(t, cliDrain(t, h), cliFiles(t, outbox))
}

func TestOperatorUnwritableFolderIsNamed(t *testing.T) {
	t.Parallel()
	h := hubproc.New(t, "hub-a")
	if err := os.Mkdir(h.Dir, 0o500); err != nil {
		t.Fatal(err)
	}
	cmd := h.Command()
	if os.Geteuid() == 0 {
		cmd = operatorAs(cmd, 1000, 0) // root would write anyway
	}
	cliRunCommand(t, cmd).want(1, h.Dir, "permission denied")
}

func TestOperatorForeignFolderIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	h := hubproc.New(t, "hub-a", operatorTinyRing...)
	foreign := cliWrite(t, h.Dir+"/data.mdb", []byte("another program's"))
	cliRunCommand(t, h.Command()).want(2, h.Dir, "data.mdb")
	cliWantFiles(t, h.Dir, map[string][]byte{"data.mdb": []byte("another program's")})

	if err := os.Remove(foreign); err != nil {
		t.Fatal(err)
	}
	cliWrite(t, h.Dir+"/lost+found/#12", nil)
	h.Start()
}

func TestOperatorSecondHubOnAFolderIsRefused(t *testing.T) {
	t.Parallel()
	first := hubproc.Start(t, "hub-a", operatorTinyRing...)
	outbox, files := cliOutbox(t, 5, 100)
	cliSend(t, first, files...).want(0)

	first.Signal(syscall.SIGSTOP) // so that any change to the files is the second hub's
	before := cliFiles(t, first.Dir)
	second := hubproc.New(t, "hub-b", "--capacity=16MiB", "--max-chunk=64KiB")
	second.Dir = first.Dir
	cliRunCommand(t, second.Command()).want(1, first.Dir, "another")
	cliWantFiles(t, first.Dir, before)

	first.Kill() // a crash releases the lock
	second.Start()
	cliWantFiles(t, cliDrain(t, second), cliFiles(t, outbox))
}

func TestOperatorTakenPortIsNamed(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	for _, flag := range []string{"--listen=tcp/", "--http=", "--nhsp="} {
		h := hubproc.New(t, "hub-a", append([]string{flag + taken.Addr().String()}, operatorTinyRing...)...)
		cliRunCommand(t, h.Command()).want(1, taken.Addr().String(), "in use")
	}
}

func TestOperatorHundredsOfSegmentsNeedFewOpenFiles(t *testing.T) {
	t.Parallel()
	h := hubproc.New(t, "hub-a", "--capacity=6400KiB", "--segment-size=16KiB", "--max-chunk=7KiB", "--on-full=reject")
	start := func() {
		h.Process = operatorSpawn(t, exec.Command("sh", append([]string{"-c", `ulimit -n 64 && exec "$@"`, "sh"}, h.Command().Args...)...))
	}
	start()
	outbox, files := cliOutbox(t, 234, 7<<10) // each needs a segment of its own
	cliSend(t, h, files...).want(0)
	h.Kill()
	start()
	cliWantFiles(t, cliDrain(t, h), cliFiles(t, outbox))
	h.Stop()
	if segments := len(cliFiles(t, h.Dir)); segments < 400 {
		t.Errorf("the ring has only %d files", segments)
	}
}

func TestOperatorRingGrowsAndRefusesToShrink(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a", operatorTinyRing...)
	outbox, files := cliOutbox(t, 80, 50<<10)
	cliSend(t, h, files...).want(0)
	ring := h.Status().RingID
	h.Stop()

	flags, before := h.Flags, cliFiles(t, h.Dir)
	for _, change := range []string{"--capacity=4MiB", "--segment-size=128KiB"} {
		h.Flags = append(slices.Clone(flags), change)
		flag, _, _ := strings.Cut(change, "=")
		cliRunCommand(t, h.Command()).want(2, flag, "drain")
		cliWantFiles(t, h.Dir, before)
	}
	for _, change := range []string{"--capacity=16MiB", "--capacity=auto"} {
		h.Flags = append(slices.Clone(flags), change)
		h.Start()
		if s := h.Status(); s.CapacityBytes != 16<<20 || s.RingID != ring {
			t.Errorf("with %s, ring %s has %d bytes", change, s.RingID, s.CapacityBytes)
		}
		h.Stop()
	}
	h.Start()
	more, files := cliOutbox(t, 100, 50<<10) // together, more than the first ring held
	cliSend(t, h, files...).want(0)
	all := cliFiles(t, outbox)
	maps.Copy(all, cliFiles(t, more))
	cliWantFiles(t, cliDrain(t, h), all)
}
