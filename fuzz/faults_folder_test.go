// Known kinds of failure: a folder that is deleted, moved, swapped or copied under a running hub.

package fuzz

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
	"slimhub/internal/vfs/sim"
)

// otherRing returns the folder of a stopped ring whose first four segments hold chunks.
func otherRing(t *testing.T) string {
	r := simhub.InDir(t, t.TempDir()).Open()
	r.Send(1900, numbers(101, 116)...)
	r.Stop()
	return r.Options.Dir
}

func copyOver(from, to string) error {
	contents, err := os.ReadFile(from)
	return errors.Join(err, os.WriteFile(to, contents, 0o600))
}

func TestNoACKLeavesForAFileThatTheNextStartWouldNotFind(t *testing.T) {
	open, other, empty := "/"+cell.SegmentFile(0), otherRing(t), simhub.InDir(t, t.TempDir()).Open()
	empty.Stop()
	for name, harm := range map[string]func(dir string) error{
		"all deleted":         os.RemoveAll,
		"segment deleted":     func(dir string) error { return os.Remove(dir + open) },
		"segment emptied":     func(dir string) error { return os.Truncate(dir+open, 0) },
		"segment copied over": func(dir string) error { return copyOver(other+open, dir+open) },
		"ring file replaced": func(dir string) error {
			return errors.Join(os.Remove(dir+"/"+cell.RingFile), copyOver(other+"/"+cell.RingFile, dir+"/"+cell.RingFile))
		},
		"folder renamed": func(dir string) error { return os.Rename(dir, dir+".moved") },
		"folder swapped for its copy": func(dir string) error {
			return errors.Join(os.Rename(dir, dir+".moved"), os.CopyFS(dir, os.DirFS(dir+".moved")))
		},
	} {
		// A small sync, a duplicate alone, a sync beside the writer, a move to the next segment, and no put.
		for _, puts := range []struct{ size, number int }{{100, 2}, {100, 1}, {4000, 2}, {simhub.MaxChunkBytes, 2}, {}} {
			r := simhub.InDir(t, filepath.Join(t.TempDir(), "ring"))
			r.Must(os.CopyFS(r.Options.Dir, os.DirFS(empty.Options.Dir))) // quicker than creating it
			r.Open().Send(100, 1)
			r.Must(harm(r.Options.Dir))
			answers, err := simhub.Receipts{{Refusal: hub.IO}}, error(nil)
			if puts.size > 0 {
				answers, err = r.Offer(puts.size, puts.number)
			} else {
				err = r.Tick()
			}
			if !errors.Is(err, vfs.ErrMoved) || answers[0].Refusal != hub.IO || !r.Status().Stopped {
				t.Errorf("%s, %+v: %+v, %v", name, puts, answers, err)
			}
		}
	}
}

func TestNoWriteReachesAnotherRingsSegment(t *testing.T) {
	other := otherRing(t)
	// The hub comes to segment 2 to fill it, and to segment 0 to repair what looks like damage.
	for number, reach := range map[int]func(*simhub.Rig) error{
		2: func(r *simhub.Rig) error { _, err := r.Offer(1900, numbers(7, 12)...); return err },
		0: func(r *simhub.Rig) error { _, err := pull(r); return err },
	} {
		r, name := simhub.InDir(t, t.TempDir()).Open(), cell.SegmentFile(number)
		r.Send(1900, numbers(1, 6)...)
		r.Must(copyOver(filepath.Join(other, name), filepath.Join(r.Options.Dir, name)))
		if err := reach(r); !errors.Is(err, vfs.ErrMoved) || r.Status().Corrupt > 0 {
			t.Errorf("%s: %v, with %d chunks given up", name, err, r.Status().Corrupt)
		}
		r.Stop()
		if folderContents(t, r.Options.Dir)[name] != folderContents(t, other)[name] {
			t.Errorf("%s was written", name)
		}
	}
}

func TestADuplicateIsNotACKedFromADeletedSegment(t *testing.T) {
	r := simhub.InDir(t, t.TempDir()).Open()
	r.Send(1900, numbers(1, 6)...)
	r.Send(1900, 1) // the hub now has the file open
	r.Must(os.Remove(filepath.Join(r.Options.Dir, cell.SegmentFile(0))))
	if r.Send(1900, 1)[0].Duplicate {
		t.Error("it was ACKed as a duplicate")
	}
	r.Stop()
	r.Expect("pending", r.Open().Held(), 5, 6, 1)
}

