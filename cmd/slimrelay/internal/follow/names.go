// Which files are logs, and which are their rotated siblings.

package follow

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"slimhub/cmd/slimrelay/internal/format"
)

var (
	// numbered is what rotation adds to a name: app.log.1, app.log-20270101, app.log.2027-01-01_12.
	numbered = regexp.MustCompile(`^[._-][0-9][0-9T:._-]*$`)
	// dated is what it may put before the extension. A mere number there is more often another log's name.
	dated = regexp.MustCompile(`^[._-](19|20)[0-9]{2}-?[01][0-9]-?[0-3][0-9][0-9T:._-]*$`)
	// compressed are the endings of files that are never logs of their own. Only the first can be read.
	compressed = []string{".gz", ".bz2", ".xz", ".zst", ".lz4"}
)

// isRotated reports whether name is what rotation makes of the name live.
func isRotated(name, live string) bool {
	name, gzipped := strings.CutSuffix(name, ".gz")
	if added, found := strings.CutPrefix(name, live); found {
		return added == "" && gzipped || numbered.MatchString(added)
	}
	extension := filepath.Ext(live)
	added, begins := strings.CutPrefix(name, strings.TrimSuffix(live, extension))
	added, ends := strings.CutSuffix(added, extension)
	return begins && ends && dated.MatchString(added)
}

// olderFirst orders siblings by modification. Within one tick of the clock, app.log.2 is older than app.log.1,
// and app.log-20270101 than app.log-20270102.
func olderFirst(a, b *source) int {
	number := func(s *source) uint64 {
		n, _ := strconv.ParseUint(strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(s.path, ".gz")), "."), 10, 64)
		if n > 9999 { // a date
			return 0
		}
		return n
	}
	return cmp.Or(cmp.Compare(a.stamp.ModifiedNs, b.stamp.ModifiedNs), cmp.Compare(number(b), number(a)), strings.Compare(a.path, b.path))
}

// discover adds the logs that the patterns match. It returns those that it must refuse, and why.
func (f *Follower) discover() (refusals []error) {
	var paths []string
	// old are the paths that a pattern matches the first time that it is followed.
	old, byFolder := map[string]bool{}, map[string][]string{}
	for _, pattern := range f.Patterns {
		matches, _ := f.files.Glob(pattern) // the command line has checked its form
		for _, path := range matches {
			old[path] = old[path] || f.State.Get(patternKey+pattern) == ""
		}
		paths = append(paths, matches...)
	}
	for _, l := range f.logs {
		paths = append(paths, l.Path)
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	for _, path := range paths {
		byFolder[filepath.Dir(path)] = append(byFolder[filepath.Dir(path)], filepath.Base(path))
	}
	for _, path := range paths {
		name := filepath.Base(path)
		known := f.logs[name]
		if known != nil && known.Path == path || slices.Contains(compressed, filepath.Ext(name)) ||
			slices.ContainsFunc(byFolder[filepath.Dir(path)], func(live string) bool { return isRotated(name, live) }) {
			continue
		}
		_, err := f.files.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, errNotRegular) && !slices.Contains(f.Patterns, path):
		case name[0] == '.' && !slices.Contains(f.Patterns, path): // as in a shell
		case err != nil:
			refusals = append(refusals, err)
		case format.CheckStreamName(name) != nil:
			refusals = append(refusals, fmt.Errorf("%s: %w", filepath.Dir(path), format.CheckStreamName(name)))
		case known != nil && known.exists():
			refusals = append(refusals, fmt.Errorf("%q and %q would both be the stream %q: follow one of them through a link with another name", known.Path, path, name))
		case known != nil:
			known.Path = path
		default:
			f.logs[name] = f.newLog(name, path, old[path])
			f.dropRotatedOf(path)
		}
	}
	return refusals
}

// dropRotatedOf is for a log that was absent at first, so that its rotated files passed for logs of their own.
// They would otherwise carry each of its lines a second time, after every rotation.
func (f *Follower) dropRotatedOf(path string) {
	for name, l := range f.logs {
		if filepath.Dir(l.Path) == filepath.Dir(path) && isRotated(name, filepath.Base(path)) {
			f.Log.Warn("no longer a stream of its own, since it has turned out to be a rotated file", "path", l.Path, "of", path)
			for _, r := range l.Records {
				r.source.close()
			}
			f.forget(l)
		}
	}
}

func (f *Follower) forget(l *log) {
	delete(f.logs, l.name)
	f.State.Set(logKey+l.name, "")
}

func (f *Follower) matches(path string) bool {
	return slices.ContainsFunc(f.Patterns, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, path) // the command line has checked its form
		return matched || pattern == path
	})
}
