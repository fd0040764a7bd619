// The limits on the client's memory, on the structures that keep them.

package client

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"slimhub/internal/zen"
)

func numbered(n int) (id ID) {
	binary.BigEndian.PutUint64(id[:], uint64(n))
	return id
}

func TestTheWindowsBuffersStayWithinThreeWindows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := window{chunksMax: 64, bytesMax: 1000, slots: map[ID]*slot{}}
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
	w := window{chunksMax: 1, bytesMax: 100, slots: map[ID]*slot{}}
	first := w.add(numbered(1), []byte("first"))
	first.pins++
	w.remove(first)
	if w.add(numbered(2), []byte("other")); string(first.payload()) != "first" {
		t.Errorf("the writer now reads %q", first.payload())
	}
}

func TestALinksBacklogGrowsWithWhatItCarriesAndShrinksWhenItSlows(t *testing.T) {
	chunk := &slot{lone: make([]byte, loneHeaderBytes+64<<10-messageBytes)}
	admitted := func(b backlog) (count int) {
		for b.admit(chunk) {
			count++
		}
		return count
	}
	b := backlog{carried: [2]int64{4 << 20}}
	for period, want := range []int{64, 64, int(zen.PacedBytes >> 16)} {
		if got := admitted(b); got != want {
			t.Errorf("period %d: %d chunks of 64 KiB, want %d", period, got, want)
		}
		b.age(b.periodBegan.Add(backlogPeriod))
	}
	if !b.admit(&slot{lone: make([]byte, 2*zen.PacedBytes)}) || admitted(b) != 0 {
		t.Error("a large chunk must go out, and alone")
	}
}

func TestRecentIDsHoldBetweenOneAndTwoGenerations(t *testing.T) {
	const size = 10
	recent := newRecentIDs(size)
	for n := range 10 * size {
		if !recent.add(numbered(n)) || recent.add(numbered(max(0, n-size+1))) || len(recent.newer)+len(recent.older) > 2*size {
			t.Fatalf("after id %d: %d and %d remembered", n, len(recent.newer), len(recent.older))
		}
	}
}

func TestASharedConsumerAsksForWhatItsHandlerCanDoSoon(t *testing.T) {
	for _, handler := range []struct {
		perCall, perChunk time.Duration
		least, most       int
		asksAhead         bool
	}{
		{0, time.Microsecond, 4096, 200_000, true},
		{0, 10 * time.Millisecond, 5, 20, true},
		{0, time.Second, 1, 2, false},
		{0, 10 * time.Second, 1, 1, false},
		{time.Second, time.Microsecond, 1024, 4096, false},
	} {
		p := pace{chunks: 1}
		for range 30 {
			inHand := min(p.chunks, 2048)
			p.note(inHand, handler.perCall+time.Duration(inHand)*handler.perChunk)
		}
		if p.chunks < handler.least || p.chunks > handler.most || p.asksAhead() != handler.asksAhead {
			t.Errorf("%+v: got %+v", handler, p)
		}
	}
}

func TestTheTwoBuffersOfAConsumerShareTheirMemory(t *testing.T) {
	var spare [][]byte
	inHand, inbox := deliveries{spare: &spare}, deliveries{spare: &spare}
	const count = 8
	for n := range count {
		inHand.add(entry{}, bytes.Repeat([]byte{byte(n)}, blockBytes/2), math.MaxInt64)
	}
	for n := range count {
		inbox.add(entry{}, bytes.Repeat([]byte{0xff}, blockBytes/2), math.MaxInt64)
		if payload := inHand.entries[n].payload; bytes.Count(payload, []byte{byte(n)}) != len(payload) {
			t.Fatalf("chunk %d was overwritten before it was handled", n)
		}
		inHand.release(n + 1)
	}
	if blocks := len(spare) + len(inbox.blocks) + len(inHand.blocks); blocks != count/2+1 {
		t.Errorf("%d blocks, for chunks that fill %d", blocks, count/2)
	}
}
