package stream

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/cmd/slimrelay/internal/testing/pieces"
	"slimhub/internal/vfs/sim"
	"slimhub/internal/vfs/tree"
)

var (
	must     = pieces.Must
	lines    = pieces.Lines
	bothHubs = []string{"hub-a", "hub-b"}
	everyHub = Reach{bothHubs, true}
	onlyHubA = Reach{bothHubs[:1], false}
)

// A rig is a receiver that fills a simulated folder.
type rig struct {
	*testing.T
	*Receiver
	disk   *sim.Tree
	log    pieces.Report
	report pieces.Report
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, disk: sim.NewTree(1)}
	r.start()
	return r
}

// start stands for a kill of the receiver, if there is one, and the start of another.
func (r *rig) start() {
	r.Helper()
	state := &State{}
	s, err := store.Open(r.disk.Top(), state, slog.New(slog.NewTextHandler(&r.log, nil)))
	must(r.T, err)
	output, err := NewFolder(state, s)
	must(r.T, err)
	r.Receiver = NewReceiver(state, s, Options{Output: output, GiveUpAfter: time.Hour})
	r.Hubs = bothHubs[:1]
	must(r.T, r.AfterCommit())
}

func (r *rig) accept(hub string, batch ...format.Piece) error {
	for _, piece := range batch {
		if err := r.Accept(r.Context(), &piece, piece.Append(nil), hub); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) commit() {
	r.Helper()
	must(r.T, r.Drain(r.Context()))
	must(r.T, r.store.Commit())
	must(r.T, r.AfterCommit())
}

func (r *rig) deliver(batch ...format.Piece) {
	r.Helper()
	must(r.T, r.accept("hub-a", batch...))
	r.commit()
}

// scan reads the hubs, and finds nothing new.
func (r *rig) scan(reach Reach) {
	r.Helper()
	r.EndScan(r.BeginScan(), reach)
	r.commit()
}

func (r *rig) wantFile(name, want string) {
	r.Helper()
	if got := pieces.Read(r.T, r.disk.Top())[name].Contents; got != want {
		r.Fatalf("%s has %d bytes %.80q, want %d bytes %.80q", name, len(got), got, len(want), want)
	}
}

func (r *rig) wantReport(texts ...string) {
	r.Helper()
	r.store.TellProblems(r.report.Tell)
	r.TellMissing(r.report.Tell, true)
	r.report.Want(r.T, texts...)
}

func TestACutThatAKilledReceiverDidNotSyncIsSyncedByTheNext(t *testing.T) {
	for seed := range uint64(20) {
		r := newRig(t)
		r.disk = sim.NewTree(seed)
		file, err := r.disk.Top().Open("output", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		must(t, err)
		_, err = file.Write([]byte("not committed"))
		must(t, errors.Join(err, r.disk.Top().SyncAll(), file.Truncate(0)))
		info, err := file.Info()
		must(t, err)
		_, err = NewSingle(&State{Lengths: map[string]length{"log": {Inode: info.Inode}}}, r.store, "log", file)
		must(t, err)
		r.disk.CutPower()
		r.wantFile("output", "")
	}
}

func TestRunsAreWrittenInOrderAndOnce(t *testing.T) {
	r := newRig(t)
	r.Hubs = bothHubs
	first, second := lines("log", 1, "a", "b", "c"), lines("log", 2, "d", "e")
	r.deliver(second[1], second[0])
	r.wantFile("log", "") // the other hub may have an earlier run
	r.start()
	must(t, r.accept("hub-b", first[2], first[0]))
	r.deliver(first[1], first[0], second[1])
	r.wantFile("log", "abcde")
	r.wantReport()
}

func TestAGapIsLostOnlyOnceThatIsCertainOrOverdue(t *testing.T) {
	for name, c := range map[string]struct {
		ackedBelow uint64
		read       Reach
		wait       time.Duration
		lost       bool
	}{
		"every hub was read":                 {2, everyHub, 0, true},
		"a hub is away":                      {2, onlyHubA, time.Hour - 1, false},
		"a hub is away for too long":         {2, onlyHubA, time.Hour, true},
		"a hub that delivered it is unknown": {2, Reach{bothHubs[1:], true}, 0, false},
		"no hub has ACKed it":                {1, everyHub, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, run := newRig(t), lines("log", 1, "one\n", "two\n", "three\n")
				run[2].AckedBelow = c.ackedBelow
				r.deliver(run[0], run[2])
				time.Sleep(c.wait)
				if r.WouldLose(r.BeginScan(), c.read) != c.lost {
					t.Error("WouldLose says otherwise")
				}
				r.scan(c.read)
				if !c.lost {
					r.wantReport("1 chunks have not come")
					r.deliver(run[1])
					r.wantFile("log", "one\ntwo\nthree\n")
					return
				}
				r.wantReport("4 bytes from byte 4 are lost")
				r.deliver(run[1])
				r.wantReport("came after they were reported lost")
				r.wantFile("log", "one\nthree\n")
				if aside := pieces.Read(t, r.store.Aside); aside[fmt.Sprintf("log-%x-4", run[1].Run[:4])].Contents != "two\n" {
					t.Errorf("set aside: %v", aside)
				}
			})
		})
	}
}