func TestRequireRingCreatesNothing(t *testing.T) {
	for name, file := range map[string]string{"missing": "", "empty": "", "a marker": "NOT_MOUNTED", "a creation cut short": cell.RingFile + cell.DraftSuffix} {
		parent := t.TempDir()
		r := simhub.InDir(t, parent)
		if name == "missing" {
			r = simhub.InDir(t, parent+"/ring")
		} else if file != "" {
			r.Must(os.WriteFile(filepath.Join(parent, file), nil, 0o600))
		}
		before := folderContents(t, parent)
		r.Options.RequireRing = true
		if _, err := hub.Open(r.Options); !errors.Is(err, hub.ErrNoRing) || !maps.Equal(before, folderContents(t, parent)) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestANewRingIDSurvivesACrashAtEveryChange(t *testing.T) {
	s := newSample(t)
	oldID := simhub.OnDisk(t, s.disk.Clone()).Verify().RingID
	ids := map[bool]int{}
	for nth, done := 1, false; !done; nth++ {
		for seed := range uint64(3) {
			r := simhub.OnDisk(t, s.disk.Clone())
			r.Disk.Reseed(uint64(nth)<<8 | seed)
			r.Disk.FailChange(nth, sim.ErrKilled)
			newID, err := hub.NewRingID(hub.CheckOptions{Machine: r.Disk.Machine(&r.Clock)})
			done = err == nil
			if !done && !errors.Is(err, sim.ErrKilled) {
				t.Fatal(err)
			}
			r.Disk.CutPower()
			r.Expect("pending", r.Open().Held(), s.pending...)
			got := r.Status().RingID
			if (got != oldID && got != newID) || (done && got == oldID) || len(r.Losses()) != 1 || !r.Send(900, 290)[0].Duplicate {
				t.Fatalf("after a crash at change %d: id %x, losses %+v", nth, got, r.Losses())
			}
			ids[got == oldID]++
			r.CutPower()
			if r.Verify().RingID != got {
				t.Fatalf("after a crash at change %d, the id did not last", nth)
			}
		}
	}
	if ids[true] == 0 || ids[false] <= 3 {
		t.Errorf("crashes left the old id %d times, and the new one %d", ids[true], ids[false]-3)
	}
}

func TestTheStepToFormat2SurvivesACrashAtEveryChange(t *testing.T) {
	s := newSample(t)
	victim, versions := s.pending[0], map[int]int{}
	for nth, done := 1, false; !done; nth++ {
		for seed := range uint64(8) {
			r := simhub.OnDisk(t, s.disk.Clone()).Open()
			old := r.Losses()
			r.Disk.Reseed(uint64(nth)<<8 | seed)
			r.Disk.FailChange(nth, sim.ErrKilled)
			_, _, err := r.Drop([]hub.ID{simhub.ID(victim)})
			done = errors.Join(err, r.Close()) == nil
			r.Disk.CutPower()
			version := r.Verify().FormatVersion
			versions[version]++
			held, losses := r.Open().Held(), r.Losses()
			r.Expect("pending", without(held, []int{victim}), s.pending[1:]...)
			if len(losses) != version || losses[0] != old[0] || (version == 1 && !slices.Contains(held, victim)) || (err == nil && slices.Contains(held, victim)) {
				t.Fatalf("after a crash at change %d: format %d, losses %+v, pending %v", nth, version, losses, held)
			}
			r.Stop()
		}
	}
	if versions[1] == 0 || versions[2] == 0 {
		t.Errorf("the crashes left these versions: %v", versions)
	}
}

// refusingDisk opens no file for writing.
type refusingDisk struct {
	vfs.Disk
	cause error
}

func (d refusingDisk) Open(name string, mode vfs.Mode) (vfs.File, error) {
	if mode != vfs.ReadOnly {
		return nil, &os.PathError{Op: "open", Path: d.Path(name), Err: d.cause}
	}
	return d.Disk.Open(name, mode)
}

func TestAFolderThatCannotBeWrittenIsNamedWithTheCause(t *testing.T) {
	for cause, advice := range map[error]string{syscall.EROFS: "ReadWritePaths=", syscall.EACCES: "the hub's user"} {
		for _, disk := range []*sim.Disk{sim.New(1), newSample(t).disk} {
			r := simhub.OnDisk(t, disk)
			r.Options.Machine.Disk = refusingDisk{disk, cause}
			_, err := hub.Open(r.Options)
			if !errors.Is(err, cause) || !strings.Contains(err.Error(), " sim/: ") || !strings.Contains(err.Error(), advice) || strings.Contains(r.Logs.String(), "a read failed") {
				t.Errorf("%v\n%s", err, &r.Logs)
			}
		}
	}
}
