package sim

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"syscall"
	"testing"

	"slimhub/internal/vfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func filled(value byte, size int) []byte { return bytes.Repeat([]byte{value}, size) }

// withFile returns a disk that durably holds "f": size bytes of ones.
func withFile(t *testing.T, seed uint64, size int) (*Disk, vfs.File) {
	d := New(seed)
	file, err := d.Open("f", vfs.Create)
	must(t, err)
	must(t, vfs.WriteSync(file, filled(1, size), 0))
	must(t, d.SyncDir())
	return d, file
}

func write(t *testing.T, file vfs.File, p []byte, offset int64) {
	_, err := file.WriteAt(p, offset)
	must(t, err)
}

func TestAPowerCutKeepsAnyVersionOfEachUnsyncedSectorAndTearsNone(t *testing.T) {
	outcome := func(seed uint64) [2]byte {
		d, file := withFile(t, seed, 3*sectorBytes)
		write(t, file, filled(2, 2*sectorBytes), 0)
		write(t, file, filled(3, 2*sectorBytes), 0)
		d.CutPower()
		got := d.Contents("f")
		if want := slices.Concat(filled(got[0], sectorBytes), filled(got[sectorBytes], sectorBytes), filled(1, sectorBytes)); !bytes.Equal(got, want) {
			t.Fatalf("seed %d tore a sector, or harmed one that was not written", seed)
		}
		return [2]byte{got[0], got[sectorBytes]}
	}
	seen := map[[2]byte]bool{}
	for seed := range uint64(1000) {
		first := outcome(seed)
		seen[first] = true
		if outcome(seed) != first {
			t.Fatalf("seed %d does not replay", seed)
		}
	}
	if len(seen) != 9 {
		t.Errorf("of three versions of two sectors, only these came: %v", seen)
	}
}

func TestAKillKeepsThePageCacheAndEndsAllChanges(t *testing.T) {
	d, file := withFile(t, 1, 10)
	write(t, file, filled(2, 10), 0)
	d.Kill()
	if err := vfs.WriteSync(file, filled(3, 10), 0); !errors.Is(err, ErrKilled) {
		t.Error(err)
	}
	d.Restart()
	cached := d.Contents("f")
	d.CutPowerKeepingNothing()
	if durable := d.Contents("f"); !bytes.Equal(cached, filled(2, 10)) || !bytes.Equal(durable, filled(1, 10)) {
		t.Errorf("after the kill %v, and after the power cut %v", cached, durable)
	}
}

func TestAFailedSyncLeavesPagesThatNoLaterSyncWrites(t *testing.T) {
	lost := 0
	for seed := range uint64(50) {
		d, file := withFile(t, seed, 10)
		write(t, file, filled(2, 10), 0)
		d.FailChange(1, syscall.EIO)
		if err := file.Sync(); !errors.Is(err, syscall.EIO) || d.Contents("f")[0] != 2 {
			t.Fatalf("%v, and a reader sees %v", err, d.Contents("f"))
		}
		must(t, file.Sync())
		d.DropCaches()
		if d.Contents("f")[0] == 1 {
			lost++
		}
	}
	if lost == 0 || lost == 50 {
		t.Errorf("%d of 50 writes were lost", lost)
	}
}

func TestNamesAndSizesAreDurableOnlyAfterTheirSync(t *testing.T) {
	for _, synced := range []bool{false, true} {
		d, file := withFile(t, 1, 10)
		must(t, file.Allocate(100))
		must(t, d.Rename("f", "g"))
		name, size := "f", 10
		if synced {
			must(t, errors.Join(file.Sync(), d.SyncDir()))
			name, size = "g", 100
		}
		d.CutPowerKeepingNothing()
		if names, _ := d.List(); !slices.Equal(names, []string{name}) || len(d.Contents(name)) != size {
			t.Errorf("synced %v: %v, with %d bytes", synced, names, len(d.Contents(name)))
		}
	}
}

func TestAnOutageFailsExactlyTheCallsThatItCovers(t *testing.T) {
	d, file := withFile(t, 1, 10)
	d.FailReads(1, 2)
	d.FailOpens(2, 1)
	for i, want := range [][2]error{{nil, nil}, {syscall.EIO, nil}, {syscall.EIO, syscall.EMFILE}, {nil, nil}} {
		d.WithSoundReads(func() {
			must(t, vfs.With(d, "f", vfs.ReadOnly, func(f vfs.File) error { return vfs.ReadPadded(f, make([]byte, 1), 0) }))
		})
		_, readErr := file.ReadAt(make([]byte, 1), 0)
		if _, openErr := d.Open("f", vfs.ReadOnly); !errors.Is(readErr, want[0]) || !errors.Is(openErr, want[1]) {
			t.Errorf("call %d: %v and %v", i, readErr, openErr)
		}
	}
}

func TestABadBlockOutlivesPowerCutsUntilItIsWrittenWhole(t *testing.T) {
	d, file := withFile(t, 1, 3*blockBytes)
	d.BreakBlock("f", blockBytes+7)
	d.CutPower()
	write(t, file, filled(2, blockBytes-1), blockBytes)
	p := make([]byte, 3*blockBytes)
	if _, err := file.ReadAt(p[:1], 0); !errors.Is(err, syscall.EIO) || file.ReadMapped(p[:1], 0) {
		t.Errorf("a sound block of the same folio, through the page cache: %v", err)
	}
	if n, err := file.ReadDirect(p, 10); n != blockBytes-10 || !errors.Is(err, syscall.EIO) || file.ReadMapped(p[:1], 2*blockBytes-1) {
		t.Errorf("into the block: %d bytes, %v", n, err)
	}
	if n, err := file.ReadDirect(p, 2*blockBytes); n != blockBytes || !errors.Is(err, io.EOF) {
		t.Errorf("after the block: %d bytes, %v", n, err)
	}
	write(t, file, filled(2, blockBytes), blockBytes)
	must(t, vfs.ReadPadded(file, p, 0))
}

func TestACloneAndItsOriginalDoNotShareWrites(t *testing.T) {
	d, file := withFile(t, 1, 10)
	clone := d.Clone()
	must(t, vfs.WriteSync(file, filled(2, 10), 0))
	if clone.Contents("f")[0] != 1 || d.Contents("f")[0] != 2 {
		t.Errorf("the clone has %v, and the original %v", clone.Contents("f"), d.Contents("f"))
	}
}
