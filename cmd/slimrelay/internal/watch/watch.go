// Package watch sends what is new or changed in a folder, once nothing is writing it any more.
//
// The journal has the stamp of each file as hubs ACKed it. A file with another stamp is pending until it has been
// quiet for a while by the running clock, and has no writer. Pending files go in rounds, one round at a time.
//
// The package imports journal, notify and status. One goroutine does all the work.
package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"slimhub/cmd/slimrelay/internal/journal"
	"slimhub/cmd/slimrelay/internal/notify"
	"slimhub/cmd/slimrelay/internal/status"
)

const (
	fileKey  = "file/"
	roundKey = "round"

	// A round ends at either bound, so that a kill repeats little, and --remove frees room early.
	roundFilesMax = 1024
	roundBytesMax = 32 << 20

	// The timer that finds what inotify does not tell waits scanEvery, or scanRest times as long as a scan takes.
	scanEvery = 10 * time.Second
	scanRest  = 300
	// gatherTime lets the hints about a file that is being written pile up, and files that came together share a round.
	gatherTime = 200 * time.Millisecond
	// A file that has a writer, or whose hub is away, is tried again after busyPause, and one with an error after errorPause.
	busyPause  = time.Second
	errorPause = 10 * time.Minute
	// problemsMax bounds the files whose trouble the status spells out.
	problemsMax = 20
)

// A Round sends some files of the folder as one transfer.
type Round interface {
	// Add sends a file or a link, or lists a folder. If it returns a skip, the round goes on without that one.
	Add(ctx context.Context, name string) (skip, err error)
	// Finish returns nil once hubs have the whole round on disk.
	Finish(ctx context.Context) error
}

// Options describe a watcher.
type Options struct {
	// Folder and StateFolder are absolute, with no links in them. The second is never sent.
	Folder, StateFolder string
	// Exclude has patterns of path.Match, for a file's name, its path within Folder, or its absolute path.
	Exclude []string
	// Quiet is how long a file must stay unchanged.
	Quiet time.Duration
	// MayRemove is nil unless files are removed once they are sent. It says whether hubs can be trusted with them now.
	MayRemove func(context.Context) (bool, error)
	// NewRound begins a round. previousNs is the start of the last that was finished, or 0.
	NewRound func(counter uint32, startedNs, previousNs int64) Round
	State    *journal.Journal
	Log      *slog.Logger
	// Show is given the status from time to time.
	Show func(status.Report)
}

// A candidate is a pending file.
type candidate struct {
	stamp stamp
	// due is when it is next tried, counted from the watcher's start.
	due     time.Duration
	trouble string
}

type watcher struct {
	Options
	hints   *notify.Hints
	started time.Time
	pending map[string]*candidate
	// unreadable has the trouble of each folder that the latest scan could not read.
	unreadable map[string]string
	// blind is set once the watcher has said that it cannot see some file's writers.
	blind     bool
	sentBytes int64
}

func (w *watcher) now() time.Duration { return time.Since(w.started) }

// Run watches the folder until ctx ends.
func Run(ctx context.Context, options Options) error {
	w := &watcher{Options: options, hints: notify.New(options.Log), started: time.Now(), pending: map[string]*candidate{}}
	defer w.hints.Close()
	if _, err := os.Stat(w.Folder + "/."); err != nil { // fails for anything but a folder
		return err
	}
	for scanAt := time.Duration(0); ctx.Err() == nil; {
		if began := w.now(); began >= scanAt {
			w.scan()
			scanAt = w.now() + max(scanEvery, scanRest*(w.now()-began))
		}
		due, err := w.sendDue(ctx)
		if err = cmp.Or(err, w.State.Commit()); err != nil && ctx.Err() == nil {
			return err
		}
		w.Show(w.report())
		select {
		case <-ctx.Done():
		case <-time.After(min(due, scanAt) - w.now()):
		case events := <-w.hints.Ready:
			if overflowed := w.takeHints(events); overflowed {
				scanAt = 0
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(gatherTime):
		}
	}
	return nil
}

// sendDue sends and removes the files whose time has come, the oldest first. It returns when the next is due.
func (w *watcher) sendDue(ctx context.Context) (next time.Duration, err error) {
	var names []string
	now := w.now()
	for name, c := range w.pending {
		if c.due <= now {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(w.pending[a].stamp.modifiedNs, w.pending[b].stamp.modifiedNs), strings.Compare(a, b))
	})
	for len(names) > 0 {
		w.Show(w.report())
		count, err := w.sendRound(ctx, names)
		if err == nil {
			err = w.removeSent(ctx, names[:count])
		}
		if err != nil {
			return 0, err
		}
		names = names[count:]
	}
	next = time.Duration(1<<63 - 1)
	for _, c := range w.pending {
		next = min(next, c.due)
	}
	return next, nil
}

