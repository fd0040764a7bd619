// A hub's life on the wire: starting, running lap after lap, stuck peers, and stopping.

package e2e

import (
	"bytes"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func TestContractATakenPortIsNamedAndCostsNoChunk(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	newProbe(t, h.Endpoint).store("hub-a", 1, "kept")
	h.Stop()
	address := strings.TrimPrefix(h.Endpoint, "tcp/")
	squatter, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	refused := hubproc.Spawn(t, h.Command())
	status := refused.Wait()
	if log := strings.ToLower(refused.Log()); status != 1 || !strings.Contains(log, address) || !strings.Contains(log, "address already in use") {
		t.Errorf("exit status %d:\n%s", status, refused.Log())
	}
	_ = squatter.Close()
	// A child that another test has forked keeps the socket open until it runs its program.
	hubproc.Eventually(t, "the port to be free", func() bool {
		link, err := net.Dial("tcp", address)
		if err == nil {
			_ = link.Close()
		}
		return errors.Is(err, syscall.ECONNREFUSED)
	})
	h.Start()
	newProbe(t, h.Endpoint).wantAnswer("slim/hub-a/sync/chunks/"+probeID(1), "", "kept")
}

func TestContractASignalStopsTheHubWithEveryStoredChunkAcked(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		h := hubproc.Start(t, "hub-a")
		p := newProbe(t, h.Endpoint)
		acks, frames := p.listen("slim/sync/ack/*"), p.listen("slim/hub/backpressure/*")
		p.store("hub-a", 0, "confirmed by a put just before the signal")
		p.put("slim/hub-a/consumed", probeRawIDs(0))
		for n := 1; n <= 2000; n++ {
			p.put("slim/sync/chunks/"+probeID(n), "chunk")
		}
		p.status("hub-a")
		h.Signal(signal)
		if status := h.Wait(); status != 0 {
			t.Fatalf("%v: exit status %d:\n%s", signal, status, h.Log())
		}
		acks.await(2000)
		frames.await(1)
		h.Start()
		newProbe(t, h.Endpoint).wantStatus("hub-a", "pending_chunks", 2000)
	}
}

// ringFootprint is the files in a data folder, their length and their allocated blocks.
func ringFootprint(t *testing.T, dir string) (footprint [3]int64) {
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			footprint[0]++
			footprint[1] += info.Size()
			footprint[2] += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return footprint
}

func TestContractTenLapsDeliverEveryChunkAndDoNotGrowTheDisk(t *testing.T) {
	t.Parallel()
	const ringBytes, outstanding = 2 << 20, 16
	h := hubproc.Start(t, "hub-a", "--capacity=2MiB", "--max-chunk=32KiB", "--on-full=reject")
	before := ringFootprint(t, h.Dir)
	chunks := hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: 1, MaxBytes: 32 << 10}
	sender, consumer := newProbe(t, h.Endpoint), newProbe(t, h.Endpoint)
	delivered := make(chan wire.ID, outstanding)
	if _, err := consumer.Subscribe("slim/hub-a/sync/**", func(s zen.Sample) {
		_, id, err := wire.ParseDeliveryKey(s.Key)
		if err != nil || !bytes.Equal(s.Payload, chunks.Payload(chunks.Number(id))) {
			t.Errorf("%s is not what was sent", s.Key)
		}
		select {
		case delivered <- id:
		default:
			t.Errorf("%s is one delivery too many", s.Key)
		}
	}); err != nil {
		t.Fatal(err)
	}
	consumer.awaitStatus("hub-a", "consumer_matched", true)

	sent, confirmed := 0, 0
	for sentBytes := 0; sentBytes < 10*ringBytes || confirmed < sent; confirmed++ {
		for ; sentBytes < 10*ringBytes && sent-confirmed < outstanding; sent++ {
			payload := chunks.Payload(sent)
			sender.put("slim/hub-a/in/"+wire.FormatID(chunks.ID(sent)), string(payload))
			sentBytes += len(payload)
		}
		select {
		case id := <-delivered:
			if id != chunks.ID(confirmed) {
				t.Fatalf("chunk %d came in place of %d", chunks.Number(id), confirmed)
			}
			sender.put("slim/hub-a/consumed", string(id[:])) // in line with the chunks, so that it cannot fall behind them
		case <-time.After(hubproc.Patience):
			t.Fatalf("chunk %d did not come: %v", confirmed, sender.status("hub-a"))
		}
	}
	sender.awaitStatus("hub-a", "pending_chunks", 0)
	// The file system may take a block of its own for a file's extents.
	if after := ringFootprint(t, h.Dir); after[0] != before[0] || after[1] != before[1] || after[2] > before[2]+4096*before[0] {
		t.Errorf("files, length and allocation went from %v to %v", before, after)
	}
}

// deafProbe connects through a relay that, once deafened, passes on nothing more from the hub.
func deafProbe(t *testing.T, endpoint string) (p probe, deafen func()) {
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	toHub, err := net.Dial("tcp", strings.TrimPrefix(endpoint, "tcp/"))
	if err != nil {
		t.Fatal(err)
	}
	var deaf atomic.Bool
	go func() {
		toProbe, err := relay.Accept()
		_ = relay.Close()
		if err != nil {
			return
		}
		go func() { _, _ = toHub.(*net.TCPConn).ReadFrom(toProbe) }()
		for buffer := make([]byte, 4096); err == nil && !deaf.Load(); {
			var n int
			n, err = toHub.Read(buffer)
			_, _ = toProbe.Write(buffer[:n])
		}
		<-t.Context().Done()
		_, _ = toProbe.Close(), toHub.Close()
	}()
	return newProbe(t, "tcp/"+relay.Addr().String()), func() { deaf.Store(true) }
}

func TestContractStuckPeersHoldUpNeitherOthersNorTheStop(t *testing.T) {
	h := hubproc.Start(t, "hub-a", "--window-bytes=16MiB")
	p := newProbe(t, h.Endpoint)
	const backlog = 16 // MiB: more than any socket buffers
	for n := range backlog {
		p.store("hub-a", n, strings.Repeat("x", 1<<20))
	}
	stuck, deafen := deafProbe(t, h.Endpoint)
	deafen()
	stuck.listen("slim/sync/ack/*")
	stuck.listen("slim/hub-a/sync/**")
	stuck.put("slim/hub-a/replay", "")
	for range 20 {
		if err := stuck.Ask(zen.Request{Key: "slim/hub-a/sync/chunks/*"}, func(zen.Reply) {}, func() {}); err != nil {
			t.Fatal(err)
		}
	}
	p.awaitStatus("hub-a", "consumer_matched", true)

	acks := p.listen("slim/sync/ack/*")
	const puts = 3000 // their ACKs overflow the stuck peer's queue
	for n := range puts {
		p.put("slim/hub-a/in/"+probeID(backlog+n%100), "by put")
		if n%1000 == 0 {
			p.store("hub-a", backlog, "by get")
		}
	}
	acks.await(puts)
	// Had any of that waited for the stuck peer, it could have ended only with that peer's link.
	if status := p.status("hub-a"); status["consumer_matched"] != true || status["delivered_total"].(float64) >= backlog {
		t.Errorf("the peer is no longer stuck: %v", status)
	}
	h.Stop()
}
