// Known kinds of failure: damaged, missing and stale files.

package fuzz

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs/cell"
)

func TestALostSegmentIsNamedAndTheRestIsServed(t *testing.T) {
	harms := map[string]func(path string) error{
		"zeroed":    func(path string) error { return os.WriteFile(path, make([]byte, simhub.SegmentBytes), 0o600) },
		"cut short": func(path string) error { return os.Truncate(path, 5000) },
		"missing":   os.Remove,
	}
	for harm, do := range harms {
		for number, lost := range map[int][]int{1: numbers(5, 8), 2: numbers(9, 10)} {
			for _, running := range []bool{false, true} {
				if running && number == 2 { // the open segment: a running hub stops, as faults_folder_test.go shows
					continue
				}
				r, name := simhub.InDir(t, t.TempDir()).Open(), cell.SegmentFile(number)
				r.Send(1900, numbers(1, 10)...)
				if !running {
					r.Stop()
				}
				r.Must(do(filepath.Join(r.Options.Dir, name)))
				if !running {
					if report := r.Verify(); !report.Damaged() || report.Faults[0].File != name {
						t.Errorf("%s %s: verify says %+v", name, harm, report.Faults)
					}
					r.Open()
				}
				rest := without(numbers(1, 10), lost)
				r.Expect(name+" "+harm, r.Held(), rest...)
				if got := r.Losses(); !slices.Equal(seqsLost(got, "corrupt"), lost) || int(r.Status().Corrupt) != len(lost) || !strings.Contains(r.Logs.String(), name) {
					t.Errorf("%s %s: losses %+v, and this log:\n%s", name, harm, got, &r.Logs)
				}
				r.Send(1900, lost...)
				r.Stop()
				r.Expect("after sending again", r.Open().Held(), append(rest, lost...)...)
			}
		}
	}
}

// seqsLost lists the seqs that the losses of one reason span.
func seqsLost(losses []hub.Loss, reason string) (seqs []int) {
	for _, loss := range losses {
		if loss.Reason == reason {
			seqs = append(seqs, numbers(int(loss.FirstSeq), int(loss.LastSeq))...)
		}
	}
	return seqs
}

func flipPayloadOf(r *simhub.Rig, n, size int) {
	path := filepath.Join(r.Options.Dir, cell.SegmentFile(0))
	contents, err := os.ReadFile(path)
	r.Must(err)
	contents[bytes.Index(contents, simhub.Payload(n, size))+size/2] ^= 4
	r.Must(os.WriteFile(path, contents, 0o600))
}

func TestADamagedRecordIsPassedOverOnce(t *testing.T) {
	r := simhub.InDir(t, t.TempDir()).Open()
	r.Send(1900, numbers(1, 6)...)
	flipPayloadOf(r, 2, 1900)
	r.SetConsumer(true)
	for range 2 {
		r.Replay()
		r.Expect("pushed", r.Pushed(), 1, 3, 4, 5, 6)
	}
	if got := r.Status().Corrupt; got != 1 || strings.Count(r.Logs.String(), "damaged chunks") != 1 {
		t.Errorf("%d counted, and this log:\n%s", got, &r.Logs)
	}
}

func TestARepeatOfADamagedChunkIsStored(t *testing.T) {
	r := simhub.InDir(t, t.TempDir()).Open()
	r.Send(1900, numbers(1, 6)...)
	flipPayloadOf(r, 2, 1900)
	if answers := r.Send(1900, 1, 2); !answers[0].Duplicate || answers[1].Duplicate || r.Status().Corrupt != 1 {
		t.Errorf("%+v", answers)
	}
	r.Expect("pending", r.Held(), 1, 3, 4, 5, 6, 2)
}

func TestSegmentsAreTrustedOverOlderSideFiles(t *testing.T) {
	s := newSample(t)
	for _, stale := range []func(string) []byte{s.earlier.Contents, func(string) []byte { return nil }} {
		r := simhub.OnDisk(t, s.disk.Clone())
		r.Options.OnFull = hub.Reject
		for _, name := range []string{cell.RingFile, cell.AckedFile, cell.LossesFile} {
			r.Disk.Replace(name, stale(name))
		}
		held := r.Open().Held()
		r.Expect("lost", without(s.pending, held))
		lastSeq := r.Status().LastSeq
		r.Settle(held...)
		r.Send(100, s.last+1)
		if chunk, _, _ := r.Get(simhub.ID(s.last + 1)); chunk.Seq <= lastSeq || lastSeq != uint64(s.last) {
			t.Errorf("seq %d follows %d, and %d were stored", chunk.Seq, lastSeq, s.last)
		}
	}
}

func TestSeqIsNotReusedOnceEverythingIsConfirmed(t *testing.T) {
	r := simulated(t).Open()
	loseSegments := func() {
		r.CutPower()
		for number := range 32 {
			r.Disk.Replace(cell.SegmentFile(number), nil)
		}
	}
	var last uint64
	for n, stop := range []func(){r.Stop, r.CutPower, r.Kill, loseSegments, r.Stop} {
		r.Send(100, n)
		chunk, _, _ := r.Get(simhub.ID(n))
		if chunk.Seq <= last {
			t.Fatalf("seq %d follows %d", chunk.Seq, last)
		}
		last = chunk.Seq
		r.Settle(n)
		stop()
		if got := r.Open().Status().LastSeq; got != last {
			t.Fatalf("last_seq is %d, not %d", got, last)
		}
	}
}
