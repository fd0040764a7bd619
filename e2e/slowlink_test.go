// A slow link must carry each chunk about once, in either direction.

package e2e

import (
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

// smallSendBuffers are as on a real slow link. On loopback Linux grows them to megabytes.
const smallSendBuffers = "#so_sndbuf=65536"

// The backlog takes longer to cross than the sender waits for an ACK.
func TestASlowLinkDoesNotFillWithRepeats(t *testing.T) {
	t.Parallel()
	runSlowLink(t, 4_000_000, 30*time.Millisecond, 1, smallSendBuffers)
}

// runSlowLink sends a backlog through the proxy, then drains it through the
// proxy. Each group in it is one chunk of 1 MiB and 20 smaller ones.
func runSlowLink(t *testing.T, bitsPerSecond int, delay time.Duration, groups int, socketSettings string) {
	hub := hubproc.New(t, "a")
	link := newSlowLink(t, hub, bitsPerSecond, delay)
	hub.Endpoint += socketSettings
	hub.Start()
	l := newLedger(t, 1, 32<<10, link.endpoint+socketSettings)
	l.LargeEvery = 21
	count, payloadBytes := groups*l.LargeEvery, 0
	for n := range count {
		payloadBytes += len(l.Payload(n))
	}
	report := func(what string, began time.Time, repeats uint64, linkBytes int64) {
		overheadPct := 100 * float64(linkBytes-int64(payloadBytes)) / float64(payloadBytes)
		t.Logf("%s %d chunks, %d bytes, in %v: %d repeats, and %.1f%% more bytes on the link",
			what, count, payloadBytes, time.Since(began).Round(time.Second), repeats, overheadPct)
		if 10*int(repeats) >= count || overheadPct >= 10 {
			t.Error("that is 10% or more")
		}
	}

	began := time.Now()
	sender := l.newSender(client.SenderOptions{})
	l.store(sender, 0, count)
	l.check(sender.Close())
	report("sent", began, hub.Status().DuplicateTotal, link.up.Load())

	began, before := time.Now(), link.down.Load()
	l.drain(client.ConsumerOptions{})
	report("drained", began, hub.Status().DeliveredTotal-uint64(count), link.down.Load()-before)
	l.wantHandledOnce(0, count)
	if connections := link.connections.Load(); connections != 2 {
		t.Errorf("a sender and a consumer made %d connections", connections)
	}
}
