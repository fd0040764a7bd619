// A look at one log: list its files, match the records to them, and check that nothing moved meanwhile.

package follow

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"
)

// holdTime is how long a file stays open after it last grew or had the log's name. Its writer may still add to
// it, even once it is deleted. It is also how long a log may be absent, as before its disk is mounted.
const holdTime = time.Minute

// A view is a log's files at one moment.
type view struct {
	// live is nil if no file has the log's name.
	live *source
	// rotated has the oldest first.
	rotated []*source
}

func (v view) all() []*source {
	if v.live == nil {
		return v.rotated
	}
	return append(slices.Clip(v.rotated), v.live)
}

// list finds the log's files among the names of its folder.
func (l *log) list(names []string) (v view, err error) {
	live := filepath.Base(l.Target)
	// The live file comes first. If it is then longer than a copy of it, that copy is complete.
	for i, name := range append([]string{live}, names...) {
		if i > 0 && !isRotated(name, live) {
			continue
		}
		s := &source{files: l.files, path: filepath.Join(filepath.Dir(l.Target), name)}
		s.stamp, err = l.files.Stat(s.path)
		switch {
		case errors.Is(err, fs.ErrNotExist), i > 0 && errors.Is(err, errNotRegular):
		case err != nil:
			return v, err
		case i == 0:
			v.live = s
		default:
			v.rotated = append(v.rotated, s)
		}
	}
	slices.SortFunc(v.rotated, olderFirst)
	return v, nil
}

// listAgain reads the folder itself, between the live file and its siblings.
func (l *log) listAgain() (view, error) {
	first, err := l.list(nil)
	if err != nil {
		return first, err
	}
	names, err := l.files.Names(filepath.Dir(l.Target))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return first, err
	}
	v, err := l.list(names)
	v.live = first.live
	return v, err
}

func sameFiles(a, b []*source, same func(a, b stamp) bool) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(s *source) bool {
		return !slices.ContainsFunc(b, func(other *source) bool { return s.path == other.path && same(s.stamp, other.stamp) })
	})
}

// look brings the records up to date. names are those of the log's folder a moment ago, and serve only to see
// that nothing has changed. After an error the records are as they were.
func (l *log) look(names []string, now time.Duration) error {
	v, err := l.list(names)
	if err != nil {
		return err
	}
	holdsOld := slices.ContainsFunc(l.Records, func(r *record) bool { return !r.Live && r.source != nil && r.source.file != nil })
	if len(v.all()) > 0 {
		l.foundAt = now
		if !l.stale && !holdsOld && sameFiles(v.all(), l.listed, func(a, b stamp) bool { return a == b }) {
			return nil
		}
	}
	if v, err = l.listAgain(); err != nil {
		return err
	}
	for _, s := range v.rotated { // spares reading a gzipped copy again at each look
		if i := slices.IndexFunc(l.listed, func(old *source) bool { return old.stamp == s.stamp }); i >= 0 {
			s.knownAs, s.damaged = l.listed[i].knownAs, l.listed[i].damaged
		}
	}
	deleted, err := l.stillOpen(v, now)
	if err != nil {
		return err
	}
	if len(v.all())+len(deleted) == 0 && !holdsOld && (l.waitingBytes() == 0 || now-l.foundAt < holdTime) {
		l.listed, l.stale = nil, l.waitingBytes() > 0
		return nil
	}
	defer l.closeUnneeded(v.all(), now)
	m, err := l.match(v, deleted)
	if err != nil {
		return err
	}
	if err := l.checkUnmoved(v); err != nil {
		return err
	}
	l.apply(m, v, now)
	return nil
}

// stillOpen returns the files that have left the folder, and are still held open.
func (l *log) stillOpen(v view, now time.Duration) (deleted []*source, err error) {
	for _, r := range l.Records {
		if r.source == nil || r.source.file == nil {
			continue
		}
		held := *r.source
		if held.stamp, err = held.file.Stamp(); err != nil {
			r.source.close() // as on a network file system, where a deleted file is gone
			return nil, err
		}
		if held.stamp != r.source.stamp {
			held.knownAs, held.gunzip = nil, nil
		}
		if i := slices.IndexFunc(v.all(), func(s *source) bool { return s.stamp.Identity == held.stamp.Identity }); i >= 0 {
			if r.Gzipped && i < len(v.rotated) && v.rotated[i].stamp == r.source.stamp { // or each look would send its reader back to the start
				r.source.path, v.rotated[i] = v.rotated[i].path, r.source
			}
		} else if held.stamp != r.Stamp || l.keepsOpen(r, now) {
			*r.source = held
			deleted = append(deleted, r.source)
		}
	}
	return deleted, nil
}

