// An honest sender beside greedy links. The test asserts what needs no clock, and the benchmark the sender's wait.

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/testcert"
)

// greedyHub is a hub under the password example, and what an honest sender needs to reach it.
func greedyHub(tb testing.TB) (*hubproc.Hub, client.Options) {
	if !hubproc.SingleFile {
		tb.Skip("only the single file bounds what a link can cost the others")
	}
	example, err := os.ReadFile("../examples/access/passwords/hub.json5")
	if err != nil {
		tb.Fatal(err)
	}
	users := testcert.File(tb, fmt.Sprintf("sender:%s\n%s:%[1]s\n%[3]s:%[1]s\n", greedyPassword, greedyUser, strangerUser))
	rules := strings.NewReplacer("/etc/slimhub/users", users, `["sender"]`, `["sender", "`+greedyUser+`"]`).Replace(string(example))
	h := hubproc.Start(tb, "hub-a", "--capacity=512MiB", "--zenoh-config", testcert.File(tb, rules))
	login := testcert.File(tb, fmt.Sprintf(`{transport: {auth: {usrpwd: {user: "sender", password: %q}}}}`, greedyPassword))
	return h, client.Options{Connect: []string{h.Endpoint}, ZenohConfigFile: login}
}

// sendBesideGreed has every greed make rounds until ctx ends, at most that many. Meanwhile an honest
// sender sends one chunk at a time. It returns, in order of length, how long each waited for its ACK.
func sendBesideGreed(ctx context.Context, tb testing.TB, h *hubproc.Hub, o client.Options, rounds, scale int) (waits []time.Duration) {
	seed := hubproc.Seed(tb)
	sender, err := client.NewSender(client.SenderOptions{Options: o})
	if err != nil {
		tb.Fatal(err)
	}
	defer func() { _ = sender.Close() }()
	chunks := hubproc.Chunks{Seed: seed, MinBytes: 100, MaxBytes: 128 << 10}
	send := func(n int) time.Duration {
		patient, cancel := context.WithTimeout(tb.Context(), hubproc.Patience)
		defer cancel()
		payload, began := chunks.Payload(n), time.Now()
		err := sender.Send(patient, chunks.ID(n), payload)
		if err == nil {
			err = sender.Flush(patient)
		}
		if err != nil {
			tb.Fatal(err)
		}
		return time.Since(began)
	}
	send(0) // it has found the hub

	ctx, stop := context.WithCancel(ctx)
	var greedy sync.WaitGroup
	defer greedy.Wait()
	defer stop()
	for i, g := range greeds {
		greedy.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			for round := 0; round < rounds && ctx.Err() == nil && !tb.Failed(); round++ {
				g.run(ctx, tb, h, random, scale)
			}
		})
	}
	go func() {
		greedy.Wait()
		stop()
	}()
	for pace := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-pace {
		waits = append(waits, send(len(waits)+1))
	}
	slices.Sort(waits)
	return waits
}

func TestNetworkGreedyLinksCostAnHonestSenderNoChunkAndNotItsLink(t *testing.T) {
	t.Parallel()
	h, o := greedyHub(t)
	counted, direct := newSlowLink(t, h, 0, 0), o
	o.Connect = []string{counted.endpoint}
	waits := sendBesideGreed(t.Context(), t, h, o, 1, 800)
	if connections := counted.connections.Load(); connections != 1 {
		t.Errorf("the honest sender made %d connections", connections)
	}
	hubs, err := client.Status(t.Context(), direct)
	if err != nil {
		t.Fatal(err)
	}
	if s := hubs[0]; int(s.StoredTotal) != len(waits)+1 || s.DeniedMessageTotal == 0 || s.MalformedTotal == 0 {
		t.Errorf("after %d honest chunks, the status is %+v", len(waits)+1, s)
	}
}

func BenchmarkNetworkHonestSenderBesideGreedyLinks(b *testing.B) {
	const p99Max = 100 * time.Millisecond
	h, o := greedyHub(b)
	var waits []time.Duration
	for b.Loop() {
		ctx, cancel := context.WithTimeout(b.Context(), 5*time.Second)
		waits = append(waits, sendBesideGreed(ctx, b, h, o, 1<<30, 25_000)...)
		cancel()
	}
	slices.Sort(waits)
	p99 := waits[len(waits)*99/100]
	for name, wait := range map[string]time.Duration{"p50-ms": waits[len(waits)/2], "p99-ms": p99, "worst-ms": waits[len(waits)-1]} {
		b.ReportMetric(wait.Seconds()*1000, name)
	}
	b.ReportMetric(float64(len(waits)), "chunks")
	b.ReportMetric(h.Memory().PeakMB, "peak-MB")
	if p99 >= p99Max {
		b.Errorf("the honest sender's p99 is %v over %d chunks, and must be under %v", p99, len(waits), p99Max)
	}
}
