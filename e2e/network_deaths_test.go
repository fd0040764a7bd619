// Consumers that die while the hub is writing to them.

package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

// networkBacklogHub holds more than a link's queue and the kernel's buffers can.
func networkBacklogHub(tb testing.TB) (*hubproc.Hub, client.Options) {
	h := hubproc.Start(tb, "hub-a", "--window-bytes=16MiB")
	o := client.Options{Connect: []string{h.Endpoint}}
	networkStore(tb, o, hubproc.Chunks{MinBytes: 256 << 10}, 0, 48)
	return h, o
}

func networkOpen(tb testing.TB, endpoint string) *zen.Session {
	session, err := zen.Open(zen.Options{Mode: "client", Connect: []string{endpoint}})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = session.Close() })
	return session
}

// networkACKAfterPullersDie returns how long a new sender then needs to connect and get an ACK.
func networkACKAfterPullersDie(tb testing.TB) time.Duration {
	h, o := networkBacklogHub(tb)
	var kills []func()
	for range 8 {
		endpoint, kill := networkDoomedLink(tb, h)
		pull := zen.Request{Key: "slim/hub-a/sync/chunks/*", Timeout: hubproc.Patience}
		if err := networkOpen(tb, endpoint).Ask(pull, func(zen.Reply) {}, func() {}); err != nil {
			tb.Fatal(err)
		}
		kills = append(kills, kill)
	}
	for _, kill := range kills {
		kill()
	}
	return networkStore(tb, o, hubproc.Chunks{MinBytes: 100}, 100, 101)
}

// networkDeliveryAfterConsumerDies returns how long the next consumer waits for its first chunk.
func networkDeliveryAfterConsumerDies(tb testing.TB, shared bool) time.Duration {
	h, o := networkBacklogHub(tb)
	endpoint, kill := networkDoomedLink(tb, h)
	doomed, stop := context.WithCancel(tb.Context())
	defer stop()
	errStop := errors.New("one batch is enough")
	handle := func([]client.Chunk) error { return errStop }
	go func() {
		_ = client.Consume(doomed, client.ConsumerOptions{Options: client.Options{Connect: []string{endpoint}}, Shared: shared}, handle)
	}()
	kill()

	ctx, cancel := context.WithTimeout(tb.Context(), hubproc.Patience)
	defer cancel()
	started, waited := time.Now(), time.Duration(0)
	err := client.Consume(ctx, client.ConsumerOptions{Options: o, Shared: shared}, func([]client.Chunk) error {
		waited = time.Since(started)
		return errStop
	})
	if !errors.Is(err, errStop) {
		tb.Fatal(err)
	}
	return waited
}

func TestNetworkACKsGoOnWhenEightPullersDieAtOnce(t *testing.T) {
	if waited := networkACKAfterPullersDie(t); waited > networkPrompt {
		t.Errorf("the next ACK took %v", waited)
	}
}

func TestNetworkTheNextConsumerStartsWhenOneDiesInMidStream(t *testing.T) {
	for _, shared := range []bool{true, false} {
		if !shared && !hubproc.SingleFile {
			continue // on libzenohc a push can wait out its deadline, as docs/reference/editions.md says
		}
		if waited := networkDeliveryAfterConsumerDies(t, shared); waited > networkPrompt {
			t.Errorf("shared is %v: the next consumer waited %v", shared, waited)
		}
	}
}
