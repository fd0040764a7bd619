// What keeps tests steady on a busy machine: conditions, ports and seeds.

package hubproc

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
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
		if trial, err := net.Listen("tcp", address); err == nil && trial.Close() == nil {
			return address
		}
	}
	tb.Fatal("found no free loopback port")
	return ""
}

// Seed returns $SLIMHUB_TEST_SEED or a random seed, and logs it.
func Seed(tb testing.TB) uint64 {
	tb.Helper()
	seed := rand.Uint64()
	if given := os.Getenv("SLIMHUB_TEST_SEED"); given != "" {
		var err error
		if seed, err = strconv.ParseUint(given, 10, 64); err != nil {
			tb.Fatalf("SLIMHUB_TEST_SEED: %v", err)
		}
	}
	tb.Logf("SLIMHUB_TEST_SEED=%d", seed)
	return seed
}
