package hub_test

import (
	"archive/zip"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs/cell"
)

var writeFixtures = flag.Bool("write-fixtures", false, "add the fixtures of the current format version; existing ones are never replaced")

// fixtureRing writes what every fixture holds: expired chunks, two laps with stragglers that get
// merged, and a wrapped acknowledged set. The last three chunks come after the last flush.
// From version 2 on, the ring also has a second id, and chunk 983 was dropped. From version 3 on, it
// was made for chunks of 200 bytes.
func fixtureRing(t *testing.T) *simhub.Rig {
	r := simhub.InDir(t, t.TempDir())
	r.Options.TTL, r.Options.SmallestChunkBytes = time.Hour, 200
	r.Open().Send(10, 1, 2)
	r.Pass(time.Hour)
	for n := 3; n < 1000; n += 20 {
		r.Send(10, numbers(n, n+19)...)
		r.Settle(numbers(n+1, n+19)...)
	}
	_, _, err := r.Drop([]hub.ID{simhub.ID(983)})
	r.Must(err)
	r.Stop()
	_, err = hub.NewRingID(hub.CheckOptions{Machine: r.Options.Machine})
	r.Must(err)
	r.Open().Pass(time.Minute)
	r.Send(2000, 1003, 1004, 1005)
	return r
}

func writeFixture(t *testing.T, r *simhub.Rig, stop string) {
	file, err := os.OpenFile(fmt.Sprintf("testdata/format-%d-%s.zip", cell.Version, stop), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	r.Must(err)
	archive := zip.NewWriter(file)
	r.Must(archive.AddFS(os.DirFS(r.Options.Dir)))
	r.Must(archive.Close())
	r.Must(file.Close())
	t.Log("wrote", file.Name())
}

func TestARingOfEveryFormatVersionOpensWhole(t *testing.T) {
	if *writeFixtures {
		r := fixtureRing(t)
		writeFixture(t, r, "killed")
		r.Stop()
		writeFixture(t, r, "clean")
	}
	for version := 1; version <= cell.Version; version++ {
		for _, stop := range []string{"clean", "killed"} {
			r := simhub.InDir(t, t.TempDir())
			archive, err := zip.OpenReader(fmt.Sprintf("testdata/format-%d-%s.zip", version, stop))
			r.Must(err)
			r.Must(os.CopyFS(r.Options.Dir, archive))
			r.Must(archive.Close())
			if report := r.Verify(); len(report.Faults) > 0 || report.Clean != (stop == "clean") || report.FormatVersion != version {
				t.Errorf("format %d, %s: %+v", version, stop, report.Faults)
			}
			expectFixtureContents(t, r.Open(), version)
			r.Stop()
			if got := r.Verify().FormatVersion; got != version {
				t.Errorf("ordinary use took a ring from format %d to %d", version, got)
			}
		}
	}
}

func expectFixtureContents(t *testing.T, r *simhub.Rig, version int) {
	var pending []int
	for n := 3; n < 1000; n += 20 {
		pending = append(pending, n)
	}
	losses := []hub.Loss{{Reason: "expired", Count: 2, FirstSeq: 1, LastSeq: 2, FirstArrivalNs: 1.8e18, LastArrivalNs: 1.8e18}}
	if version >= 2 {
		const arrivalNs = 1.8e18 + int64(time.Hour)
		pending = pending[:len(pending)-1]
		losses = append(losses, hub.Loss{Reason: "dropped", Count: 1, FirstSeq: 983, LastSeq: 983, FirstArrivalNs: arrivalNs, LastArrivalNs: arrivalNs, ID: fmt.Sprintf("%032x", 983)})
	}
	r.Expect("pending", r.Held(), append(pending, 1003, 1004, 1005)...)
	oldest, _, _ := r.Get(simhub.ID(3))
	if s := r.Status(); oldest.Seq != 3 || oldest.ArrivalNs != 1.8e18+int64(time.Hour) || s.OldestPendingAge != time.Minute || s.LastSeq != 1005 {
		t.Errorf("the oldest is seq %d of %d, and the status %+v", oldest.Seq, oldest.ArrivalNs, s)
	}
	if got := r.Losses(); !slices.Equal(got, losses) {
		t.Errorf("losses: %+v", got)
	}
	if got := r.Send(10, 1002, 4); !got[0].Duplicate || got[1].Duplicate {
		t.Errorf("the newest and the oldest confirmed id: %+v", got)
	}
}

func TestAFileOfAnUnknownVersionIsRefusedByName(t *testing.T) {
	for _, name := range []string{cell.RingFile, cell.AckedFile, cell.LossesFile, cell.SegmentFile(5)} {
		r := simhub.InDir(t, t.TempDir()).Open()
		r.Stop()
		path := filepath.Join(r.Options.Dir, name)
		raw, err := os.ReadFile(path)
		r.Must(err)
		end := 40 + binary.LittleEndian.Uint32(raw[12:])
		binary.LittleEndian.PutUint32(raw[8:], 99)
		binary.LittleEndian.PutUint64(raw[end:], xxhash.Sum64(raw[:end]))
		r.Must(os.WriteFile(path, raw, 0o600))
		if _, err := hub.Open(r.Options); err == nil || !strings.Contains(err.Error(), name+": it has format version 99") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
