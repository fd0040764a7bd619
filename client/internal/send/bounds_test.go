// The limits on a sender's memory and bytes in flight, on the structures that keep them.

package send

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"slimhub/internal/gauge"
	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func numbered(n int) (id wire.ID) {
	binary.BigEndian.PutUint64(id[:], uint64(n))
	return id
}

func TestTheBuffersStayWithinThreeTimesTheBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := unacked{chunksMax: 64, bytesMax: 1000, slots: map[wire.ID]*slot{}}
		var held queue
		for n, size := range rapid.SliceOfN(rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 30, 900}), 500, 500).Draw(t, "sizes") {
			for !w.hasRoom(size) {
				w.remove(held.first)
			}
			held.push(w.add(numbered(n), make([]byte, size)))

			capacity := 0
			for s := range held.all() {
				capacity += s.room()
			}
			for _, s := range w.free {
				capacity += s.room()
			}
			if int64(capacity) != w.bufferBytes || w.bufferBytes > 3*w.bytesMax+1 {
				t.Fatalf("buffers hold %d bytes, and are counted as %d", capacity, w.bufferBytes)
			}
		}
	})
}

func TestASlotIsNotReusedWhileAWriterReadsIt(t *testing.T) {
	w := unacked{chunksMax: 1, bytesMax: 100, slots: map[wire.ID]*slot{}}
	first := w.add(numbered(1), []byte("first"))
	first.pins++
	w.remove(first)
	if w.add(numbered(2), []byte("other")); string(first.payload()) != "first" {
		t.Errorf("the writer now reads %q", first.payload())
	}
}

func TestAnAllowanceAdmitsWhatItsLinkAndItsHubsDiskCanTake(t *testing.T) {
	admitted := func(a allowance, size int) (count int) {
		for a.admit(&slot{lone: make([]byte, loneHeaderBytes+size-messageBytes)}, 0) {
			count++
		}
		return count
	}
	var fast allowance
	fast.gauge.Land(0, gauge.Departure{}, 64, 2<<20)
	slowDisk := fast
	slowDisk.slowDiskUntil = time.Minute
	got := []int{admitted(allowance{}, 8<<10), admitted(fast, 64<<10), admitted(slowDisk, 64<<10), admitted(allowance{}, int(2*zen.PacedBytes))}
	if want := []int{4, 64, 8, 1}; !slices.Equal(got, want) {
		t.Errorf("a new link, a fast one, a slow disk and a large chunk admit %v, want %v", got, want)
	}
}

// The path of a chunk from Send to its ACK, with no goroutine or network whose allocations would blur the count.
func TestAChunkAllocatesNothingFromSendToItsACK(t *testing.T) {
	const count = 100
	e := &reach.Endpoint{}
	o := &outbox{endpoint: e, wake: make(chan struct{}, 1)}
	s := &Sender{
		outboxes: map[*reach.Endpoint]*outbox{e: o}, ticking: true,
		unacked: unacked{chunksMax: count, bytesMax: 1 << 20, slots: map[wire.ID]*slot{}},
	}
	status := wire.Status{Level: wire.Normal, MaxChunkBytes: 100, MaxBatchChunks: count, MaxBatchBytes: 1 << 20}
	s.Found(&reach.Sighting{Identity: reach.Identity{Hub: "a"}, Status: status, Endpoint: e}, true)
	ctx, payload, receipt := t.Context(), make([]byte, 100), zen.Sample{Attachment: wire.AppendOrigin(nil, "a", "1")}
	var writes []write
	sent := 0
	allocations := testing.AllocsPerRun(100, func() {
		receipt.Payload = receipt.Payload[:0]
		for range count {
			sent++
			if err := s.Send(ctx, numbered(sent), payload); err != nil {
				t.Fatal(err)
			}
			receipt.Payload = wire.AppendOutcome(receipt.Payload, numbered(sent), wire.OutcomeOK)
		}
		writes, _ = s.nextWrites(o, writes)
		batched := o.encode(writes)
		writes, _ = s.nextWrites(o, writes)
		s.onReceipt(e, receipt)
		if batched != count || len(s.unacked.slots) != 0 {
			t.Fatalf("%d chunks were batched, and %d are not ACKed", batched, len(s.unacked.slots))
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for %d chunks", allocations, count)
	}
}
