// Single cases, on the simulated folder: those that the seeds do not draw, and what a follower must leave undone.

package follow

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/status"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func (w *world) add(name, text string) { w.append(w.names[name], []byte(text)) }

func (w *world) want(t *testing.T, want string, wantTold bool) {
	t.Helper()
	must(t, w.settleDown(), w.follower.saveAll())
	got, told, err := w.assemble()
	if said := strings.Contains(w.said.String(), "level=ERROR"); err != nil || got != want || told != wantTold || said != wantTold {
		t.Fatalf("got %.200q, want %.200q; a loss is told: %v; %v\n%s", got, want, told, err, &w.said)
	}
}

func (w *world) rotateOnly() {
	for _, step := range w.steps(w.rotation, "app.log", w.reopen, w.destroy) {
		step()
	}
}

func TestALogThatIsTheSameEachDayComesEachDay(t *testing.T) {
	for _, r := range []rotation{{keep: 3}, {keep: 3, compress: true}, {keep: 3, compress: true, delayCompress: true}, {keep: 1}} {
		w, want := newWorld(0), ""
		w.rotation = r
		for day := range 8 {
			w.clock.Advance(24 * time.Hour)
			w.add("app.log", "backup ok\n")
			want += "backup ok\n"
			w.want(t, want, false)
			if day%2 == 0 {
				w.kill(false)
			}
			w.rotateOnly()
		}
	}
}

// The follower is stopped after the first day has begun, with the file empty or not, and sees none of the others.
func TestARepeatedLogIsNotTakenForACopy(t *testing.T) {
	for _, seed := range []uint64{0, 2, 6, 16, 18, 22} {
		for _, days := range []int{2, 3} {
			for seen := range 3 {
				w := newWorld(seed)
				w.rotation.keep = 9
				if !w.keepsBirths { // a later file with the same inode and the same lines is the same in every respect
					w.spent = []int64{w.writing.number}
				}
				day := []string{"backup begins\n", "backup ok\n"}
				w.add("app.log", strings.Join(day[:seen], ""))
				w.want(t, strings.Join(day[:seen], ""), false)
				w.kill(false)
				if seen < len(day) {
					w.add("app.log", strings.Join(day[seen:], ""))
				}
				for range days - 1 {
					w.rotateOnly()
					w.clock.Advance(24 * time.Hour)
					w.add("app.log", strings.Join(day, ""))
				}
				must(t, w.settleDown())
				if got, _, err := w.assemble(); got != strings.Repeat(strings.Join(day, ""), days) {
					t.Errorf("seed %d, %d lines seen: %d days gave %q: %v", seed, seen, days, got, err)
				}
			}
		}
	}
}

// A power cut may end logrotate for good between its copy and its truncation.
func TestACopyThatIsFirstSeenAfterARemountRepeatsNothing(t *testing.T) {
	const text = "one\ntwo\nthree\n"
	for _, seed := range []uint64{1, 3, 7, 17, 19, 23} {
		for _, copied := range []int{2, 4, 6, 8, len(text)} {
			for _, goesOn := range []bool{true, false} {
				w := newWorld(seed)
				w.rotation.keep = 9
				w.add("app.log", text[:4])
				w.want(t, text[:4], false)
				w.kill(false)
				w.add("app.log", text[4:])
				w.append(w.create("app.log.1"), []byte(text[:copied]))
				w.remount()
				w.want(t, text, false)
				if goesOn {
					w.add("app.log.1", text[copied:])
					w.truncate(w.writing)
				}
				want := text
				for _, line := range []string{"four\n", "five\n", "six\n"} {
					w.add("app.log", line)
					w.rotateOnly()
					want += line
					w.want(t, want, false)
				}
			}
		}
	}
}

// This is logrotate's copy with compress.
func TestAGzippedCopyOfALogThatGoesOnRepeatsNothing(t *testing.T) {
	w := newWorld(0)
	w.add("app.log", "one\n")
	w.want(t, "one\n", false)
	w.add("app.log", "two\n")
	w.append(w.create("app.log.1.gz"), gzipped(w.writing.data))
	w.want(t, "one\ntwo\n", false)
	w.add("app.log", "three\n")
	w.want(t, "one\ntwo\nthree\n", false)
}

func TestFilesRotatedBeforeTheFirstStartAreLeftAndLaterOnesAreNot(t *testing.T) {
	w := newWorld(0)
	w.rotation = rotation{keep: 9, compress: true, delayCompress: true}
	for _, line := range []string{"older\n", "old\n"} {
		w.add("app.log", line)
		w.rotateOnly()
	}
	w.want(t, "", false)
	w.kill(false)
	for _, line := range []string{"one\n", "two\n", "three\n"} {
		w.add("app.log", line)
		w.rotateOnly()
	}
	w.want(t, "one\ntwo\nthree\n", false)
	if len(w.follower.logs) != 1 {
		t.Errorf("the streams are %v", w.follower.logs)
	}
}

// With nocreate, there is no live file from a rotation until the next line.
func TestARotatedFileThatWasFoundAloneDoesNotStayAStream(t *testing.T) {
	w := newWorld(0)
	w.rotation.keep = 9
	w.add("app.log", "one\n")
	w.rename("app.log", "app.log.1")
	w.want(t, "one\n", false)
	w.stored = nil
	w.create("app.log")
	w.add("app.log", "two\n")
	w.want(t, "one\ntwo\n", false)
	w.rotateOnly()
	w.kill(false)
	w.want(t, "one\ntwo\n", false)
	if len(w.follower.logs) != 1 {
		t.Errorf("the streams are %v", w.follower.logs)
	}
}

