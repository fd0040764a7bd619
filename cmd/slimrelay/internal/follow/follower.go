// The follower's loop: look, take, save, send.

package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/journal"
	"slimhub/cmd/slimrelay/internal/notify"
	"slimhub/cmd/slimrelay/internal/status"
	"slimhub/internal/vfs"
)

const (
	// lookEvery is the timer that finds what inotify does not tell.
	lookEvery = 5 * time.Second
	// retryAfter is the pause when rotation has spoilt a look or a read.
	retryAfter = 20 * time.Millisecond
	// showEvery bounds how often the status is written.
	showEvery = time.Second
	// unackedMax pieces fit what a client holds, so sending never waits, and looks go on while no hub is in reach.
	unackedMax = 128
	// stopTime is how long a follower that is told to stop waits for ACKs. Without them it only repeats more.
	stopTime = 2 * time.Second
	// absentMax bounds the logs that are remembered although they have no file.
	absentMax = 1024
)

// Options describe a follower.
type Options struct {
	// Patterns are absolute paths, which may have the wildcards of filepath.Match.
	Patterns []string
	// Linger is how long a line may wait for others to share its piece.
	Linger time.Duration
	State  *journal.Journal
	// Send calls done once, from any goroutine, with nil when a hub has the piece on disk.
	Send func(ctx context.Context, piece *format.Piece, done func(error)) error
	Log  *slog.Logger
	// Show is given the status from time to time.
	Show func(status.Report)
}

// A Follower follows the logs that its patterns match.
type Follower struct {
	Options
	files fileSystem
	clock vfs.Clock
	// watch asks for hints about a folder.
	watch func(folder string)
	// dataBytesMax is how much data fits a piece with this name.
	dataBytesMax func(name string) int

	logs map[string]*log
	// refused has the words for each file that cannot be followed.
	refused []string
	acks    chan ack
	unacked int
	// turn is the name of the log that sent last, so that a busy one cannot keep the others waiting.
	turn   string
	buffer [format.ChunkBytesMax]byte
}

// Run follows the logs until ctx ends. With a new pattern, it fails at once if a file that is there cannot be followed.
func Run(ctx context.Context, options Options) error {
	hints := notify.New(options.Log)
	defer hints.Close()
	f := &Follower{Options: options, files: realFiles{}, clock: vfs.Real("").Clock, watch: hints.Watch, dataBytesMax: format.DataBytesMax}
	if err := f.start(); err != nil {
		return err
	}
	err := f.loop(ctx, hints)
	if err == nil {
		err = f.finish()
	}
	return err
}

// finish sends the lines that linger, since the node may be about to be switched off for long.
func (f *Follower) finish() error {
	ctx, cancel := context.WithTimeout(context.Background(), stopTime)
	defer cancel()
	f.look(f.clock.Elapsed())
	for _, l := range f.logs {
		l.due = 0
	}
	_, _, err := f.advance(ctx)
	for err == nil && f.unacked > 0 && ctx.Err() == nil {
		select {
		case a := <-f.acks:
			if err = f.settle(a); err == nil && a.log.unacked == 0 && a.log.waitingBytes() < format.ChunkBytesMax {
				_, _, err = f.advance(ctx) // a new epoch has waited for this
			}
		case <-ctx.Done():
		}
	}
	if err != nil && !errors.Is(err, errNotSent) {
		return err
	}
	f.Show(f.report())
	return f.saveAll()
}

