// What keeps tests steady on a busy machine: conditions, ports and seeds.

package hubproc

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// Patience is how long a test waits for anything before it fails.
const Patience = time.Minute

const pollInterval = 20 * time.Millisecond

// Eventually waits until condition holds. what completes "waiting for".
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); ; {
		asked := time.Now()
		if condition() {
			return
		}
		if asked.After(deadline) {
			tb.Fatalf("gave up waiting for %s after %v", what, Patience)
		}
		// A costly condition would otherwise take the processor from what it waits for.
		time.Sleep(min(max(pollInterval, time.Since(asked)), time.Second))
	}
}

// FreeAddress returns a loopback host:port that is this test's until it ends.
// The port is below Linux's ephemeral range, so no outgoing connection takes it
// while a hub restarts, and an abstract socket keeps other tests off it.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	for range 1000 {
		port := 10000 + rand.IntN(20000)
		address := fmt.Sprintf("127.0.0.1:%d", port)
		claim, err := net.Listen("unix", "@slimhub-test-"+address)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { _ = claim.Close() })
		if isFree(port) {
			return address
		}
	}
	tb.Fatal("found no free loopback port")
	return ""
}

// isFree binds and does not listen. A fork, or another thread's system call, can keep the trial's socket
// open after its close, and only a listening one would then be in the way of the port's real listener.
func isFree(port int) bool {
	trial, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(trial) }()
	return syscall.SetsockoptInt(trial, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(trial, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}

// Seed returns $SLIMHUB_TEST_SEED or a random seed, and logs it.
func Seed(tb testing.TB) uint64 {
	tb.Helper()
	seed := rand.Uint64()
	if given := os.Getenv("SLIMHUB_TEST_SEED"); given != "" {
		var err error
		seed, err = strconv.ParseUint(given, 10, 64)
		if err != nil {
			tb.Fatalf("SLIMHUB_TEST_SEED: %v", err)
		}
	}
	tb.Logf("SLIMHUB_TEST_SEED=%d", seed)
	return seed
}
