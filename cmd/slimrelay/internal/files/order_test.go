package files

import (
	"math"
	"slices"
	"testing"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/testing/pieces"
	"slimhub/internal/vfs/tree"
)

func TestTheLaterSendWinsWhateverTheClockSays(t *testing.T) {
	send := func(second int64, counter uint32, text string) []format.Piece {
		all := pieces.Transfer(second, file("f", text))
		for i := range all {
			all[i].Counter = counter
		}
		return all
	}
	for name, c := range map[string]struct {
		counters [2]uint32
		arrival  Arrival
		wins     bool
	}{
		"no counter, and behind on the same hub":    {[2]uint32{0, 0}, Arrival{"hub-a", 9}, true},
		"a new counter, and behind on the same hub": {[2]uint32{1, 2}, Arrival{"hub-a", 9}, true},
		"earlier on the same hub":                   {[2]uint32{1, 2}, Arrival{"hub-a", 1}, false},
		"earlier by the same counter":               {[2]uint32{1, 1}, Arrival{"hub-a", 9}, false},
		"nothing but the clock to go by":            {[2]uint32{0, 0}, Arrival{"hub-b", 9}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.arrival.Seq = 5
			r.receive(send(1_800_000_000, c.counters[0], "from 2027")...).Want(t)
			r.arrival = c.arrival
			if report := r.receive(send(1, c.counters[1], "from 1970")...); !c.wins {
				report.Want(t, "came from an earlier transfer")
				r.wantOnly(file("f", "from 2027"))
				return
			}
			r.wantOnly(file("f", "from 1970"))
			r.arrival.Seq++
			r.receive(send(2, c.counters[1], "later in 1970")...).Want(t)
			r.wantOnly(file("f", "later in 1970"))
		})
	}
}

func TestRoundsAreComparedPathByPath(t *testing.T) {
	r := newRig(t)
	first := pieces.Round(1, 0, file("a", "1"), file("b", "1"))
	second, third := pieces.Round(2, 1, file("a", "2"), file("b", "2")), pieces.Round(3, 2, file("b", "3"))
	r.receive(first...).Want(t)
	r.receive(third...).Want(t, "have not all come")
	r.receive(second...).Want(t)
	r.wantOnly(file("a", "2"), file("b", "3"))

	// The watcher is killed in its fourth round, and sends that file again in the fifth.
	killed := pieces.Round(4, 3, big, file("a", "4"))
	r.receive(killed[0]).Want(t, "is incomplete")
	r.receive(pieces.Round(5, 3, big)...).Want(t)
	r.receive(slices.Concat(killed, first, second[:1])...).Want(t)
	r.wantOnly(file("a", "2"), file("b", "3"), big)
	if w := r.state.watcherOf("source", 1); len(r.state.Transfers)+len(w.Ahead) > 0 || len(w.Over) != 1 {
		t.Errorf("%d rounds and %+v are remembered", len(r.state.Transfers), w)
	}
}

// oldFolder holds only the times that a signed count of seconds in 32 bits can, as ext3 does.
type oldFolder struct{ tree.Folder }

func (f oldFolder) Enter(name string) (tree.Folder, error) {
	folder, err := f.Folder.Enter(name)
	return oldFolder{folder}, err
}

func (f oldFolder) Rename(name string, to tree.Folder, newName string) error {
	return f.Folder.Rename(name, to.(oldFolder).Folder, newName)
}

func (f oldFolder) SetTime(name string, modifiedNs int64) error {
	return f.Folder.SetTime(name, min(modifiedNs, math.MaxInt32*int64(time.Second)))
}

func TestATimeThatTheFileSystemCannotHoldIsTold(t *testing.T) {
	r, entries := newRig(t), []format.Entry{file("file", "text"), folder("folder")}
	r.top = oldFolder{r.top}
	for i := range entries {
		entries[i].ModifiedNs = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()
	}
	r.receive(pieces.Transfer(1, entries...)...).Want(t, `"file" has another time than 2100-01-01`, `"folder" has another time`)
}
