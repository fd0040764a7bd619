package store_test

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"

	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/cmd/slimrelay/internal/testing/pieces"
	"slimhub/internal/vfs/sim"
	"slimhub/internal/vfs/tree"
)

var (
	must  = pieces.Must
	quiet = slog.New(slog.DiscardHandler)
)

// open returns a store whose state is one text.
func open(t *testing.T, disk *sim.Tree) (*store.Store, *string) {
	t.Helper()
	state := new(string)
	s, err := store.Open(disk.Top(), state, quiet)
	must(t, err)
	return s, state
}

func TestACommitIsWholeOrNothingWhereverItFails(t *testing.T) {
	for _, fault := range []error{sim.ErrKilled, syscall.EIO} {
		for step, committed := 1, false; !committed; step++ {
			for seed := range uint64(20) {
				disk := sim.NewTree(seed)
				s, state := open(t, disk)
				*state = strings.Repeat("written ", 300)
				want := *state
				must(t, tree.WriteFile(s.Parts, "1", os.O_TRUNC, []byte(want)))
				disk.FailChange(step, fault)
				committed = s.Commit() == nil
				disk.CutPower()

				s, state = open(t, disk)
				part, _ := tree.ReadFile(s.Parts, "1")
				if (committed || *state != "") && (*state != want || string(part) != want) {
					t.Fatalf("%v at step %d, seed %d: the state is %.20q and its file %.20q", fault, step, seed, *state, part)
				}
			}
		}
	}
}

func TestOnlyAnEmptyStoreIsRemovedAndItsStateOutlivesIt(t *testing.T) {
	disk := sim.NewTree(1)
	for _, empty := range []bool{true, false} {
		s, state := open(t, disk)
		*state = fmt.Sprint(empty)
		if !empty {
			must(t, tree.WriteFile(s.Aside, "kept", os.O_TRUNC, nil))
		}
		must(t, s.Commit())
		must(t, s.RemoveIfEmpty())
		if names, _ := disk.Top().List(); (len(names) == 0) != empty {
			t.Fatalf("the folder has %q", names)
		}
		if _, state := open(t, disk); *state != fmt.Sprint(empty) {
			t.Fatalf("the state is %q, want %v", *state, empty)
		}
	}
}

func TestADamagedStateIsRefusedAndLeftAsItIs(t *testing.T) {
	disk := sim.NewTree(1)
	open(t, disk)
	self, err := disk.Top().Enter(store.Name)
	must(t, err)
	sound, err := tree.ReadFile(self, "state")
	must(t, err)
	for at := range sound {
		flipped := []byte(string(sound))
		flipped[at]++
		for _, damaged := range [][]byte{flipped, sound[:at]} {
			must(t, tree.WriteFile(self, "state", os.O_TRUNC, damaged))
			_, err := store.Open(disk.Top(), new(string), quiet)
			if left, _ := tree.ReadFile(self, "state"); err == nil || !strings.Contains(err.Error(), "it is damaged") || string(left) != string(damaged) {
				t.Fatalf("damage at byte %d: %v", at, err)
			}
		}
	}
}

func TestProblemsOutliveACutAndAreToldOnce(t *testing.T) {
	disk := sim.NewTree(1)
	s, _ := open(t, disk)
	for i := range 103 {
		s.Problem("problem %d", i)
	}
	must(t, s.Commit())
	disk.CutPowerKeepingNothing()
	s, _ = open(t, disk)
	var report pieces.Report
	s.TellProblems(report.Tell)
	report.Want(t, "problem 0\n", "problem 99\n3 more problems")
	s.TellProblems(report.Tell)
	report.Want(t)
}
