// The send and recv verbs.

package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

func cliDigestID(content []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(content)) }

func TestCLISendNamesChunksAndRecvReturnsThem(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	dir, hello, largest := t.TempDir(), []byte("hello"), hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: 1 << 20}.Payload(0)
	const named = "00112233445566778899aabbccddeeff"
	sent := cliSend(t, h,
		cliWrite(t, dir+"/a file", hello), cliWrite(t, dir+"/its\ncopy", hello),
		cliWrite(t, dir+"/"+strings.ToUpper(named), largest)).want(0)

	want := []string{
		named + "  " + dir + "/" + strings.ToUpper(named) + "\n",
		cliDigestID(hello) + `  "` + dir + `/its\ncopy"` + "\n",
		cliDigestID(hello) + "  " + dir + "/a file\n",
	}
	if got := slices.Sorted(strings.Lines(sent.stdout)); !slices.Equal(got, want) || sent.stderr != "" {
		t.Errorf("send printed %q and %q, want %q", got, sent.stderr, want)
	}

	files := map[string][]byte{cliDigestID(hello): hello, named: largest}
	cliWantFiles(t, cliDrain(t, h, "--no-confirm"), files)
	if pending := h.Status().PendingChunks; pending != 2 {
		t.Errorf("%d chunks are pending after --no-confirm", pending)
	}
	cliWantFiles(t, cliDrain(t, h), files)
	cliWantFiles(t, cliDrain(t, h), nil)
}

func TestCLISendGoesOnPastBadFilesAndFails(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a", "--max-chunk=1KiB")
	dir, id := t.TempDir(), strings.Repeat("a", 32)
	r := cliSend(t, h,
		dir+"/missing", dir, cliWrite(t, dir+"/empty", nil), cliWrite(t, dir+"/big", make([]byte, 1025)),
		cliWrite(t, dir+"/1/"+id, []byte("first")), cliWrite(t, dir+"/2/"+id, []byte("second")),
	).want(1, "missing: no such file", "is a directory", "empty: the file is empty", "big: too large", "same id", "5 of 6 files were not ACKed")
	if r.stdout != id+"  "+dir+"/1/"+id+"\n" {
		t.Errorf("send listed %q", r.stdout)
	}
	cliWantFiles(t, cliDrain(t, h), map[string][]byte{id: []byte("first")})
}

func TestCLISendGivesUpOnAHubThatRefuses(t *testing.T) {
	t.Parallel()
	_, files := cliOutbox(t, 2, 10)
	r := cliSend(t, hubproc.Start(t, "hub-a", "--drain"), append(files, "--timeout=300ms")...).want(1, "no ACK for 300ms", "2 of 2")
	if r.stdout != "" {
		t.Errorf("send listed %q", r.stdout)
	}
}

func TestCLISendReadsStandardInputAsOneChunk(t *testing.T) {
	t.Parallel()
	h, content := hubproc.Start(t, "hub-a", "--max-chunk=1KiB"), []byte("two\nlines\n")
	send := func(input io.Reader) cliResult {
		cmd := exec.Command(hubproc.Program(t), "send", "--connect", h.Endpoint, "-")
		cmd.Stdin = input
		return cliRunCommand(t, cmd)
	}
	if out := send(bytes.NewReader(content)).want(0).stdout; out != cliDigestID(content)+"  -\n" {
		t.Errorf("send listed %q", out)
	}
	send(bytes.NewReader(nil)).want(1, "-: the file is empty")
	send(rand.Reader).want(1, "-: too large") // which never ends
	cliWantFiles(t, cliDrain(t, h), map[string][]byte{cliDigestID(content): content})
}

func TestCLISendTimesOutOnAnInputThatNeverOpensOrEnds(t *testing.T) {
	t.Parallel()
	h, fifo := hubproc.Start(t, "hub-a"), filepath.Join(t.TempDir(), "fifo")
	if err := unix.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, timeout := range []string{"1ns", "100ms"} { // the first runs out before the open has begun
		cliSend(t, h, "--timeout", timeout, fifo).want(1, "still waiting for the input "+fifo, "1 of 1")
	}

	writer, err := os.OpenFile(fifo, os.O_RDWR, 0)
	if err == nil {
		_, err = writer.WriteString("a beginning")
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = writer.Close() }()
	cmd := exec.Command(hubproc.Program(t), "send", "--connect", h.Endpoint, "--timeout=500ms", "-")
	cmd.Stdin = writer
	cliRunCommand(t, cmd).want(1, "still waiting for the input -")
	if stored := h.Status().StoredTotal; stored != 0 {
		t.Errorf("%d chunks were stored from inputs that had not ended", stored)
	}
}

func TestCLIRecvConfirmsNothingThatItCouldNotWrite(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	outbox, files := cliOutbox(t, 1, 10)
	cliSend(t, h, files...).want(0)
	inbox := t.TempDir()
	cliWrite(t, filepath.Join(inbox, filepath.Base(files[0]), "in the way"), nil)
	cliRun(t, "recv", "--connect", h.Endpoint, inbox).want(1, "still pending")
	if left := cliFiles(t, inbox); len(left) != 1 {
		t.Errorf("recv left %q", left)
	}
	cliWantFiles(t, cliDrain(t, h), cliFiles(t, outbox))
}

func TestCLIRecvWaitsForAHubAndRunsUntilStopped(t *testing.T) {
	t.Parallel()
	h, inbox := hubproc.New(t, "hub-a"), t.TempDir()
	recv := hubproc.Spawn(t, exec.Command(hubproc.Program(t), "recv", "--connect", h.Endpoint, inbox))
	hubproc.Eventually(t, "recv to miss the hub", func() bool { return strings.Contains(recv.Log(), "waiting") })
	h.Start()
	outbox, files := cliOutbox(t, 40, 3000)
	cliSend(t, h, files...).want(0)
	h.WaitFor("the confirmations", func(s wire.Status) bool { return s.ConfirmedTotal == 40 })
	cliRun(t, "recv", "--connect", h.Endpoint, inbox).want(1, "another slimhub is using")
	recv.Stop()
	cliWantFiles(t, inbox, cliFiles(t, outbox))
	if listed := strings.Count(recv.Log(), inbox+"/"); listed != 40 {
		t.Errorf("recv listed %d paths", listed)
	}
}

func TestCLIProgressShowsOnATerminal(t *testing.T) {
	t.Parallel()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = screen.Close() }()
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}

	_, files := cliOutbox(t, 4, 1024)
	var list strings.Builder
	cmd := exec.Command(hubproc.Program(t), append([]string{"send", "--connect", hubproc.Start(t, "hub-a").Endpoint}, files...)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &list, terminal, []string{"TERM=xterm"}
	send := hubproc.Spawn(t, cmd)
	_ = terminal.Close()
	shown, _ := io.ReadAll(screen) // ends with EIO, once send has closed its side
	if send.Wait() != 0 || !strings.Contains(string(shown), "=] 4/4 files ACKed, 4KiB") || strings.Contains(list.String(), "\x1b") {
		t.Errorf("the terminal shows %q, and the pipe has %q", shown, list.String())
	}
}
