// Getting in, past port checks, silent connections, noise and the limit on connections.

package e2e

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/testcert"
	"slimhub/internal/zen"
)

func networkDial(t *testing.T, h *hubproc.Hub) net.Conn {
	conn, err := net.Dial("tcp", networkAddress(h))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func networkWantPromptACK(t *testing.T, h *hubproc.Hub, zenohFile string) {
	t.Helper()
	o := client.Options{Connect: []string{h.Endpoint}, ZenohConfigFile: zenohFile}
	if waited := networkStore(t, o, hubproc.Chunks{MinBytes: 100}, 0, 1); waited > networkPrompt {
		t.Errorf("a sender needed %v to get in", waited)
	}
}

func TestNetworkSilentConnectionsKeepNoSenderOut(t *testing.T) {
	h := hubproc.Start(t, "hub-a")
	for range 300 {
		networkDial(t, h)
	}
	networkWantPromptACK(t, h, "")
}

func TestNetworkPortChecksOnTLSKeepNoSenderOutOrAreWarnedOf(t *testing.T) {
	ca := testcert.New(t)
	h := networkTLSHub(t, ca.ZenohFile(ca.Issue("hub"), true))
	if output := networkCheckConfig(t, h); strings.Contains(output, "port check") == hubproc.SingleFile {
		t.Errorf("check-config says:\n%s", output)
	}
	if !hubproc.SingleFile {
		return
	}
	h.Start()
	for range 200 { // ten seconds of checks at once, and as many that say nothing
		_ = networkDial(t, h).Close()
		networkDial(t, h)
	}
	networkWantPromptACK(t, h, ca.ZenohFile(ca.Issue("sender"), true))
	if lines := strings.Count(h.Log(), "\n"); lines > 60 {
		t.Errorf("the log has %d lines", lines)
	}
}

func TestNetworkWhatIsNotZenohClosesThatLinkAndNoOther(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	p := newProbe(t, h.Endpoint)
	for _, noise := range []string{"GET / HTTP/1.1\r\n\r\n", "\x03\x00\x01\x09", "\x02\x00\x25\x00", strings.Repeat("\xff", 70_000)} {
		conn := networkDial(t, h)
		_, _ = io.WriteString(conn, noise)
		_ = conn.(*net.TCPConn).CloseWrite()
		_ = conn.SetReadDeadline(time.Now().Add(hubproc.Patience))
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Errorf("the link is still open after %.20q", noise)
		}
	}
	p.store("hub-a", 1, "still served")
}

func TestNetworkTheClientLibraryTouchesOnlyWhatIsItsOwn(t *testing.T) {
	h := hubproc.Start(t, "hub-a")
	own, err := networkDial(t, h).(*net.TCPConn).File()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = own.Close() }()
	networkWantPromptACK(t, h, "")
	if timeout, err := unix.GetsockoptInt(int(own.Fd()), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT); timeout != 0 || err != nil {
		t.Errorf("the program's own connection to the hub has TCP_USER_TIMEOUT %d, %v", timeout, err)
	}
	if value, set := os.LookupEnv("ZENOH_RUNTIME"); set {
		t.Errorf("ZENOH_RUNTIME is %q", value)
	}
}

func TestNetworkTheLimitOnConnectionsIsASettingAndIsLogged(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a", "--max-connections=2")
	networkOpen(t, h.Endpoint)
	networkOpen(t, h.Endpoint)
	if _, err := zen.Open(zen.Options{Mode: "client", Connect: []string{h.Endpoint}}); !errors.Is(err, zen.ErrTurnedAway) {
		t.Errorf("the third got %v", err)
	}
	networkAwaitLog(t, h, "WARN", "limit")
}
