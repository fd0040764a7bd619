// Consumers that freeze, fail, skip chunks or only look.

package e2e

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

func TestAFrozenConsumerCostsNoACKAndThenGetsEverything(t *testing.T) {
	runFrozenConsumer(t, 0)
}

func runFrozenConsumer(t *testing.T, freezeAtLeast time.Duration) {
	const count = 192 // 12 MiB: more than the hub's window, which is more than the sockets' buffers
	hub, folder := hubproc.Start(t, "a"), t.TempDir()
	consumer := hubproc.Spawn(t, exec.Command(hubproc.Program(t), "recv", "--connect", hub.Endpoint, folder))
	hub.WaitFor("a consumer", func(s client.HubStatus) bool { return s.ConsumerMatched })
	consumer.Signal(syscall.SIGSTOP)

	l := newLedger(t, 64<<10, 0, hub.Endpoint)
	began := time.Now()
	// The hub can hold this much during a sync, however slow, so the disk makes it refuse nothing.
	l.store(l.newSender(client.SenderOptions{WindowBytes: 512 << 10}), 0, count)
	t.Logf("%d chunks were ACKed in %v", count, time.Since(began).Round(time.Millisecond))
	// Had the ACKs waited for the hub to give the consumer up, it would match no longer.
	if s := hub.Status(); !s.ConsumerMatched || s.PendingChunks != count || s.RejectedTotal != 0 {
		t.Errorf("with the consumer frozen: %+v", s)
	}

	time.Sleep(freezeAtLeast)
	consumer.Signal(syscall.SIGCONT)
	hub.WaitFor("an empty ring", nothingPending)
	for n := range count {
		got, err := os.ReadFile(filepath.Join(folder, wire.FormatID(l.ID(n))))
		if err != nil || !bytes.Equal(got, l.Payload(n)) {
			t.Fatalf("chunk %d: %d bytes, %v", n, len(got), err)
		}
	}
}

func TestChunksThatAreNeverConfirmedStayPendingAndStarveNoOther(t *testing.T) {
	t.Parallel()
	const chunkBytes = 8 << 10
	const count = 10 * lapRingBytes / chunkBytes
	const skipped = (count + 99) / 100
	// The window is smaller than the number skipped, so they could fill it.
	hub := hubproc.Start(t, "a", append(lapRing, "--on-full=reject", "--window=64", "--redeliver-after=300ms")...)
	l := newLedger(t, chunkBytes, 0, hub.Endpoint)
	l.leave = func(n int) bool { return n%100 == 0 }
	stop := l.startConsumer()
	l.store(l.newSender(client.SenderOptions{Unpaced: true}), 0, count)
	s := hub.WaitFor("all other confirmations", func(s client.HubStatus) bool { return s.ConfirmedTotal >= count-skipped })
	stop()
	if s.PendingChunks != skipped || s.EvictedTotal != 0 {
		t.Errorf("want %d pending: %+v", skipped, s)
	}
	for n := range count {
		if !l.leave(n) && l.handled[n] != 1 {
			t.Fatalf("chunk %d was handled %d times", n, l.handled[n])
		}
	}

	clear(l.handled)
	l.drain(client.ConsumerOptions{NoConfirm: true})
	for n := 0; n < count; n += 100 {
		if l.handled[n] != 1 {
			t.Fatalf("chunk %d is no longer pending", n)
		}
	}
}

// Nothing times out here, so the good chunks come only if those that are left make room at once.
func TestGoodChunksFlowPastAWindowThatIsLeftPending(t *testing.T) {
	t.Parallel()
	const good = 20
	for name, bad := range map[string]struct{ count, bytes int }{"large": {24, 1 << 20}, "small": {1024, 100}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hub := hubproc.Start(t, "a", "--redeliver-after=1h", "--capacity=128MiB")
			l := newLedger(t, bad.bytes, 0, hub.Endpoint)
			l.leave = func(n int) bool { return n < bad.count }
			sender := l.newSender(client.SenderOptions{})
			l.store(sender, 0, bad.count) // apart, since a chunk that a busy hub refuses is overtaken
			l.store(sender, bad.count, bad.count+good)
			l.startConsumer()
			s := hub.WaitFor("the good chunks", func(s client.HubStatus) bool { return s.ConfirmedTotal == good })
			l.wantHandledOnce(0, bad.count+good)
			if s.PendingChunks != int64(bad.count) || s.MalformedTotal != 0 {
				t.Errorf("status: %+v", s)
			}
		})
	}
}

func TestReadingWithoutConfirmingPassesTheWindowAndChangesNothing(t *testing.T) {
	t.Parallel()
	hub := hubproc.Start(t, "a", append(lapRing, "--window=10", "--redeliver-after=1h")...)
	l := newLedger(t, 1, 4000, hub.Endpoint)
	l.store(l.newSender(client.SenderOptions{}), 0, 600)
	for _, bufferBytes := range []int64{0, 100_000} {
		clear(l.handled)
		l.drain(client.ConsumerOptions{NoConfirm: true, BufferBytes: bufferBytes})
		l.wantHandledOnce(0, 600)
	}
	if s := hub.Status(); s.PendingChunks != 600 {
		t.Errorf("status: %+v", s)
	}
}

func TestAFailedBatchStaysPendingAndThoseBeforeItStayConfirmed(t *testing.T) {
	t.Parallel()
	hub := hubproc.Start(t, "a", lapRing...)
	l := newLedger(t, 100, 0, hub.Endpoint)
	l.store(l.newSender(client.SenderOptions{}), 0, 50)

	errDisk := errors.New("the handler's disk is full")
	err := client.Consume(l.context(), client.ConsumerOptions{Options: l.options, BatchChunks: 1}, func(batch []client.Chunk) error {
		if len(l.handled) == 20 {
			return errDisk
		}
		return l.handle(batch)
	})
	if !errors.Is(err, errDisk) {
		t.Fatalf("Consume returned %v", err)
	}
	hub.Kill() // well within the second that a confirmation by put may take
	hub.Start()
	l.drain(client.ConsumerOptions{})
	l.wantHandledOnce(0, 50)
	if s := hub.Status(); s.DeliveredTotal != 30 {
		t.Errorf("30 chunks took %d deliveries", s.DeliveredTotal)
	}
}