func (f *Follower) start() error {
	f.logs, f.acks = map[string]*log{}, make(chan ack, unackedMax)
	for _, pattern := range f.Patterns {
		if matches, _ := f.files.Glob(pattern); len(matches) == 0 {
			f.Log.Warn("no file that this user can see matches yet", "pattern", pattern)
		}
	}
	for name, encoded := range f.State.Under(logKey) {
		l, err := decodeLog(encoded)
		if err != nil {
			return fmt.Errorf("the state of %q: %w", name, err)
		}
		if f.matches(l.Path) {
			f.logs[name] = f.adopt(l, name)
		}
	}
	// After a restart nobody may be looking, and one stray file must not stop every log. The first look tells of it.
	isNew := func(pattern string) bool { return f.State.Get(patternKey+pattern) == "" }
	if err := errors.Join(f.discover()...); err != nil && slices.ContainsFunc(f.Patterns, isNew) {
		return err
	}
	for _, pattern := range f.Patterns {
		if _, err := f.files.Stat(pattern); err == nil && f.logs[filepath.Base(pattern)] == nil {
			f.Log.Warn("a rotated or compressed file is no stream of its own: slimrelay send takes any file", "path", pattern)
		}
		f.State.Set(patternKey+pattern, "followed")
	}
	return f.saveAll()
}

// newLog goes on from the state of a log with this name, if there is one: its records will show whether it is the same.
func (f *Follower) newLog(name, path string, old bool) *log {
	l, err := decodeLog(f.State.Get(logKey + name))
	if err != nil {
		l = &log{SkipRotated: old}
	}
	l.Path, l.Target, l.unsaved = path, path, true
	f.Log.Info("following", "path", path)
	return f.adopt(l, name)
}

func (f *Follower) adopt(l *log, name string) *log {
	l.name, l.files, l.log, l.stale, l.foundAt = name, f.files, f.Log, true, f.clock.Elapsed()
	l.next = l.Epoch.Acked.FirstMissing(0)
	return l
}

func (f *Follower) loop(ctx context.Context, hints *notify.Hints) error {
	timer := time.NewTimer(0)
	// hintedAt is when the first hint since the last look came, or 0.
	var lookAt, hintedAt, saveAt, showAt time.Duration
	for {
		now := f.clock.Elapsed()
		if now >= lookAt {
			lookAt = now + lookEvery
			if spoilt := f.look(cmp.Or(hintedAt, now)); spoilt {
				lookAt = now + retryAfter
			}
			if hintedAt == 0 || now >= saveAt { // while lines come, ACKs are as a rule saved along with those
				saveAt = now + 2*lookEvery
				if err := f.saveAll(); err != nil {
					return err
				}
			}
			hintedAt = 0
		}
		due, spoilt, err := f.advance(ctx)
		if errors.Is(err, errNotSent) && ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if spoilt {
			lookAt = min(lookAt, now+retryAfter)
		}
		wakeAt := min(lookAt, due)
		if now >= showAt {
			f.Show(f.report())
			showAt = now + showEvery
		} else {
			wakeAt = min(wakeAt, showAt)
		}
		timer.Reset(wakeAt - f.clock.Elapsed())
		ready := hints.Ready
		if hintedAt != 0 {
			ready = nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-timer.C:
		case events := <-ready:
			hints.Paths(events) // lets it forget folders that are gone
			hintedAt = f.clock.Elapsed()
			lookAt = min(lookAt, hintedAt+max(f.Linger, retryAfter))
		case a := <-f.acks:
			for err = f.settle(a); err == nil && len(f.acks) > 0; {
				err = f.settle(<-f.acks)
			}
			if err != nil {
				return err
			}
		}
	}
}

// look looks at every log, in which lines may have waited since the given time. It reports whether rotation spoilt that.
func (f *Follower) look(since time.Duration) (spoilt bool) {
	var refused []string
	for _, refusal := range f.discover() {
		if refused = append(refused, refusal.Error()); !slices.Contains(f.refused, refusal.Error()) {
			f.Log.Error("not followed", "cause", refusal)
		}
	}
	f.refused = refused
	for _, pattern := range f.Patterns {
		f.watch(filepath.Dir(pattern))
	}
	folders := map[string][]string{}
	var absent []*log
	for _, l := range f.inTurn() {
		if target, err := f.files.Resolve(l.Path); err == nil {
			l.Target = target
		}
		folder := filepath.Dir(l.Target)
		if _, listed := folders[folder]; !listed {
			f.watch(folder)
			folders[folder], _ = f.files.Names(folder) // the log reads it again if anything seems changed
		}
		waiting := l.waitingBytes()
		err := l.look(folders[folder], f.clock.Elapsed())
		spoilt = l.note(err) || spoilt
		if l.waitingBytes() > waiting {
			l.due = min(cmp.Or(l.due, never), since+f.Linger)
		}
		if err == nil && len(l.listed) == 0 && l.waitingBytes() == 0 && l.unacked == 0 && l.Lost == (loss{}) {
			absent = append(absent, l)
		}
	}
	slices.SortFunc(absent, func(a, b *log) int { return cmp.Compare(b.Epoch.StartedNs, a.Epoch.StartedNs) })
	for _, l := range absent[min(len(absent), absentMax):] {
		f.forget(l)
	}
	return spoilt
}

