// What the tests of a hub on a troubled network share.

package e2e

import (
	"context"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/testcert"
)

// networkPrompt tells "at once" from a wait for one of Zenoh's timeouts, even on a loaded machine.
// make bench-network measures the times themselves.
const networkPrompt = 6 * time.Second

func networkAddress(h *hubproc.Hub) string {
	_, address, _ := strings.Cut(h.Endpoint, "/")
	return address
}

// networkTLSHub is not started yet.
func networkTLSHub(tb testing.TB, zenohFile string) *hubproc.Hub {
	h := hubproc.New(tb, "hub-a", "--zenoh-config", zenohFile)
	h.Endpoint = "tls/" + networkAddress(h)
	return h
}

func networkRun(tb testing.TB, args ...string) (status int, output string) {
	p := hubproc.Spawn(tb, exec.Command(hubproc.Program(tb), args...))
	return p.Wait(), p.Log()
}

// networkSend runs slimhub send on a small file.
func networkSend(tb testing.TB, h *hubproc.Hub, zenohFile string) (status int, output string) {
	return networkRun(tb, "send", testcert.File(tb, "chunk"), "--connect", h.Endpoint, "--zenoh-config", zenohFile)
}

// networkCheckConfig runs check-config with the hub's own flags, and requires it to pass.
func networkCheckConfig(tb testing.TB, h *hubproc.Hub) string {
	status, output := networkRun(tb, append([]string{"check-config"}, h.Command().Args[2:]...)...)
	if status != 0 {
		tb.Fatalf("check-config exits with %d:\n%s", status, output)
	}
	return output
}

func networkAwaitLog(tb testing.TB, h *hubproc.Hub, texts ...string) {
	tb.Helper()
	defer func() {
		if tb.Failed() {
			tb.Log(h.Log())
		}
	}()
	hubproc.Eventually(tb, "a line of the log with "+strings.Join(texts, " and "), func() bool {
		for line := range strings.Lines(h.Log()) {
			found := true
			for _, text := range texts {
				found = found && strings.Contains(line, text)
			}
			if found {
				return true
			}
		}
		return false
	})
}

// networkStore has the hub store chunks from first to before end, and returns how long that took.
func networkStore(tb testing.TB, o client.Options, chunks hubproc.Chunks, first, end int) time.Duration {
	tb.Helper()
	started := time.Now()
	ctx, cancel := context.WithTimeout(tb.Context(), hubproc.Patience)
	defer cancel()
	sender, err := client.NewSender(client.SenderOptions{Options: o})
	if err != nil {
		tb.Fatal(err)
	}
	defer func() { _ = sender.Close() }()
	for n := first; n < end && err == nil; n++ {
		err = sender.Send(ctx, chunks.ID(n), chunks.Payload(n))
	}
	if err == nil {
		err = sender.Flush(ctx)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return time.Since(started)
}

// networkDoomedLink forwards one connection to the hub, and stops reading from the hub once chunks flow.
// kill waits until the hub can write no more, and then resets the connection as SIGKILL would.
func networkDoomedLink(tb testing.TB, h *hubproc.Hub) (endpoint string, kill func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	stalled := make(chan *net.TCPConn, 1)
	go func() {
		defer close(stalled)
		in, err := listener.Accept()
		_ = listener.Close()
		if err != nil {
			return
		}
		context.AfterFunc(tb.Context(), func() { _ = in.Close() })
		out, err := net.Dial("tcp", networkAddress(h))
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(out, in) }()
		if _, err := io.CopyN(in, out, 100_000); err == nil {
			stalled <- out.(*net.TCPConn)
		}
	}()
	return "tcp/" + listener.Addr().String(), func() {
		var conn *net.TCPConn
		select {
		case conn = <-stalled:
		case <-time.After(hubproc.Patience):
		}
		if conn == nil {
			tb.Fatal("no chunks came over the link")
		}
		for before := -1; before != networkUnread(conn); time.Sleep(50 * time.Millisecond) {
			before = networkUnread(conn)
		}
		_ = conn.Close() // with unread bytes, this is a reset
	}
}

func networkUnread(conn *net.TCPConn) (bytes int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { bytes, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return bytes
}