func TestAHubThatIsAwayHoldsUpOnlyTheStreamsThatMayHaveUsedIt(t *testing.T) {
	r := newRig(t)
	must(t, r.accept("hub-b", lines("used-it", 1, "zero\n")...))
	r.scan(everyHub)
	for _, name := range []string{"never-used-it", "used-it", "has-a-gap"} {
		killed := lines(name, 2, "one\n", "two\n", "three\n", "never sent\n")[:3]
		if name == "has-a-gap" {
			killed = slices.Delete(killed, 1, 2)
		}
		r.deliver(append(killed, lines(name, 3, "next\n")...)...)
	}
	r.scan(onlyHubA)
	r.wantFile("never-used-it", "one\ntwo\nthree\nnext\n")
	r.wantFile("used-it", "zero\none\ntwo\nthree\n")
	r.wantFile("has-a-gap", "one\n")
	r.wantReport(`"never-used-it" (sent from 1970-01-01T00:00:02Z) has no end, so its last bytes may be lost`)
}

func TestASpoolOfSeveralFilesIsCheckedWrittenAndRemoved(t *testing.T) {
	r := newRig(t)
	var texts []string
	for i := range slotsPerFile + 3 {
		texts = append(texts, fmt.Sprintln(i))
	}
	run := lines("log", 1, texts...)
	r.deliver(run[1:]...)
	r.wantReport("1 chunks have not come")

	second := fmt.Sprintf("%x-1", run[0].Run)
	must(t, r.store.Spool.Rename(second, r.store.Aside, "saved"))
	must(t, tree.WriteFile(r.store.Spool, second, os.O_TRUNC, []byte(strings.Repeat("\x00\x00\x00\x09", 25))))
	if err := r.accept("hub-a", run[0]); err == nil || !strings.Contains(err.Error(), "fails its checksum") {
		t.Fatalf("with a damaged spool: %v", err)
	}
	must(t, r.store.Aside.Rename("saved", r.store.Spool, second))
	r.start()
	r.deliver(run[0])
	r.wantFile("log", strings.Join(texts, ""))
	if left, err := r.store.Spool.List(); err != nil || len(left) > 0 {
		t.Fatalf("the spool holds %v: %v", left, err)
	}
}

func TestOnlyWhatWasNotCommittedIsCutFromAFile(t *testing.T) {
	r, run := newRig(t), lines("log", 1, "one\n", "two\n", "three\n")
	top := r.disk.Top()
	must(t, tree.WriteFile(top, "log", os.O_APPEND, []byte("theirs\n")))
	must(t, r.accept("hub-a", run[0]))
	r.start()
	r.wantFile("log", "theirs\n")
	r.deliver(run[0])
	must(t, r.accept("hub-a", run[1]))
	r.start()
	r.wantFile("log", "theirs\none\n")

	must(t, top.Rename("log", top, "log.1"))
	must(t, tree.WriteFile(top, "log", os.O_APPEND, []byte("another, longer file\n")))
	r.start()
	r.deliver(run[1:]...)
	r.wantFile("log", "another, longer file\ntwo\nthree\n")
}

