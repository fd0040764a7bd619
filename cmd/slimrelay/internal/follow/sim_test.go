// Seeded kills, power cuts, lost ACKs and rotations. In the end the pieces that hubs have must spell the log.

package follow

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/journal"
	"slimhub/internal/vfs/sim"
)

var seeds = flag.Uint64("seeds", 200, "how many seeds the simulation runs")

type flying struct {
	piece format.Piece
	done  func(error)
}

type world struct {
	machine
	random   *rand.Rand
	disk     *sim.Disk
	follower *Follower
	said     bytes.Buffer

	rotation rotation
	rotating []func()
	writing  *inode
	// banner begins every file, and is no line of the count.
	banner string
	// written are the lines in order. Those in mayLack were destroyed, and for those in mustTell that can be known.
	written           []string
	mayLack, mustTell map[string]bool

	flying []flying
	stored []format.Piece
}

func newWorld(seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 1)), disk: sim.New(seed), mayLack: map[string]bool{}, mustTell: map[string]bool{}}
	w.machine = machine{clock: &sim.Clock{Wall: 1e18, Running: 1}, names: map[string]*inode{}, keepsBirths: seed&16 != 0, between: func() {}}
	w.rotation = rotation{seed&1 != 0, seed&2 != 0, seed&4 != 0, []int{1, 2, 12, 12}[w.random.IntN(4)]}
	w.create("app.log")
	w.reopen()
	return w
}

func (w *world) reopen() {
	if w.writing != nil {
		w.writing.opens--
	}
	w.writing = w.names["app.log"]
	w.writing.opens++
	w.append(w.writing, []byte(w.banner))
}

func (w *world) write(lines int) {
	for range lines {
		line := fmt.Sprint(len(w.written), " ", strings.Repeat("x", w.random.IntN(1<<w.random.IntN(11))), "\n")
		w.written = append(w.written, line)
		w.append(w.writing, []byte(line))
	}
}

func (w *world) destroy(data []byte, knowable bool) {
	for line := range strings.Lines(string(data)) {
		// A file that had only the banner when it was last seen passes for any later one.
		w.mayLack[line], w.mustTell[line] = true, knowable && w.banner == ""
	}
}

func (w *world) startRotating() {
	if len(w.rotating) == 0 {
		w.write(1) // a file that has only its banner cannot be told from the next
		w.writing.syncedBytes = len(w.writing.data)
		w.rotating = w.steps(w.rotation, "app.log", w.reopen, w.destroy)
	}
}

func (w *world) rotateOn(steps int) {
	for ; steps > 0 && len(w.rotating) > 0; steps-- {
		w.rotating[0]()
		w.rotating = w.rotating[1:]
	}
}

func (w *world) rotate() {
	w.rotateOn(100)
	w.startRotating()
	w.rotateOn(100)
}

func (w *world) start() error {
	log := slog.New(slog.NewTextHandler(&w.said, nil))
	state, err := journal.Open(w.disk, log)
	if err != nil {
		return err
	}
	w.follower = &Follower{
		Options: Options{Patterns: []string{"/logs/app.log*"}, Linger: time.Second, State: state, Log: log, Send: w.send},
		files:   &w.machine, clock: w.clock, watch: func(string) {}, dataBytesMax: func(string) int { return 3000 },
	}
	return w.follower.start()
}

func (w *world) send(_ context.Context, piece *format.Piece, done func(error)) error {
	parsed, err := format.ParsePiece(piece.Append(nil), &unpacked)
	parsed.Data = bytes.Clone(parsed.Data)
	w.flying = append(w.flying, flying{parsed, done})
	return err
}

var unpacked format.Unpacked

// deliver lets hubs store some of the pieces that are on their way, in any order.
func (w *world) deliver(count int) {
	for ; count > 0 && len(w.flying) > 0; count-- {
		i := w.random.IntN(len(w.flying))
		w.stored = append(w.stored, w.flying[i].piece)
		w.flying[i].done(nil)
		w.flying = slices.Delete(w.flying, i, i+1)
	}
}

func (w *world) work() error {
	f := w.follower
	for len(f.acks) > 0 {
		_ = f.settle(<-f.acks)
	}
	w.clock.Advance([]time.Duration{time.Second / 2, time.Second, holdTime / 2}[w.random.IntN(3)])
	f.look(w.clock.Running)
	_, _, err := f.advance(context.Background())
	if err == nil && w.random.IntN(3) == 0 {
		err = f.saveAll()
	}
	return err
}

func (w *world) kill(cutPower bool) {
	w.deliver(w.random.IntN(4))
	w.flying, w.follower = nil, nil
	for _, n := range w.all {
		n.opens = 0
	}
	w.writing.opens = 1
	if w.disk.Restart(); !cutPower {
		return
	}
	w.disk.CutPower()
	w.rotateOn(100)
	if w.random.IntN(2) == 1 {
		w.remount()
	}
	for _, n := range w.all {
		if end := max(n.syncedBytes, len(w.banner)); end < len(n.data) {
			w.destroy(n.data[end:], false)
			n.data = n.data[:end:end]
		}
	}
}

