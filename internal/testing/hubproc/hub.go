// A hub process that keeps its folder and port from one start to the next.

package hubproc

import (
	"crypto/rand"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// smallRing keeps a test's hub cheap. Later flags override these.
var smallRing = []string{"--capacity=64MiB", "--ack-slots=16384", "--min-free=0"}

// Hub is a `slimhub serve`. Its fields may be changed between starts.
type Hub struct {
	// Process is the one that was started last.
	*Process

	// Program is the file to run. If it is empty, the function [Program] names one.
	Program string
	ID      string
	Dir     string
	// Endpoint is where the hub listens. If it is empty, --listen is left out.
	Endpoint string
	// Flags ask for a 64 MiB ring, 16,384 ack slots and no check of free space. The caller's follow those.
	Flags []string
	// Env holds variables to add to those of [Environ].
	Env []string

	tb testing.TB
}

// New prepares a hub with a new folder and a free port, and does not start it.
func New(tb testing.TB, id string, flags ...string) *Hub {
	tb.Helper()
	return &Hub{
		ID:       id,
		Dir:      filepath.Join(tb.TempDir(), "data"),
		Endpoint: "tcp/" + FreeAddress(tb),
		Flags:    slices.Concat(smallRing, flags),
		tb:       tb,
	}
}

// Start is [New], then [Hub.Start].
func Start(tb testing.TB, id string, flags ...string) *Hub {
	tb.Helper()
	h := New(tb, id, flags...)
	h.Start()
	return h
}

// Command returns the hub's command, for a test that expects it not to start.
func (h *Hub) Command() *exec.Cmd {
	h.tb.Helper()
	args := []string{"serve", "--hub-id", h.ID, "--data-dir", h.Dir}
	if h.Endpoint != "" {
		args = append(args, "--listen", h.Endpoint)
	}
	program := h.Program
	if program == "" {
		program = Program(h.tb)
	}
	cmd := exec.Command(program, append(args, h.Flags...)...)
	cmd.Env = append(Environ(), h.Env...)
	return cmd
}

// Start starts the hub, again if it has ended, and waits until it says that it
// is ready in the way that it would tell systemd.
func (h *Hub) Start() {
	h.tb.Helper()
	h.StartCommand(h.Command())
}

// StartCommand is [Hub.Start] for a [Hub.Command] that the test has changed.
func (h *Hub) StartCommand(cmd *exec.Cmd) {
	h.tb.Helper()
	socket := "@slimhub-test-" + rand.Text()
	notices, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		h.tb.Fatal(err)
	}
	h.tb.Cleanup(func() { _ = notices.Close() }) // the hub also says when it stops
	cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+socket)
	h.Process = Spawn(h.tb, cmd)

	notice := make([]byte, 4096)
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline) && !h.Exited(); {
		_ = notices.SetReadDeadline(time.Now().Add(pollInterval)) // cannot fail on an open socket
		if size, _, err := notices.ReadFrom(notice); err == nil && strings.Contains(string(notice[:size]), "READY=1") {
			return
		}
	}
	h.tb.Fatalf("hub %s did not become ready", h.ID)
}

// Endpoints lists where hubs listen.
func Endpoints(hubs ...*Hub) []string {
	var endpoints []string
	for _, h := range hubs {
		endpoints = append(endpoints, h.Endpoint)
	}
	return endpoints
}
