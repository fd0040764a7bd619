//go:build cgo && !purego && !goengine

package zenohc

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"slimhub/internal/zen/api"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, o api.Options) {
	s := must(Open(o))
	t.Cleanup(func() { _ = s.Close() })
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func stallLimit(fd int) int {
	return must(unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT))
}

func TestOnlyZenohsOwnSocketsAreTouched(t *testing.T) {
	var plain net.ListenConfig
	plain.SetMultipathTCP(false) // such a socket has no TCP_USER_TIMEOUT
	neighbour := must(plain.Listen(t.Context(), "tcp", "127.0.0.2:0")).(*net.TCPListener)
	defer func() { _ = neighbour.Close() }()
	_, port, _ := net.SplitHostPort(neighbour.Addr().String())
	endpoint := []string{"tcp/127.0.0.3:" + port}
	open(t, api.Options{Listen: endpoint})
	samePort := must(net.Dial("tcp", neighbour.Addr().String())).(*net.TCPConn)
	sameAddress := must(net.Dial("tcp", "127.0.0.3:"+port)).(*net.TCPConn)
	defer func() { _, _ = samePort.Close(), sameAddress.Close() }()
	open(t, api.Options{Mode: "client", Connect: endpoint})

	eventually(t, "Zenoh's listener, its two accepted sockets and its dialled one to have the limit", func() bool {
		limited := 0
		for s := range listSockets(true).sockets {
			if s.local.tcp.IsValid() && stallLimit(s.fd) == int(stallTimeout.Milliseconds()) {
				limited++
			}
		}
		return limited == 4
	})
	for name, own := range map[string]interface{ File() (*os.File, error) }{"listener": neighbour, "same port": samePort, "same address": sameAddress} {
		f := must(own.File())
		if limit := stallLimit(int(f.Fd())); limit != 0 {
			t.Errorf("the program's own socket (%s) has a limit of %d ms", name, limit)
		}
		_ = f.Close()
	}
}

func TestZenohHasSpareThreadsAndTheEnvironmentIsUnchanged(t *testing.T) {
	endpoint := []string{"unixsock-stream/" + t.TempDir() + "/s"}
	open(t, api.Options{Listen: endpoint})
	open(t, api.Options{Mode: "client", Connect: endpoint})
	eventually(t, "four send and four receive threads", func() bool {
		threads := map[string]int{}
		for _, path := range must(filepath.Glob("/proc/self/task/*/comm")) {
			name, _ := os.ReadFile(path)
			pool, _, _ := strings.Cut(string(name), "-")
			threads[pool]++
		}
		return threads["tx"] >= libraryThreads && threads["rx"] >= libraryThreads
	})
	if value, set := os.LookupEnv("ZENOH_RUNTIME"); set {
		t.Errorf("ZENOH_RUNTIME is %q", value)
	}
}