func TestAFileThatCannotBeWrittenHoldsOnlyItsStream(t *testing.T) {
	for cause, spoil := range map[string]func(top tree.Folder) error{
		"permission denied": func(top tree.Folder) error { return top.SetMode("log", 0o400) },
		"something other than a file has its name": func(top tree.Folder) error {
			return errors.Join(top.Rename("log", top, "precious"), top.Symlink("precious", "log"))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, held, other := newRig(t), lines("log", 1, "one\n", "two\n", "three\n"), lines("other", 1, "a\n", "b\n")
			top := r.disk.Top()
			r.deliver(held[0], other[0])
			if cause == "permission denied" { // the receiver is killed before it commits this, and the next cannot cut it off
				must(t, r.accept("hub-a", held[1]))
			}
			must(t, spoil(top))
			r.start()
			r.deliver(held[1], held[2], other[1])
			r.wantFile("other", "a\nb\n")
			r.log.Want(t, "until its file can be written", cause)
			must(t, r.Receiver.Output.(Appender).Finish(r.report.Tell))
			r.wantReport(`stream "log" cannot be written`, cause)
			r.commit()

			r.start()
			r.commit()
			_ = top.Rename("precious", top, "log") // if it is there
			must(t, top.SetMode("log", 0o600))
			time.Sleep(retryAfter)
			r.commit()
			r.wantFile("log", "one\ntwo\nthree\n")
			r.wantReport()
		})
	}
}

func TestTheQuietestStreamsAreForgotten(t *testing.T) {
	for bound, end := range map[int]format.End{rememberedMax: format.Finished, openMax: 0} {
		r, busy := newRig(t), lines("busy", 1, "one\n", "two\n", "three\n")
		r.deliver(busy[0])
		for i := range bound { // as if each had come and been written, after busy began
			name := fmt.Sprint("old-", i)
			r.state.Runs[name], r.state.Lengths[name] = []*run{{Begun: true, End: end, LastSeen: time.Now()}}, length{}
		}
		r.state.Runs["old-0"][0].LastSeen = time.Time{}
		r.deliver(busy[1])
		r.deliver(lines("new", 1, "text")...)
		if streams := len(r.state.Runs); streams > bound+1 || len(r.state.Lengths) != streams || r.state.Runs["old-0"] != nil {
			t.Fatalf("%d streams and %d lengths are remembered, with a bound of %d", streams, len(r.state.Lengths), bound)
		}
		r.deliver(busy...)
		r.wantFile("busy", "one\ntwo\nthree\n")
		if end == 0 {
			r.wantReport(`"old-0" (sent from 1970-01-01T00:00:00Z) has no end after 0 bytes, and is forgotten`)
		} else {
			r.wantReport()
		}
	}
}

func TestAFileIsRotatedOnlyBetweenLines(t *testing.T) {
	r, text := newRig(t), strings.Repeat("a line of the log\n", 20)
	top := r.disk.Top()
	var cut []string
	for part := range slices.Chunk([]byte(text), 25) {
		cut = append(cut, string(part))
	}
	got := ""
	for i, piece := range lines("log", 1, cut...) {
		r.deliver(piece)
		if i%3 == 0 {
			r.disk.CutPower()
			r.start()
		}
		must(t, top.Rename("log", top, "log.1"))
		rotated := pieces.Read(t, top)["log.1"].Contents
		if !strings.HasSuffix(rotated, "\n") {
			t.Fatalf("after piece %d the file is %q", i, rotated)
		}
		got += rotated
	}
	if got != text {
		t.Errorf("the files have %q", got)
	}
}

func TestALineWithNoEndIsWrittenAllTheSame(t *testing.T) {
	long := strings.Repeat("x", 40_000)
	for name, c := range map[string]struct {
		then func(*rig, []format.Piece)
		want string
	}{
		"in time":                {func(r *rig, _ []format.Piece) { time.Sleep(tailPatience); r.commit() }, ""},
		"when it is long":        {func(r *rig, rest []format.Piece) { r.deliver(rest[:2]...) }, long + long},
		"when the run ends":      {func(r *rig, rest []format.Piece) { r.deliver(rest...) }, long + long + "end"},
		"when the receiver ends": {func(r *rig, _ []format.Piece) { must(r.T, r.folder.Finish(r.report.Tell)) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, run := newRig(t), lines("log", 1, "one\ntw", long, long, "end")
				r.deliver(run[0])
				r.wantFile("log", "one\n")
				c.then(r, run[1:])
				r.wantFile("log", "one\ntw"+c.want)
			})
		})
	}
}
