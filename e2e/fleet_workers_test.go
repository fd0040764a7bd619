// Workers that share the load: three `recv --shared` processes over two hubs.

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

// fleetSend returns once the chunks from first up to end are ACKed.
func fleetSend(t *testing.T, options client.Options, chunks hubproc.Chunks, first, end int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*hubproc.Patience)
	defer cancel()
	sender, err := client.NewSender(client.SenderOptions{Options: options})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = sender.Close() }() // Flush has said whether all went well
	for n := first; n < end && err == nil; n++ {
		err = sender.Send(ctx, chunks.ID(n), chunks.Payload(n))
	}
	if err == nil {
		err = sender.Flush(ctx)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func fleetDirect(h *hubproc.Hub) client.Options {
	return client.Options{Connect: []string{h.Endpoint}, Hubs: []string{h.ID}}
}

// fleetAwaitDrained waits for as long as the hub's backlog goes on shrinking.
func fleetAwaitDrained(h *hubproc.Hub) wire.Status {
	status := h.Status()
	for status.PendingChunks > 0 {
		before := status.PendingChunks
		status = h.WaitFor("confirmations", func(s wire.Status) bool { return s.PendingChunks <= max(before-1000, 0) })
	}
	return status
}

// fleetWantChunks fails the test unless each of the first count chunks is whole in one of the folders.
func fleetWantChunks(t *testing.T, chunks hubproc.Chunks, count int, dirs ...string) {
	t.Helper()
	for n := range count {
		found := false
		for _, dir := range dirs {
			payload, err := os.ReadFile(filepath.Join(dir, wire.FormatID(chunks.ID(n))))
			if err == nil && !bytes.Equal(payload, chunks.Payload(n)) {
				t.Fatalf("chunk %d has wrong bytes in %s", n, dir)
			}
			found = found || err == nil
		}
		if !found {
			t.Fatalf("chunk %d of %d is missing", n, count)
		}
	}
}

type workerPool struct {
	t       *testing.T
	chunks  hubproc.Chunks
	hubs    []*hubproc.Hub
	workers []*hubproc.Process
	inboxes []string
}

// startWorkerPool returns once every worker is waiting at both hubs.
func startWorkerPool(t *testing.T, hubFlags ...string) *workerPool {
	p := &workerPool{t: t, chunks: hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: 100, MaxBytes: 1000}}
	for _, id := range []string{"hub-a", "hub-b"} {
		p.hubs = append(p.hubs, hubproc.Start(t, id, append(hubFlags, "--on-full=reject")...))
	}
	shell := newManualShell(t, "tcp/hub-a:7447", p.hubs[0].Endpoint, "tcp/hub-b:7447", p.hubs[1].Endpoint)
	for i := range 3 {
		inbox := fmt.Sprint("inbox-", i)
		line := strings.Replace(manualBlocks(t, "fleet.md", "Workers that share the load")[0], "inbox-1", inbox, 1)
		p.workers, p.inboxes = append(p.workers, shell.start(line)), append(p.inboxes, filepath.Join(shell.dir, inbox))
	}
	for _, h := range p.hubs {
		h.WaitFor("three waiting workers", func(s wire.Status) bool { return s.WaitingTakes >= 3 })
	}
	return p
}

// send gives half of the chunks from first up to end to each hub.
func (p *workerPool) send(first, end int) {
	middle := (first + end) / 2
	fleetSend(p.t, fleetDirect(p.hubs[0]), p.chunks, first, middle)
	fleetSend(p.t, fleetDirect(p.hubs[1]), p.chunks, middle, end)
}

// handled counts the paths that worker i has listed.
func (p *workerPool) handled(i int) int {
	return strings.Count(p.workers[i].Log(), filepath.Base(p.inboxes[i])+"/")
}

// finish checks that none of the chunks is missing. It returns how many each worker has listed, and the hubs' deliveries.
func (p *workerPool) finish(count int) (handled [3]int, delivered int) {
	for _, h := range p.hubs {
		delivered += int(fleetAwaitDrained(h).DeliveredTotal)
	}
	fleetWantChunks(p.t, p.chunks, count, p.inboxes...)
	for i := range p.workers {
		handled[i] = p.handled(i)
	}
	p.t.Logf("%d chunks, %d deliveries; the workers handled %v", count, delivered, handled)
	return handled, delivered
}

func runWorkersSplit(t *testing.T, count int, hubFlags ...string) {
	p := startWorkerPool(t, hubFlags...)
	p.send(0, count)
	var handled [3]int
	// The others may do all the work while one stands still. It then gets more chances.
	hubproc.Eventually(t, "every worker to have had a share", func() bool {
		if handled, _ = p.finish(count); slices.Min(handled[:]) > 0 {
			return true
		}
		p.send(count, count+200)
		count += 200
		return false
	})
	if twice := handled[0] + handled[1] + handled[2] - count; twice < 0 || twice*100 >= count {
		t.Errorf("%d of %d chunks were handled twice", twice, count)
	}
}

// unlisted counts the deliveries that no worker has listed. A worker confirms only what it has listed.
func (p *workerPool) unlisted() int {
	return int(p.hubs[0].Status().DeliveredTotal+p.hubs[1].Status().DeliveredTotal) - p.handled(0) - p.handled(1) - p.handled(2)
}

func runWorkersKilledAndFrozen(t *testing.T, count int, hubFlags ...string) {
	p := startWorkerPool(t, hubFlags...)
	p.send(0, count/2)
	for _, h := range p.hubs {
		fleetAwaitDrained(h)
	}
	for _, worker := range p.workers {
		worker.Signal(syscall.SIGSTOP)
	}
	p.send(count/2, count)
	// A worker may be caught between two rounds, or after the last. It is then given more, and caught again.
	for i, worker := range p.workers[:2] {
		unlisted := p.unlisted()
		hubproc.Eventually(t, "a worker to be stopped with chunks in hand", func() bool {
			p.send(count, count+200)
			count += 200
			before := p.handled(i)
			worker.Signal(syscall.SIGCONT)
			hubproc.Eventually(t, "a worker to be at work", func() bool { return p.handled(i) > before || p.unlisted() > unlisted })
			worker.Signal(syscall.SIGSTOP)
			return p.unlisted() > unlisted
		})
	}
	p.workers[0].Kill()
	p.workers[2].Signal(syscall.SIGCONT)
	if _, delivered := p.finish(count); delivered <= count {
		t.Errorf("the chunks that the two workers held were not delivered again")
	}
}

func TestFleetWorkersSplitTheChunks(t *testing.T) {
	t.Parallel()
	runWorkersSplit(t, 2000)
}

func TestFleetAKilledAndAFrozenWorkersChunksGoToTheThird(t *testing.T) {
	t.Parallel()
	runWorkersKilledAndFrozen(t, 2000, "--redeliver-after=1s")
}