// sendRound sends those that are ready among the first of names, and returns how many names it has dealt with.
func (w *watcher) sendRound(ctx context.Context, names []string) (count int, err error) {
	var round Round
	var startedNs, bytes int64
	sent, folders := map[string]stamp{}, map[string]bool{}
	for ; count < len(names) && len(sent) < roundFilesMax && bytes < roundBytesMax; count++ {
		name := names[count]
		c := w.pending[name]
		if w.isSent(name, c.stamp) || !w.whileIdle(name, func() {}) {
			continue
		}
		if round == nil {
			if round, startedNs, err = w.beginRound(); err != nil {
				return 0, err
			}
		}
		if c.stamp.mode.IsDir() {
			folders[name] = true
		} else if skip, err := round.Add(ctx, name); err != nil {
			return 0, err
		} else if skip != nil {
			w.putOff(name, fmt.Errorf("not sent: %w", skip))
			continue
		}
		sent[name], bytes = c.stamp, bytes+c.stamp.size
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			folders[folder] = true // each new file changes its time at the far end
		}
	}
	if round == nil {
		return count, nil
	}
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(folders))) { // each after those in it
		if _, err := round.Add(ctx, folder); err != nil { // a skip means that it has gone
			return 0, err
		}
	}
	if err := round.Finish(ctx); err != nil {
		return 0, err
	}
	for name, s := range sent {
		w.State.Set(fileKey+name, s.encode())
		w.check(name)
	}
	w.State.Set(roundKey, strconv.FormatInt(startedNs, 10))
	w.sentBytes += bytes
	return count, w.State.Commit()
}

func (w *watcher) beginRound() (Round, int64, error) {
	counter, startedNs := w.State.NextStart(time.Now().UnixNano())
	previousNs, _ := strconv.ParseInt(w.State.Get(roundKey), 10, 64) // 0 before the first
	if err := w.State.Commit(); err != nil {
		return nil, 0, err
	}
	return w.NewRound(counter, startedNs, previousNs), startedNs, nil
}

func (w *watcher) isSent(name string, s stamp) bool { return w.State.Get(fileKey+name) == s.encode() }

// removeSent removes those of names that are pending only for that.
func (w *watcher) removeSent(ctx context.Context, names []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return w.pending[name] == nil || !w.isSent(name, w.pending[name].stamp)
	})
	if len(names) == 0 {
		return nil
	}
	may, err := w.MayRemove(ctx)
	if err != nil {
		return err
	}
	// Through a root, so that a folder which has become a link cannot lead the removal elsewhere.
	root, err := os.OpenRoot(w.Folder)
	if err != nil {
		return err
	}
	for _, name := range names {
		var err error
		if !may {
			w.pending[name].due = w.now() + busyPause
		} else if w.whileIdle(name, func() { err = root.Remove(name) }) && err == nil {
			w.check(name)
		} else if err != nil {
			w.putOff(name, fmt.Errorf("sent, but not removed: %w", err))
		}
	}
	return errors.Join(root.Close(), w.State.Commit())
}

// putOff tells of a file's trouble, unless that is only that it has changed or gone.
func (w *watcher) putOff(name string, cause error) {
	before := *w.pending[name]
	w.check(name)
	if c := w.pending[name]; c != nil && c.stamp == before.stamp {
		c.due, c.trouble = w.now()+errorPause, fmt.Sprintf("%q was %v", name, cause)
		w.Log.Error(c.trouble)
	}
}

func (w *watcher) report() status.Report {
	item := status.Item{Name: w.Folder, DoneBytes: w.sentBytes}
	problems := slices.Collect(maps.Values(w.unreadable))
	for name, c := range w.pending {
		if w.MayRemove == nil || !w.isSent(name, c.stamp) {
			item.WaitingBytes += c.stamp.size
		}
		if c.trouble != "" {
			problems = append(problems, c.trouble)
		}
	}
	if slices.Sort(problems); len(problems) > problemsMax {
		problems = append(problems[:problemsMax], fmt.Sprintf("%d more are in the log", len(problems)-problemsMax))
	}
	return status.Report{Verb: "watch", Items: []status.Item{item}, Problems: problems}
}
