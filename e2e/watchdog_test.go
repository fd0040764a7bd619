// What the hub tells systemd's watchdog. `make test-machine` runs it under the real one.

package e2e

import (
	"net"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
)

func TestHubFeedsTheWatchdogBetweenReadyAndStopping(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "s")
	notices, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = notices.Close() }()
	next := func() string {
		notice := make([]byte, 256)
		_ = notices.SetReadDeadline(time.Now().Add(hubproc.Patience))
		size, _, err := notices.ReadFrom(notice)
		if err != nil {
			t.Fatal(err)
		}
		return string(notice[:size])
	}
	cmd := hubproc.New(t, "hub-a").Command()
	cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+socket, "WATCHDOG_USEC=400000")
	hub := hubproc.Spawn(t, cmd)
	for _, want := range []string{"READY=1", "WATCHDOG=1", "WATCHDOG=1"} {
		if got := next(); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	hub.Signal(syscall.SIGTERM)
	for next() != "STOPPING=1" { // The socket may hold only ten notices, so the hub may wait for these reads.
	}
	if status := hub.Wait(); status != 0 {
		t.Errorf("exit status %d", status)
	}
}
