package files

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/cmd/slimrelay/internal/testing/pieces"
	"slimhub/internal/vfs/sim"
	"slimhub/internal/vfs/tree"
)

var must = pieces.Must

func file(name, data string) format.Entry { return pieces.Entry(format.File, name, data) }
func folder(name string) format.Entry     { return pieces.Entry(format.Folder, name, "") }

var big = file("big", strings.Repeat("0123456789", 200))

type rig struct {
	*testing.T
	*Receiver
	top    tree.Folder
	report pieces.Report
	// arrival is that of the next batch.
	arrival Arrival
}

func newRig(t *testing.T) *rig {
	return &rig{T: t, top: sim.NewTree(1).Top(), arrival: Arrival{Hub: "hub-a"}}
}

// receive is one life of a receiver, with one batch. What it has to tell goes to the report.
func (r *rig) receive(batch ...format.Piece) *pieces.Report {
	r.Helper()
	state := &State{}
	s, err := store.Open(r.top, state, slog.New(slog.DiscardHandler))
	must(r, err)
	r.Receiver, err = NewReceiver(state, s, &progress.Meter{})
	must(r, err)
	must(r, r.AfterCommit())
	for _, piece := range batch {
		must(r, r.Accept(&piece, r.arrival))
	}
	must(r, s.Commit())
	must(r, r.AfterCommit())
	s.TellProblems(r.report.Tell)
	must(r, r.TellMissing(r.report.Tell))
	must(r, s.Commit())
	must(r, r.AfterCommit())
	return &r.report
}

func (r *rig) wantOnly(entries ...format.Entry) {
	r.Helper()
	must(r, pieces.Compare(pieces.Read(r, r.top), entries...))
}

func TestAnIncompleteFileWaitsUnderNoName(t *testing.T) {
	r, transfer := newRig(t), pieces.Transfer(1, big)
	r.receive(slices.Concat(transfer[:1], transfer[2:])...).Want(t, `"big" is incomplete: 1300 of its 2000 bytes came`, "lacks 1 of its 4 chunks")
	r.wantOnly()
	r.receive(transfer[1]).Want(t)
	r.wantOnly(big)
}

func TestAFileDamagedInTheStoreFailsItsCheck(t *testing.T) {
	for _, damage := range []func(parts tree.Folder) error{
		func(parts tree.Folder) error { return tree.WriteFile(parts, "1", os.O_TRUNC, []byte("other bytes")) },
		func(parts tree.Folder) error { return parts.Remove("1") },
	} {
		r, transfer := newRig(t), pieces.Transfer(1, big)
		r.receive(transfer[0]).Want(t, "has no end")
		must(t, damage(r.store.Parts))
		r.receive(transfer[1:]...).Want(t, `"big" failed its check`)
		r.wantOnly()
	}
}

func TestALateTransferReplacesNothingNewer(t *testing.T) {
	r, newer, removed := newRig(t), file("changed", "newer"), file("removed", "only in the first")
	r.receive(pieces.Transfer(2, newer)...).Want(t)
	r.receive(pieces.Transfer(1, file("changed", "old"), removed)...).Want(t, `"changed" came from an earlier transfer`)
	r.wantOnly(newer, removed)
}

func TestSendingAgainCompletesATransferAndLeavesNoPart(t *testing.T) {
	r, gone := newRig(t), file("gone", "only in the first")
	r.receive(pieces.Transfer(1, gone, big)[2:]...).Want(t, `"gone" never came`, `"big" is incomplete`)
	r.receive(pieces.Transfer(2, big)...).Want(t, `"gone" never came`)
	r.receive().Want(t)
	r.wantOnly(big)
	if left, err := r.store.Parts.List(); err != nil || len(left) > 0 {
		t.Errorf("the parts %q are left: %v", left, err)
	}
}

func TestWhatChangesItsTypeIsSetAsideOnce(t *testing.T) {
	asFolder := []format.Entry{file("x/sub/in", "inner"), folder("x/sub"), folder("x")}
	asFolder[2].Mode = 0o500
	asFile, asLink := []format.Entry{file("x", "plain")}, []format.Entry{pieces.Entry(format.Link, "x", "elsewhere")}
	for _, c := range [][2][]format.Entry{{asFile, asFolder}, {asLink, asFolder}, {asFolder, asFile}, {asFolder, asLink}, {asFile, {folder("x")}}} {
		r := newRig(t)
		r.receive(pieces.Transfer(2, c[0]...)...).Want(t)
		for second := range int64(2) {
			r.receive(pieces.Transfer(3+second, c[1]...)...).Want(t)
			r.wantOnly(c[1]...)
			if aside := pieces.Read(t, r.store.Aside); len(aside) != len(c[0]) {
				t.Fatalf("set aside: %v", aside)
			}
		}
		r.receive(pieces.Transfer(1, c[0]...)...).Want(t, "came from an earlier transfer")
		r.wantOnly(c[1]...)
	}
}

func TestAfterACutAnEarlierFileDisplacesNoLaterOne(t *testing.T) {
	for seed := range uint64(100) {
		disk, later := sim.NewTree(seed), file("x", "later")
		r := &rig{T: t, top: disk.Top()}
		r.receive(pieces.Transfer(1, folder("x"))...)
		for _, piece := range slices.Concat(pieces.Transfer(2, file("x/in", "earlier"), folder("x")), pieces.Transfer(3, later)) {
			must(t, r.Accept(&piece, Arrival{Hub: "hub-a"}))
		}
		must(t, r.store.Commit())
		must(t, r.AfterCommit())
		disk.CutPower()
		r.receive().Want(t)
		r.wantOnly(later)
	}
}

func TestNothingIsWrittenOutsideTheFolder(t *testing.T) {
	parent := t.TempDir()
	outside, err := tree.Open(parent)
	must(t, err)
	top, err := tree.Open(filepath.Join(parent, "copy"))
	must(t, err)
	must(t, tree.WriteFile(outside, "precious", os.O_TRUNC, []byte("precious")))
	must(t, top.Symlink(parent, "theirs"))
	before := pieces.Read(t, outside)["precious"]

	entries := []format.Entry{pieces.Entry(format.Link, "sub/top", ".."), file("good", "good"), file("theirs/out", "x"), file("sub/top/out", "x")}
	var refused []string
	for _, path := range []string{"../out", parent + "/out", "sub/../../out", "", ".", "nul\x00", ".slimrelay/state"} {
		entries = append(entries, file(path, "x"), folder(path))
		refused = append(refused, fmt.Sprintf("%q was refused", path))
	}
	for name, target := range map[string]string{"absolute": parent, "up": "..", "sub/up": "../..", "sly": "sub/top/.."} {
		entries = append(entries, pieces.Entry(format.Link, name, target))
		refused = append(refused, fmt.Sprintf("%q was refused", name))
	}
	(&rig{T: t, top: top}).receive(pieces.Transfer(1, entries...)...).Want(t, refused...)

	after := pieces.Read(t, outside)
	if after["precious"] != before || !after["copy/theirs"].IsFolder() || !after["copy/sub/top"].IsFolder() ||
		after["copy/good"].Contents != "good" || len(after) != len([]string{"precious", "copy", "theirs", "theirs/out", "sub", "sub/top", "sub/top/out", "good"}) {
		t.Errorf("the parent folder holds %q", after)
	}
}