func TestLateLinesInARotatedOrDeletedFileArrive(t *testing.T) {
	w := newWorld(0)
	w.add("app.log", "one\n")
	w.want(t, "one\n", false)
	old := w.names["app.log"]
	w.rename("app.log", "app.log-20270101")
	w.create("app.log")
	w.add("app.log", "two\n")
	w.want(t, "one\ntwo\n", false)
	w.append(old, []byte("late\n"))
	must(t, w.work())
	delete(w.names, "app.log-20270101")
	w.append(old, []byte("later\n"))
	w.want(t, "one\ntwo\nlate\nlater\n", false)
	w.add("app.log", "three\n")
	w.want(t, "one\ntwo\nlate\nlater\nthree\n", false)
}

func TestTruncationWithNoCopyIsToldAndAHoleIsNoText(t *testing.T) {
	w := newWorld(0)
	w.add("app.log", "one\n")
	w.want(t, "one\n", false)
	w.truncate(w.writing)
	w.add("app.log", strings.Repeat("\x00", 100_000)+"two\n")
	w.want(t, "one\ntwo\n", true)
	if bytes := w.follower.logs["app.log"].ackedBytes; bytes != 8 {
		t.Errorf("%d bytes were sent", bytes)
	}
}

func TestALogMayBeginWithZeros(t *testing.T) {
	w := newWorld(0)
	w.add("app.log", "\x00a\x00\n")
	if must(t, w.settleDown()); len(w.stored) != 1 || string(w.stored[0].Data) != "\x00a\x00\n" {
		t.Errorf("sent %v", w.stored)
	}
}

func TestAFileThatIsRefusedDoesNotStopARestart(t *testing.T) {
	w := newWorld(0)
	w.add("app.log", "one\n")
	w.want(t, "one\n", false)
	w.kill(false)
	w.create("app.log\nold")
	w.add("app.log", "two\n")
	must(t, w.settleDown())
	if got, _, err := w.assemble(); got != "one\ntwo\n" || !strings.Contains(w.said.String(), "not followed") {
		t.Errorf("got %q: %v\n%s", got, err, &w.said)
	}
}

func TestALogThatIsAbsentAtTheStartIsNotSentAgain(t *testing.T) {
	w := newWorld(0)
	w.add("app.log", "one\n")
	w.want(t, "one\n", false)
	w.kill(false)
	w.rename("app.log", "not mounted")
	w.want(t, "one\n", false)
	w.rename("not mounted", "app.log")
	w.add("app.log", "two\n")
	w.want(t, "one\ntwo\n", false)
}

func TestLinesLingerAndAnIdleFollowerReadsAndWritesNothing(t *testing.T) {
	w := newWorld(0)
	must(t, w.start())
	after := func(pause time.Duration, want ...string) {
		t.Helper()
		w.clock.Advance(pause)
		w.follower.look(w.clock.Running)
		_, _, err := w.follower.advance(context.Background())
		if len(w.flying) != len(want) || len(want) > 0 && string(w.flying[0].piece.Data) != want[0] {
			t.Fatalf("sent %v, want %q: %v", w.flying, want, err)
		}
		w.deliver(1)
	}
	w.add("app.log", "one\n")
	after(0)
	w.add("app.log", "two\nthr")
	after(900 * time.Millisecond)
	after(100*time.Millisecond, "one\ntwo\n")
	w.add("app.log", "ee\nfo")
	after(0)
	after(time.Second, "three\n")
	after(time.Second)
	after(partLineTime, "fo")

	w.follower.Linger = time.Minute // the start of a line does not cut this short
	w.add("app.log", "ur\nfi")
	after(0)
	after(time.Minute / 2)
	w.add("app.log", "ve\nsi")
	after(time.Minute/2, "ur\nfive\n")
	w.add("app.log", "x\n")
	after(time.Minute / 2)
	after(time.Minute/2, "six\n")

	must(t, w.settleDown(), w.follower.saveAll())
	changes, calls := w.disk.Changes(), w.calls
	after(time.Hour)
	must(t, w.follower.saveAll())
	if w.disk.Changes() != changes || w.calls-calls > 3 {
		t.Errorf("an idle look wrote %d times, and made %d calls", w.disk.Changes()-changes, w.calls-calls)
	}
}

func TestAFollowerThatIsStoppedSendsWhatLingers(t *testing.T) {
	w := newWorld(0)
	must(t, w.start())
	f := w.follower
	f.Linger, f.Show = time.Hour, func(status.Report) {}
	f.Send = func(ctx context.Context, piece *format.Piece, done func(error)) error {
		defer w.deliver(1)
		return w.send(ctx, piece, done)
	}
	w.add("app.log", "one\ntw")
	must(t, f.finish())
	if text, _, err := w.assemble(); text != "one\n" || f.logs["app.log"].waitingBytes() != 2 {
		t.Errorf("sent %q: %v", text, err)
	}
}

func TestWhichNamesAreRotated(t *testing.T) {
	for name, want := range map[string]bool{
		"app.log.1": true, "app.log.12.gz": true, "app.log.gz": true, "app.log-20270101": true, "app.log-2027010112.gz": true,
		"app.log.2027-01-01_12-30": true, "app-2027-01-01T10-00-00.000.log": true, "app-20270101.log.gz": true,
		"app.log": false, "app-1.log": false, "app.2.log": false, "app.log.old": false, "app.log1": false, "app.log.1.xz": false, "myapp.log.1": false,
	} {
		if isRotated(name, "app.log") != want {
			t.Errorf("%s is rotated: %v", name, !want)
		}
	}
}
