// Fuzz targets for recovery. The input is a list of mutations of a sound ring, since random bytes
// never get past a checksum.

package fuzz

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"runtime"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"

	"slimhub/hub"
	"slimhub/index"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs/cell"
	"slimhub/internal/vfs/sim"
)

// mutationBytes encode one mutation: kind, file, offset (3), length (2), value.
const mutationBytes = 8

func (s sample) mutate(disk *sim.Disk, names []string, m []byte) {
	name, other := names[int(m[1])%len(names)], names[int(m[7])%len(names)]
	contents := disk.Contents(name)
	if len(contents) == 0 {
		return
	}
	offset := (int(m[2]) | int(m[3])<<8 | int(m[4])<<16) % len(contents)
	span := contents[offset:min(offset+1+int(binary.LittleEndian.Uint16(m[5:])), len(contents))]
	switch m[0] % 8 {
	case 0:
		span[0] ^= m[7]
	case 1:
		copy(span, bytes.Repeat(m[7:8], len(span)))
	case 2:
		contents = contents[:offset]
	case 3:
		contents = nil
	case 4:
		contents = s.earlier.Contents(name)
	case 5: // a write that never reached the disk
		copy(span, s.earlier.Contents(name)[offset:])
	case 6: // a write that reached the wrong file
		from := s.disk.Contents(other)
		copy(span, from[offset%len(from):])
	case 7:
		forgeCell(contents[offset-offset%cell.SectorBytes:], int(m[5]), m[7])
	}
	disk.Replace(name, contents)
}

// forgeCell changes a byte of a cell's body and corrects the checksum, to reach the checks behind it.
func forgeCell(envelope []byte, at int, xor byte) {
	if len(envelope) < cell.CellOverheadBytes || !bytes.HasPrefix(envelope, []byte("SLIMHUB")) {
		return
	}
	if length := int(binary.LittleEndian.Uint32(envelope[12:])); length > 0 && length+cell.CellOverheadBytes <= len(envelope) {
		envelope[40+at%length] ^= xor
		binary.LittleEndian.PutUint64(envelope[40+length:], xxhash.Sum64(envelope[:40+length]))
	}
}

func FuzzRecovery(f *testing.F) {
	usual, dense := newSample(f), newSampleFor(f, 64)
	names, _ := usual.disk.List()
	for kind := range byte(8) {
		for _, file := range []byte{0, 1, 2, 3, 8, 30} {
			mutation := []byte{kind, file, 0, 32 * (kind & 1), 0, 24, 1, 0x55}
			f.Add(mutation)
			f.Add(append(mutation, 0))
		}
	}
	f.Fuzz(func(t *testing.T, mutations []byte) {
		s := usual
		if len(mutations)%2 == 1 { // a spare byte chooses the other format
			s = dense
		}
		r := simhub.OnDisk(t, s.disk.Clone())
		forged := false
		for m := range slices.Chunk(mutations[:min(len(mutations), 16*mutationBytes)], mutationBytes) {
			if len(m) == mutationBytes {
				s.mutate(r.Disk, names, m)
				forged = forged || m[0]%8 == 7
			}
		}
		defer boundAllocation(t)()
		r.Options.OnFull, r.Options.TTL = hub.Reject, 0
		_, checkErr := hub.Check(hub.CheckOptions{Payloads: true, Machine: r.Options.Machine})
		var err error
		r.Hub, err = hub.Open(r.Options)
		if err != nil {
			if !forged && checkErr == nil {
				t.Fatalf("verify reads a ring that does not open: %v", err)
			}
			return
		}
		held := r.Held()
		if slices.ContainsFunc(held, func(n int) bool { return n < 1 || n > s.last }) {
			t.Fatalf("chunks that were never stored: %v", held)
		}
		if forged { // a sound cell that lies can disorder a ring; it must only do no worse
			_, _ = r.Offer(4000, s.last+1, s.last+2, s.last+3)
			return
		}
		r.Settle(held...)
		fresh := simhub.Range(s.last+1, s.last+3)
		r.Send(4000, fresh...)
		r.CutPower()
		r.Expect("pending in the mended ring", r.Open().Held(), fresh...)
	})
}

// boundAllocation fails the test if far more was allocated, by the time its result is called, than
// the sample ring explains.
func boundAllocation(t *testing.T) func() {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	return func() {
		runtime.ReadMemStats(&after)
		if after.TotalAlloc-before.TotalAlloc > 64<<20 {
			t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func FuzzAckedFile(f *testing.F) {
	const slots, confirmed = 40, 60
	log, ringID := slog.New(slog.DiscardHandler), hub.ID{1}
	open := func(t testing.TB, disk *sim.Disk, slots int) *index.Acked {
		set, err := index.OpenAcked(disk, ringID, slots, 1, log)
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	add := func(t testing.TB, set *index.Acked, numbers ...int) {
		for _, n := range numbers {
			if err := set.Add(simhub.ID(n), int64(n)); err != nil {
				t.Fatal(err)
			}
		}
		if err := set.Sync(); err != nil {
			t.Fatal(err)
		}
		_ = set.Close()
	}
	sound := sim.New(1)
	add(f, open(f, sound, slots), simhub.Range(1, confirmed)...)
	contents := sound.Contents(cell.AckedFile)
	header, body := contents[:64], contents[cell.BlockBytes:]
	f.Add(header, body, uint8(slots-1))
	f.Add(header[:9], body[:700], uint8(7))

	f.Fuzz(func(t *testing.T, header, body []byte, size uint8) {
		defer boundAllocation(t)()
		disk, contents := sim.New(1), make([]byte, cell.BlockBytes)
		copy(contents, header)
		disk.Replace(cell.AckedFile, append(contents, body...))
		set := open(t, disk, int(size)+1)
		for n := range 2 * confirmed {
			if at, ok := set.ConfirmedAt(simhub.ID(n)); ok && (n <= confirmed-slots || n > confirmed || at != int64(n)) {
				t.Fatalf("id %d is in the set, at %d", n, at)
			}
		}
		add(t, set, 1000)
		set = open(t, disk, int(size)+1)
		if _, ok := set.ConfirmedAt(simhub.ID(1000)); !ok {
			t.Fatal("the mended set forgot a new id")
		}
		_ = set.Close()
	})
}
