package vfs

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

// Memory that is not aligned gets the same EINVAL as a file system that refuses O_DIRECT.
func TestUncachedWritesAreSeenByEveryReadWhetherOrNotTheyAreRefused(t *testing.T) {
	for _, misalignment := range []int{0, 1} {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatalf("misaligned by %d: %v", misalignment, err)
			}
		}
		disk := Real(t.TempDir()).Disk
		lock, err := disk.Lock(Create)
		must(err)
		f, err := disk.Open("file", Create)
		must(err)
		memory, err := NewMemory(3 * directBytes)
		must(err)
		got, want := make([]byte, 3*directBytes), make([]byte, 3*directBytes)
		must(WriteSync(f, want, 0))
		f.ReadMapped(got, 0) // so that there are pages to go stale

		blocks := memory[misalignment:][:2*directBytes]
		copy(blocks, bytes.Repeat([]byte("uncached"), directBytes))
		copy(want[directBytes:], blocks)
		must(f.WriteUncached(blocks, directBytes))
		if !f.ReadMapped(got, 0) || !bytes.Equal(got, want) {
			t.Errorf("misaligned by %d: the map shows other bytes", misalignment)
		}
		for _, from := range []File{f, PastCache(f)} {
			clear(got)
			if n, err := from.ReadAt(got, 5000); !errors.Is(err, io.EOF) || !bytes.Equal(got[:n], want[5000:]) {
				t.Errorf("misaligned by %d: %T reads %d bytes, %v", misalignment, from, n, err)
			}
		}
		memory.Free()
		must(errors.Join(f.Close(), lock.Close()))
	}
}
