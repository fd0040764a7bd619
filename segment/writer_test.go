package segment

import (
	"bytes"
	"testing"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/sim"
)

func TestASmallSyncZeroesAheadOnlyWhereNothingWasWritten(t *testing.T) {
	const kib, stale = 1 << 10, 0xff
	g := newGeometry(600*kib, defaultSmallestChunkBytes)
	for name, c := range map[string]struct{ end, touchedTo, wantZerosTo int64 }{
		"untouched":             {end: 100 * kib, touchedTo: 100 * kib, wantZerosTo: 256 * kib},
		"written in a past lap": {end: 100 * kib, touchedTo: 600 * kib, wantZerosTo: 104 * kib},
		"at the file's end":     {end: 520 * kib, touchedTo: 520 * kib, wantZerosTo: 600 * kib},
	} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			disk, payload := sim.New(1), bytes.Repeat([]byte{1}, kib)
			w, err := newWriter(g)
			must(err)
			defer func() { must(w.close()) }()
			file, err := disk.Open("segment", vfs.Create)
			must(err)
			want := bytes.Repeat([]byte{stale}, int(g.segmentBytes))
			must(vfs.WriteSync(file, want, 0))
			must(w.resume(file, seedOf(1, 1), summary{End: uint32(c.end)}))
			w.touchedTo = c.touchedTo

			must(w.add(recordHeader{length: kib}, payload))
			must(w.flushAhead())
			got := disk.Contents("segment")
			copy(want[c.end:], got[c.end:c.end+recordHeaderBytes])
			copy(want[c.end+recordHeaderBytes:], payload)
			clear(want[w.End:c.wantZerosTo])
			if !bytes.Equal(got, want) {
				t.Fatalf("want the record and then zeros to %d, and no other change", c.wantZerosTo)
			}

			_, err = file.WriteAt([]byte{stale}, c.wantZerosTo-1)
			must(err)
			must(w.add(recordHeader{length: 4 * kib}, bytes.Repeat(payload, 4)))
			must(w.flushAhead())
			if last := disk.Contents("segment")[c.wantZerosTo-1]; last == 0 {
				t.Error("the next sync wrote the zeros again")
			}
		})
	}
}
