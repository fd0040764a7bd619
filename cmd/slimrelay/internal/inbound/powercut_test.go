// Seeded power cuts, kills, and failed writes, syncs and reads, under a receiver on the simulated disk.
//
// The hubs forget a chunk once it is confirmed, and in the end the copy must be identical. So a
// receiver that confirms what a cut then loses fails, and so does one that writes anything twice.

package inbound

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/cmd/slimrelay/internal/stream"
	"slimhub/cmd/slimrelay/internal/testing/pieces"
	"slimhub/internal/vfs/sim"
	"slimhub/internal/vfs/tree"
)

var seeds = flag.Uint64("seeds", 200, "how many seeds the simulation runs")

var hubIDs = []string{"hub-a", "hub-b"}

// A world is a disk, two hubs, and what the disk should come to hold.
type world struct {
	t      *testing.T
	random *rand.Rand
	key    *seal.Key
	disk   *sim.Tree
	// pending has each hub's chunks in order, and confirmed has those that it has let go of.
	pending   [2][]client.Chunk
	confirmed []client.Chunk
	// versions has the entries of each transfer, and streams has the bytes of each stream by the path of its file.
	versions [][]format.Entry
	streams  map[string]string
	// toStdout means that the one stream goes to a file on another file system.
	toStdout bool
	// byNode means that each hub is a node, which follows a log and watches a folder.
	byNode bool
	// turnEffort is 1 if the nodes' turns are so short that most of their work is parked.
	turnEffort int
	// failSyncIn counts down to a sync that fails, and skipSync says whether to take one out.
	failSyncIn int
	skipSync   func() bool
	// moves counts the times that the user has moved the log away.
	moves int
	// faults counts those that stopped a receiver, by their call and cause.
	faults map[string]int
}

// newWorld sends, as the seed decides, files alone, files and streams, or a stream for standard output.
// For some seeds a folder of the copy is another file system.
func newWorld(t *testing.T, key *seal.Key, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), key: key, disk: sim.NewTree(seed), streams: map[string]string{}, faults: map[string]int{}}
	w.disk.SkipSync = func() bool {
		if w.failSyncIn--; w.failSyncIn == 0 {
			w.disk.FailChange(1, syscall.EIO)
		}
		return w.skipSync != nil && w.skipSync()
	}
	if w.byNode = seed%5 == 4; w.byNode {
		if seed%2 == 1 {
			w.disk.Mount(hubIDs[1])
		}
		if seed%3 > 0 {
			w.turnEffort = 1
		}
		w.sendFromNodes()
		return w
	}
	w.toStdout = seed%3 == 2
	if w.toStdout {
		w.disk.Mount("other")
		w.sendStream("other/log", 1)
		w.sendStream("other/log", 2)
		return w
	}
	if seed%6 == 3 {
		w.disk.Mount("a")
	}
	for second := range int64(2) {
		w.sendFolder(second, seed%6 == 1)
		if seed%3 == 1 {
			w.sendStream("log", second)
			w.sendStream(fmt.Sprint("log-", second), second)
		}
	}
	if seed%3 == 1 {
		for _, piece := range w.followLog("log-followed") {
			hub := w.random.IntN(2)
			w.pend(hub, piece)
		}
	}
	return w
}

func (w *world) text(bytesMax int) string {
	text := make([]byte, w.random.IntN(bytesMax))
	for i := range text {
		text[i] = "abcdefghijklmnopqrstuvwxyz01234\n"[w.random.IntN(32)]
	}
	return string(text)
}

// sendFolder sends a version of one folder. With retyping, one of its paths is a folder at first and then a file.
func (w *world) sendFolder(second int64, retyping bool) {
	entries := []format.Entry{
		pieces.Entry(format.File, "top", w.text(2000)), pieces.Entry(format.File, "a/b/deep", w.text(2000)),
		pieces.Entry(format.Folder, "a/b", ""), pieces.Entry(format.Link, "a/link", fmt.Sprint("../top", second)),
		pieces.Entry(format.File, "a/same", strings.Repeat("\x00", pieces.SliceBytes)+"the same each time"), pieces.Entry(format.Folder, "a", ""), pieces.Entry(format.Folder, "hollow", ""),
	}
	entries[1].Mode, entries[2].Mode = 0o400, 0o500
	if retyping && second == 0 {
		entries = append(entries, pieces.Entry(format.File, "turns/in", "inner"), pieces.Entry(format.Folder, "turns", ""))
	} else if retyping {
		entries = append(entries, pieces.Entry(format.File, "turns", "plain"))
	}
	w.versions = append(w.versions, entries)
	w.send(pieces.Transfer(second, entries...))
}

