package segment

import (
	"bytes"
	"log/slog"
	"testing"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
	"slimhub/internal/vfs/sim"
)

// countingDisk counts the bytes that its files read and write past the page cache.
type countingDisk struct {
	vfs.Disk
	written, read int64
}

type countingFile struct {
	vfs.File
	disk *countingDisk
}

func (d *countingDisk) Open(name string, mode vfs.Mode) (vfs.File, error) {
	file, err := d.Disk.Open(name, mode)
	return countingFile{file, d}, err
}

func (f countingFile) WriteUncached(blocks []byte, offset int64) error {
	f.disk.written += int64(len(blocks))
	return f.File.WriteUncached(blocks, offset)
}

func (f countingFile) ReadUncached(blocks []byte, offset int64) (int, error) {
	f.disk.read += int64(len(blocks))
	return f.File.ReadUncached(blocks, offset)
}

func bulkPayload(n int) []byte { return bytes.Repeat([]byte{byte(n)}, 5000+n) }

// newBulkBench has one open segment.
func newBulkBench(t *testing.T) (*bench, *countingDisk) {
	b := &bench{t: t, sim: sim.New(1)}
	disk, machine := &countingDisk{Disk: b.sim}, b.sim.Machine(&sim.Clock{})
	machine.Disk = disk
	b.options = Options{
		Sizes:   Sizes{CapacityBytes: segmentsMin * mib, SegmentBytes: mib, MaxChunkBytes: 8 * kib},
		Machine: machine, Log: slog.New(slog.DiscardHandler), BeforeAllocating: func(int64) error { return nil },
	}
	b.must(b.start())
	t.Cleanup(func() { b.must(b.Abandon()) })
	return b, disk
}

func (b *bench) bulkReader() *Reader {
	reader := b.NewReader()
	b.t.Cleanup(reader.Close)
	return reader
}

func (b *bench) storeRun(first, last int) {
	for n := first; n <= last; n++ {
		_, _, err := b.Append(ID{byte(n)}, bulkPayload(n), Checksum(bulkPayload(n)))
		b.must(err)
	}
	b.must(b.Sync())
}

func (b *bench) readRun(reader *Reader, first, last int) {
	b.t.Helper()
	for n := first; n <= last; n++ {
		e, _, err := reader.Next(uint64(n - 1))
		b.must(err)
		payload := make([]byte, e.Size)
		_, err = reader.Read(e, payload)
		b.must(err)
		if !bytes.Equal(payload, bulkPayload(n)) {
			b.t.Fatalf("chunk %d has other bytes", n)
		}
	}
}

func TestRecordsInBulkAreWrittenOncePastTheCache(t *testing.T) {
	b, disk := newBulkBench(t)
	reader := b.bulkReader()
	for _, run := range [][2]int{{1, 120}, {121, 180}} { // the second begins in a block that the first has part filled
		b.storeRun(run[0], run[1])
		b.readRun(reader, run[0], run[1])
	}
	stored := int64(b.open.End) - b.dataOffset
	if written := disk.written; written < stored || written > stored+12*kib {
		t.Errorf("of %d bytes, %d were written past the cache", stored, written)
	}
}

func TestALiveConsumerOfAFewRecordsDoesNotGoToTheDisk(t *testing.T) {
	b, disk := newBulkBench(t)
	reader := b.bulkReader()
	b.storeRun(1, 1) // this one zeroes ahead
	before := disk.written
	for n := 2; n < 40; n += 10 {
		b.storeRun(n, n+9)
		b.readRun(reader, n, n+9)
	}
	if written, read := disk.written-before, disk.read; written > 0 || read > 0 {
		t.Errorf("%d bytes were written and %d read past the cache", written, read)
	}
}

func TestABadBlockInABulkWriteFailsOnlyItsOwnRecord(t *testing.T) {
	b, _ := newBulkBench(t)
	b.storeRun(1, 120)
	reader := b.bulkReader()
	e, _, err := reader.Next(59)
	b.must(err)
	b.sim.BreakBlock(cell.SegmentFile(0), int(e.offset)+e.Size/2)
	b.readRun(reader, 1, 58)
	if _, err := reader.Read(e, make([]byte, e.Size)); !vfs.Unreadable(err) {
		t.Errorf("the chunk in the bad block gives %v", err)
	}
	b.readRun(reader, 62, 120)
}