// checkUnmoved fails if a file was renamed, added, removed or truncated since v was listed.
func (l *log) checkUnmoved(v view) error {
	again, err := l.listAgain()
	if err != nil {
		return err
	}
	unmoved := sameFiles(v.all(), again.all(), func(a, b stamp) bool { return a.Identity == b.Identity })
	if unmoved && v.live != nil {
		unmoved, err = v.live.holds(*v.live.knownAs)
	}
	if !unmoved {
		return cmp.Or(err, errChanged)
	}
	return nil
}

// apply makes a matching the truth, and tells what rotation has destroyed.
func (l *log) apply(m *matching, v view, now time.Duration) {
	var lost loss
	var kept []*record
	if len(l.Records) > 0 {
		// Rotation deletes the oldest file first. So while the newest that was known is there, all that followed it are.
		newest := m.found[l.Records[len(l.Records)-1]]
		linked := newest != nil && (slices.Contains(v.all(), newest) || m.copies[newest] != nil)
		lost.More = !linked && slices.ContainsFunc(m.added, func(r *record) bool { return m.found[r] != v.live })
	}
	for _, r := range l.Records {
		found := m.found[r]
		if r.source != found {
			defer r.source.close()
		}
		if found == nil {
			lost.Bytes += r.untaken()
			lost.More = lost.More || r.Live
			l.unsaved = true
			continue
		}
		kept = append(kept, r)
		if found.knownAs.Length < r.Mark.Length { // only a shorter copy is left
			lost.Bytes += r.Mark.Length - max(found.knownAs.Length, r.Taken)
			r.Taken = min(r.Taken, found.knownAs.Length)
		}
	}
	for _, r := range m.added {
		lost.More = lost.More || m.found[r].damaged && r.Taken < m.found[r].knownAs.Length
		r.grewAt = now
	}
	l.Records = append(kept, m.added...)
	for _, r := range l.Records {
		s := m.found[r]
		if s.knownAs.Length > r.Mark.Length {
			r.grewAt, r.activeAt = now, now
		}
		if s == v.live || r.Live {
			r.activeAt = now
		}
		copies := m.copies[s]
		l.unsaved = l.unsaved || r.Stamp != s.stamp || r.Live != (s == v.live) || !slices.Equal(r.Copies, copies)
		r.source, r.Stamp, r.Mark, r.Copies, r.Live, r.Gzipped = s, s.stamp, *s.knownAs, copies, s == v.live, s.gzipped()
	}
	if i := slices.IndexFunc(l.Records, func(r *record) bool { return r.Live }); i >= 0 {
		l.Records = append(slices.Concat(l.Records[:i], l.Records[i+1:]), l.Records[i])
	}
	if v.live != nil && l.LiveIdentity != v.live.stamp.Identity {
		l.LiveIdentity, l.unsaved = v.live.stamp.Identity, true
	}
	l.listed, l.stale, l.SkipRotated = v.all(), false, false

	if lost.Bytes > 0 {
		l.ruin("rotation destroyed %d bytes before they were read", lost.Bytes)
	}
	if lost.More {
		l.ruin("a file was truncated, deleted or damaged before its end was seen, so lines may be lost")
	}
	l.Lost = loss{l.Lost.Bytes + lost.Bytes, l.Lost.More || lost.More}
}

// keepsOpen bounds the room that deleted files take, so that rotation still frees the disk while no hub is in reach.
func (l *log) keepsOpen(r *record, now time.Duration) bool {
	return r.Live || r.Current && (!l.allSent() || r.untaken() > 0) || !r.Gzipped && r.activeAt > 0 && now-r.activeAt < holdTime
}

func (l *log) closeUnneeded(sources []*source, now time.Duration) {
	for _, s := range sources {
		if !slices.ContainsFunc(l.Records, func(r *record) bool { return r.source == s && l.keepsOpen(r, now) }) {
			s.close()
		}
	}
}