func (w *world) sendStream(file string, second int64) {
	texts := make([]string, 2+w.random.IntN(3))
	for i := range texts {
		texts[i] = w.text(900)
	}
	w.streams[file] += strings.Join(texts, "")
	w.send(pieces.Lines(path.Base(file), second, texts...))
}

// followLog returns three epochs in any order. A follower that is killed sends some of each again, cut in other places.
func (w *world) followLog(file string) (all []format.Piece) {
	texts := []string{w.text(1500), w.text(3), w.text(1500)}
	w.streams[file] = strings.Join(texts, "")
	for range 2 {
		all = append(all, pieces.Epochs(path.Base(file), 400+w.random.IntN(600), texts...)...)
	}
	w.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

func (w *world) pend(hub int, piece format.Piece) {
	chunk := sealAll(w.key, piece)[0]
	chunk.Hub = hubIDs[hub]
	w.pending[hub] = append(w.pending[hub], chunk)
}

// sendFromNodes lets both nodes use the same names and ids. Their two rounds come in any order.
func (w *world) sendFromNodes() {
	w.versions = make([][]format.Entry, 2)
	for hub, node := range hubIDs {
		all := w.followLog(node + "/log")
		for round := range w.versions {
			entries := []format.Entry{pieces.Entry(format.File, "changes", w.text(1500)), pieces.Entry(format.File, "sparse", "data"+strings.Repeat("\x00", 3*pieces.SliceBytes))}
			all = append(all, pieces.Round(int64(round+1), int64(round), entries...)...)
			for _, e := range entries {
				e.Path = path.Join(node, e.Path)
				w.versions[round] = append(w.versions[round], e)
			}
		}
		for _, i := range w.random.Perm(len(all)) {
			w.pend(hub, all[i])
		}
	}
}

// send shuffles a run over the hubs. Each hub gets some of it, and a few pieces go to both.
func (w *world) send(run []format.Piece) {
	id := format.RunID{byte(len(w.pending[0])), byte(len(w.pending[1]))}
	for i, number := range w.random.Perm(len(run)) {
		run[number].Run = id
		chunk, choice := sealAll(w.key, run[number])[0], w.random.IntN(7)
		for hub := range w.pending {
			if chunk.Hub = hubIDs[hub]; i == 0 || choice == 6 || choice%2 == hub {
				w.pending[hub] = append(w.pending[hub], chunk)
			}
		}
	}
}

func (w *world) drained() bool { return len(w.pending[0])+len(w.pending[1]) == 0 }

// A verdict is a broken promise, where any other error is a fault that stopped the receiver.
type verdict struct{ error }

func broken(format string, args ...any) error { return verdict{fmt.Errorf(format, args...)} }

// unfinished matches what a receiver may say when it is stopped while the hubs still hold chunks.
var unfinished = regexp.MustCompile(`(?m)^.*(is incomplete|has no end after|lacks \d+ of its|never came$|have not all come$).*\n`)

// live runs one receiver for some batches. It then ends in good order if orderly, and otherwise just stops.
func (w *world) live(batches int, orderly bool) error {
	ctx, report := context.Background(), &pieces.Report{}
	options := Options{Openers: []seal.Opener{w.key}, ByNode: w.byNode, Folder: w.disk.Top(), Report: report, turnEffort: w.turnEffort}
	if w.toStdout {
		other, err := options.Folder.Enter("other")
		must(w.t, err)
		if options.Stdout, err = other.Open("log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err != nil {
			return err
		}
		options.Name = "log"
		if err := w.syncAsUser(other); err != nil { // the file's name is the shell's business
			return err
		}
	}
	r, err := start(options, hubIDs...)
	if err != nil {
		return err
	}
	for ; batches > 0 && !w.drained(); batches-- {
		var counts [2]int
		for i, hub := range w.random.Perm(2) {
			if i == 0 || w.byNode {
				counts[hub] = min(1+w.random.IntN(3), len(w.pending[hub]))
			}
		}
		batch := slices.Concat(w.pending[0][:counts[0]], w.pending[1][:counts[1]])
		if err := r.handle(ctx, batch); err != nil {
			if r.cutBack() == nil { // as after a kill it is not
				w.moveLogsAway()
			}
			return err
		}
		for _, node := range hubIDs {
			if out := r.outages[node]; errors.Is(out.cause, sim.ErrKilled) {
				return out.cause
			}
		}
		for hub, count := range counts {
			mine := batch[hub*counts[0]:][:count]
			if slices.ContainsFunc(mine, func(c client.Chunk) bool { return c.LeavePending }) {
				if r.outages[hubIDs[hub]].cause == nil {
					return broken("a sound chunk was left on its hub")
				}
			} else if w.random.IntN(8) > 0 { // or else the confirmation is lost
				w.pending[hub], w.confirmed = w.pending[hub][count:], append(w.confirmed, mine...)
			}
		}
	}
	if !orderly || len(r.outages) > 0 {
		return nil
	}
	if w.drained() && r.streams.Undecided() {
		r.streams.EndScan(r.streams.BeginScan(), stream.Reach{Hubs: hubIDs, Every: true})
	}
	if err := r.catchUp(ctx); err != nil || len(r.outages) > 0 {
		return err
	}
	err = r.close(ctx)
	// A process that was killed tells nothing, though this one goes on until its next commit.
	if told := report.String(); !errors.Is(err, sim.ErrKilled) && told != "" && (w.drained() || unfinished.ReplaceAllString(told, "") != "") {
		return broken("it told: %s", told)
	}
	return err
}

// syncAsUser is a sync that is not the receiver's, and so is never taken out.
func (w *world) syncAsUser(folder tree.Folder) error {
	skip := w.disk.SkipSync
	w.disk.SkipSync = nil
	defer func() { w.disk.SkipSync = skip }()
	return folder.Sync()
}

// moveLogsAway is what a user does whose disk has filled.
func (w *world) moveLogsAway() {
	w.disk.Restart()
	w.moves++
	folder := w.disk.Top()
	if w.toStdout {
		folder, _ = folder.Enter("other")
	}
	_ = folder.Rename("log", folder, fmt.Sprint("log.", w.moves)) // there may be none yet
	must(w.t, w.syncAsUser(folder))
}

// checkNames holds at every moment: a file that has its name is one of its versions, whole.
func (w *world) checkNames() error {
	for name, found := range pieces.Read(w.t, w.disk.Top()) {
		growing := strings.HasPrefix(path.Base(name), "log") || strings.HasPrefix(path.Base(name), store.Name)
		if !growing && !found.IsFolder() && !slices.ContainsFunc(slices.Concat(w.versions...), func(e format.Entry) bool { return e.Path == name && found.Is(e) }) {
			return broken("%q has its name, with %v", name, found)
		}
	}
	return nil
}

func (w *world) checkIdentical() error {
	found := pieces.Read(w.t, w.disk.Top())
	for name, want := range w.streams {
		got := ""
		for move := range w.moves {
			moved := fmt.Sprint(name, ".", move+1)
			got += found[moved].Contents
			delete(found, moved)
		}
		if got += found[name].Contents; got != want {
			return broken("the stream %s has %d bytes that are not the %d sent", name, len(got), len(want))
		}
		delete(found, name)
	}
	if w.toStdout {
		return nil
	}
	for _, node := range hubIDs {
		delete(found, node)
	}
	latest := w.versions[len(w.versions)-1]
	if err := pieces.Compare(found, latest...); err != nil {
		return verdict{err}
	}
	return nil
}

// run returns the first broken promise.
func (w *world) run() error {
	for lives := 0; !w.drained() && lives < 40; lives++ {
		switch fault := w.random.IntN(10); {
		case fault < 5:
			w.disk.FailChange(1+w.random.IntN(30), []error{sim.ErrKilled, sim.ErrKilled, sim.ErrKilled, syscall.EIO, syscall.ENOSPC}[fault])
		case fault == 5:
			w.disk.FailReads(w.random.IntN(8), 1)
		case fault < 8:
			w.failSyncIn = 1 + w.random.IntN(12)
		}
		err := w.live(1+w.random.IntN(3), w.random.IntN(4) == 0)
		if errors.As(err, &verdict{}) {
			return err
		} else if failed, ok := errors.AsType[*os.PathError](err); ok {
			w.faults[fmt.Sprint(failed.Op, ": ", failed.Err)]++
		}
		[]func(){w.disk.Restart, w.disk.Restart, w.disk.DropCaches, w.disk.CutPower, w.disk.CutPower, w.disk.CutPowerKeepingNothing}[w.random.IntN(6)]()
		w.disk.Restart()
		w.failSyncIn = 0
		if err := w.checkNames(); err != nil {
			return err
		}
	}
	// With no more faults it must come to an end that a cut cannot undo, and that a late repeat does not disturb.
	for range 2 {
		if err := w.live(1000, true); err != nil {
			return err
		}
		w.disk.CutPower()
		if err := w.checkIdentical(); err != nil {
			return err
		}
		w.pending[0] = []client.Chunk{w.confirmed[w.random.IntN(len(w.confirmed))]}
	}
	return nil
}

func TestWhatIsConfirmedOutlivesEveryFault(t *testing.T) {
	t.Parallel()
	key, faults := readKey(t, "affae6c"), map[string]int{}
	for seed := range *seeds {
		w := newWorld(t, key, seed)
		if err := w.run(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for fault, count := range w.faults {
			faults[fault] += count
		}
	}
	for _, op := range []string{"write", "sync", "syncfs", "create", "rename", "remove", "truncate", "set mode", "set time"} {
		for _, cause := range []error{sim.ErrKilled, syscall.EIO, syscall.ENOSPC} {
			if fault := fmt.Sprint(op, ": ", cause); faults[fault] == 0 {
				t.Errorf("no receiver was stopped by %q", fault)
			}
		}
	}
	if faults["read: "+syscall.EIO.Error()] == 0 {
		t.Error("no receiver was stopped by a read")
	}
}

func TestASeedReplays(t *testing.T) {
	key := readKey(t, "affae6c")
	for seed := range uint64(12) {
		first, second := newWorld(t, key, seed), newWorld(t, key, seed)
		must(t, errors.Join(first.run(), second.run()))
		if first.disk.Changes() != second.disk.Changes() || !maps.Equal(first.faults, second.faults) {
			t.Fatalf("seed %d made %d changes, and then %d", seed, first.disk.Changes(), second.disk.Changes())
		}
	}
}

// syncSites names the line of the relay that is syncing, and the function that called Commit if that did.
func syncSites() (sites []string) {
	callers := make([]uintptr, 10)
	frames := runtime.CallersFrames(callers[:runtime.Callers(4, callers)])
	frame, more := frames.Next()
	for more && !strings.Contains(frame.Function, "slimrelay") {
		frame, more = frames.Next()
	}
	sites = []string{fmt.Sprintf("the sync at %s:%d", path.Base(frame.File), frame.Line)}
	if strings.Contains(frame.Function, "Prepare") {
		for strings.Contains(frame.Function, "Prepare") || strings.HasSuffix(frame.Function, ".Commit") {
			frame, _ = frames.Next()
		}
		sites = append(sites, "the commit in "+path.Base(frame.Function))
	}
	return sites
}

// The syncs are found by watching the receiver, so one that is added later is tried too.
func TestTheSimulationFailsWithoutEachSync(t *testing.T) {
	t.Parallel()
	key, sites := readKey(t, "affae6c"), map[string]bool{}
	for seed := range uint64(24) {
		w := newWorld(t, key, seed)
		w.skipSync = func() bool {
			for _, site := range syncSites() {
				sites[site] = true
			}
			return false
		}
		must(t, w.run())
	}
	if len(sites) < 7 {
		t.Fatalf("found only %v", sites)
	}
	for _, site := range slices.Sorted(maps.Keys(sites)) {
		var err error
		seed := uint64(0)
		for ; err == nil && seed < 1000; seed++ {
			w := newWorld(t, key, seed)
			w.skipSync = func() bool { return slices.Contains(syncSites(), site) }
			err = w.run()
		}
		if err == nil {
			t.Errorf("nothing went wrong without %s", site)
		}
		t.Logf("without %s, seed %d: %.120v", site, seed-1, err)
	}
}
