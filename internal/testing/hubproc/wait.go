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
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s after %v", what, Patience)
		}
	}
}

// FreeAddress returns a loopback host:port that is this test's until it ends.
// The port is below Linux's ephemeral range, so no outgoing connection takes it
// while a hub restarts, and an abstract socket keeps other tests off it.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(20000))
		claim, err := net.Listen("unix", "@slimhub-test-"+address)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { _ = claim.Close() })
		if isFree(address) {
			return address
		}
	}
	tb.Fatal("found no free loopback port")
	return ""
}

// isFree holds off forks, since a child would keep the trial's socket open until its exec.
func isFree(address string) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	trial, err := net.Listen("tcp", address)
	return err == nil && trial.Close() == nil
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