func (w *world) run() error {
	w.write(1) // of a log that it only saw empty, the follower cannot know that files came and went
	if err := errors.Join(w.start(), w.work(), w.follower.saveAll()); err != nil {
		return err
	}
	w.between = func() {
		if choice := w.random.IntN(25); choice == 0 {
			w.write(1)
		} else if choice == 1 {
			w.rotateOn(1 + w.random.IntN(3))
		}
	}
	for range 40 {
		var err error
		switch choice := w.random.IntN(20); {
		case choice < 3:
			w.write(w.random.IntN(40))
		case choice < 5:
			w.startRotating()
		case choice < 6:
			w.rotate()
		case choice < 8:
			w.rotateOn(w.random.IntN(20))
		case w.follower == nil && choice < 14:
			err = w.start()
		case w.follower == nil:
		case choice < 15:
			err = w.work()
		case choice < 18:
			w.deliver(w.random.IntN(10))
		case choice < 19:
			w.disk.FailChange(1+w.random.IntN(3), sim.ErrKilled)
		default:
			err = sim.ErrKilled
		}
		if errors.Is(err, sim.ErrKilled) {
			w.kill(w.random.IntN(2) == 0)
		} else if err != nil {
			return err
		}
	}
	w.between = func() {}
	w.rotateOn(100)
	w.disk.FailChange(0, nil)
	if err := w.settleDown(); err != nil {
		return err
	}
	return w.check()
}

// settleDown lets the follower finish, with no more faults.
func (w *world) settleDown() (err error) {
	if w.follower == nil {
		err = w.start()
	}
	for quiet := 0; quiet < 3 && err == nil; quiet++ {
		w.clock.Advance(holdTime)
		if err = w.work(); len(w.flying) > 0 {
			quiet = 0
		}
		w.deliver(len(w.flying))
	}
	return err
}

// assemble is a receiver. It returns the log, and whether the pieces tell of any loss.
func (w *world) assemble() (text string, told bool, err error) {
	epochs := map[int64][]format.Piece{}
	for _, piece := range w.stored {
		epochs[piece.StartedNs] = append(epochs[piece.StartedNs], piece)
	}
	var previousNs int64
	var data []byte
	for _, startedNs := range slices.Sorted(maps.Keys(epochs)) {
		first := epochs[startedNs][0]
		if first.PreviousNs != previousNs || first.PreviousBytes < uint64(len(data)) {
			return "", false, fmt.Errorf("an epoch follows %d with %d bytes, and not %d with %d", first.PreviousNs, first.PreviousBytes, previousNs, len(data))
		}
		told = told || first.PreviousBytes > uint64(len(data)) || first.LostBytes > 0 || first.Flags&format.MoreLost != 0
		previousNs, data = startedNs, nil
		for _, piece := range epochs[startedNs] {
			data = append(data, make([]byte, max(0, int(piece.Offset)+len(piece.Data)-len(data)))...)
			for i, b := range piece.Data {
				if old := data[int(piece.Offset)+i]; old != 0 && old != b || piece.Run != first.Run || piece.Sequel != first.Sequel {
					return "", false, errors.New("one place has meant two things")
				}
			}
			copy(data[piece.Offset:], piece.Data)
		}
		told = told || bytes.IndexByte(data, 0) >= 0
		text += strings.ReplaceAll(string(data), "\x00", "")
	}
	return text, told, nil
}

func (w *world) check() error {
	text, told, err := w.assemble()
	if err != nil {
		return err
	}
	got := slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return line[0] == '#' })
	for _, line := range w.written {
		switch {
		case len(got) > 0 && got[0] == line:
			got = got[1:]
		case !w.mayLack[line]:
			return fmt.Errorf("line %.10q is missing or late: next are %.10q", line, got[:min(3, len(got))])
		case w.mustTell[line] && (!told || !strings.Contains(w.said.String(), "level=ERROR")):
			return fmt.Errorf("line %.10q was destroyed, and one end was not told", line)
		}
	}
	if len(got) > 0 {
		return fmt.Errorf("%d lines came twice, the first %.10q", len(got), got[0])
	}
	if told && len(w.mayLack) == 0 {
		return fmt.Errorf("a loss was told where there was none: %s", &w.said)
	}
	open := 0
	for _, n := range w.all {
		open += n.opens
	}
	if open > 2 {
		return fmt.Errorf("%d files are open besides the writer's", open-1)
	}
	return nil
}

func seeded(seed uint64) *world {
	w := newWorld(seed)
	if seed&8 != 0 { // longer than a mark's head
		w.banner = strings.Repeat("# every file begins like this\n", markBytes/25)
		w.reopen()
	}
	return w
}

func TestEachLineArrivesOnceAndInOrder(t *testing.T) {
	run := func(seed uint64) {
		w := seeded(seed)
		if err := w.run(); err != nil {
			t.Errorf("seed %d, %+v: %v\n%s", seed, w.rotation, err, &w.said)
		}
	}
	for seed := range *seeds {
		run(seed)
	}
	for _, seed := range []uint64{171, 3331, 12671, 13349, 13785} { // each has a copy under way after a remount
		run(seed)
	}
}

func TestTheSimulationFailsIfTheLogIsNotSynced(t *testing.T) {
	for seed := range uint64(200) {
		w := seeded(seed)
		if w.neverSync = true; w.run() != nil {
			return
		}
	}
	t.Fatal("nothing went wrong")
}