// note keeps the trouble of one log, which is tried again at the next look. It reports whether that should be soon.
func (l *log) note(err error) (spoilt bool) {
	if err == nil {
		l.trouble = ""
		return false
	}
	l.stale = true
	if errors.Is(err, errChanged) {
		return true
	}
	if trouble := fmt.Sprintf("%s waits: %v", l.Path, err); trouble != l.trouble {
		l.trouble = trouble
		l.log.Error(trouble)
	}
	return false
}

const never = time.Duration(1<<63 - 1)

// advance sends what is due, as far as there is room. It returns when more will be due, and whether a look is needed first.
func (f *Follower) advance(ctx context.Context) (due time.Duration, spoilt bool, err error) {
	for progress := true; progress && f.unacked < unackedMax; {
		progress = false
		logs, now := f.inTurn(), f.clock.Elapsed()
		var taken []*log
		for _, l := range logs {
			if took, err := f.take(l, now); err != nil {
				spoilt = l.note(err) || spoilt
			} else if took {
				taken = append(taken, l)
			}
		}
		if err := f.save(taken); err != nil {
			return 0, false, err
		}
		for _, l := range logs {
			if l.stale || l.allSent() || f.unacked == unackedMax {
				continue
			}
			piece, err := f.nextPiece(l)
			if err != nil {
				spoilt = l.note(err) || spoilt
				continue
			}
			if err := f.send(ctx, l, &piece); err != nil {
				return 0, false, err
			}
			f.turn, progress = l.name, true
		}
	}
	due, now := never, f.clock.Elapsed()
	for _, l := range f.logs {
		// A log that is overdue and has not gone waits for an ACK or a look, unless it fell due just now.
		if l.due > now || l.due > 0 && !l.stale && f.unacked == 0 {
			due = min(due, l.due)
		}
	}
	return due, spoilt, nil
}

// inTurn returns the logs by name, beginning after the one that sent last.
func (f *Follower) inTurn() (logs []*log) {
	names := slices.Sorted(maps.Keys(f.logs))
	first, _ := slices.BinarySearch(names, f.turn+"\x00")
	for i := range names {
		logs = append(logs, f.logs[names[(first+i)%len(names)]])
	}
	return logs
}

func (f *Follower) saveAll() error { return f.save(f.inTurn()) }

func (f *Follower) save(logs []*log) error {
	for _, l := range logs {
		if l.unsaved {
			encoded, err := l.encode()
			if err != nil {
				return err
			}
			f.State.Set(logKey+l.name, encoded)
			l.unsaved = false
		}
	}
	if err := f.State.Commit(); err != nil {
		return fmt.Errorf("saving the state: %w", err)
	}
	return nil
}

func (f *Follower) report() status.Report {
	report := status.Report{Verb: "follow", Problems: slices.Clone(f.refused)}
	for _, l := range f.logs {
		if len(l.listed) > 0 || l.waitingBytes() > 0 {
			report.Items = append(report.Items, status.Item{Name: l.name, DoneBytes: l.ackedBytes, WaitingBytes: l.waitingBytes()})
		}
		for _, problem := range []string{l.trouble, l.ruins} {
			if problem != "" {
				report.Problems = append(report.Problems, problem)
			}
		}
	}
	return report
}
