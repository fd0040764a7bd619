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

// runSlowLink sends one backlog through the proxy, and meanwhile drains another. Each group in a
// backlog is one chunk of 1 MiB and 20 smaller ones.
func runSlowLink(t *testing.T, bitsPerSecond int, delay time.Duration, groups int, socketSettings string) {
	for _, sends := range []bool{true, false} {
		t.Run(map[bool]string{true: "send", false: "drain"}[sends], func(t *testing.T) {
			t.Parallel()
			hub := hubproc.New(t, "a")
			link := newSlowLink(t, hub, bitsPerSecond, delay)
			direct, slow := hub.Endpoint, link.endpoint+socketSettings
			hub.Endpoint += socketSettings
			hub.Start()
			sendTo, drainFrom, crossed := slow, direct, &link.up
			if !sends {
				sendTo, drainFrom, crossed = direct, slow, &link.down
			}
			l := newLedger(t, 1, 32<<10, sendTo)
			l.LargeEvery = 21
			count, payloadBytes, began := groups*l.LargeEvery, 0, time.Now()
			for n := range count {
				payloadBytes += len(l.Payload(n))
			}
			sender := l.newSender(client.SenderOptions{})
			l.store(sender, 0, count)
			l.check(sender.Close())
			l.options.Connect = []string{drainFrom}
			l.drain(client.ConsumerOptions{})
			l.wantHandledOnce(0, count)

			status := hub.Status()
			repeats := status.DuplicateTotal + status.DeliveredTotal - uint64(count)
			overheadPct := 100 * float64(crossed.Load()-int64(payloadBytes)) / float64(payloadBytes)
			t.Logf("%d chunks, %d bytes, in %v: %d repeats, and %.1f%% more bytes on the link",
				count, payloadBytes, time.Since(began).Round(time.Second), repeats, overheadPct)
			if 10*int(repeats) >= count || overheadPct >= 10 {
				t.Error("that is 10% or more")
			}
			if connections := link.connections.Load(); connections != 1 {
				t.Errorf("it made %d connections", connections)
			}
		})
	}
}
