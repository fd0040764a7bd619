// Which file each record stands for now. The surest signs are tried first, and a file serves one record.

package follow

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// A matching is the outcome of a look. Each source in found has its whole mark, and is synced up to that.
type matching struct {
	found map[*record]*source
	// added are the records of new files, the oldest first.
	added []*record
	// copies has the copies of a file.
	copies map[*source][]knownCopy

	records []*record
	// free are the files that nothing has claimed yet, the oldest first.
	free []*source
	// err is the first failure to read, which voids the matching.
	err error
}

func (m *matching) holds(s *source, k mark) bool {
	holds, err := s.holds(k)
	m.note(err)
	return holds
}

func (m *matching) whole(s *source) mark {
	whole, err := s.whole()
	m.note(err)
	return whole
}

func (m *matching) note(err error) {
	if m.err == nil {
		m.err = err
	}
}

// claim gives each record that has no file the first of from that fits it, and returns the others.
func (m *matching) claim(from []*source, fits func(*record, *source) bool) []*source {
	for _, r := range m.records {
		if m.found[r] != nil {
			continue
		}
		if i := slices.IndexFunc(from, func(s *source) bool { return fits(r, s) }); i >= 0 {
			m.found[r], from = from[i], slices.Delete(slices.Clone(from), i, i+1)
		}
	}
	return from
}

func (l *log) match(v view, deleted []*source) (*matching, error) {
	m := &matching{found: map[*record]*source{}, copies: map[*source][]knownCopy{}, records: l.Records}
	if v.live != nil {
		m.whole(v.live) // before anything is compared with it, so that checkUnmoved covers all of that
	}

	// A rotated file that has not changed needs no reading.
	m.free = m.claim(v.rotated, func(r *record, s *source) bool {
		if r.Stamp == s.stamp {
			known := r.Mark
			s.knownAs = &known
		}
		return r.Stamp == s.stamp
	})
	m.free = slices.DeleteFunc(slices.Clone(m.free), func(s *source) bool { return s.stamp.Size == 0 || isBeingWritten(s, v) })
	// One that was renamed, or deleted while it was open, is the same inode.
	sameInode := func(r *record, s *source) bool { return r.Stamp.Identity == s.stamp.Identity && m.holds(s, r.Mark) }
	m.claim(deleted, sameInode)
	m.free = m.claim(m.free, func(r *record, s *source) bool { return !r.Live && sameInode(r, s) })
	if l.SkipRotated {
		m.passOverForbidden()
	}

	copies := m.setCopiesApart(l, v, deleted)
	if v.live != nil {
		m.free = append(m.free, v.live)
	}
	// The rest is known by its contents alone. Whole logs may be alike from day to day, so only the record of the
	// live file takes any file that holds its mark. The oldest is right: a truncated file may begin as before.
	m.free = m.claim(m.free, func(r *record, s *source) bool {
		sameSecond := r.Stamp.ModifiedNs/int64(time.Second) == s.stamp.ModifiedNs/int64(time.Second)
		return !r.Live && s != v.live && sameSecond && m.holds(s, r.Mark)
	})
	// The file that was rotated last may have been written late, and then have got another inode by a remount.
	recent := func(r *record, s *source) bool {
		return !r.Gzipped && s != v.live && slices.Index(m.records, r) >= len(m.records)-2
	}
	m.free = m.claim(m.free, func(r *record, s *source) bool {
		grown := recent(r, s) && s.stamp.Size > r.Mark.Length
		return (r.Live || grown || !r.Gzipped && s.gzipped() || r.Stamp.Identity == s.stamp.Identity) && m.holds(s, r.Mark)
	})
	m.free = m.claim(m.free, func(r *record, s *source) bool { return recent(r, s) && m.holds(s, r.Mark) })
	// A copy lacks what was written between the copying and the truncation.
	slices.Reverse(copies)
	for _, s := range m.claim(copies, (*record).hasCopy) { // as one that logrotate left unfinished
		m.noteCopy(s, m.found[m.records[slices.IndexFunc(m.records, func(r *record) bool { return r.hasCopy(s) })]])
	}

	for _, s := range m.free {
		whole := m.whole(s)
		start, err := s.firstText(whole.Length)
		m.note(err)
		if l.SkipRotated && s != v.live {
			m.add(s, whole.Length)
		} else if start < whole.Length {
			m.add(s, start)
		}
	}
	for r, s := range m.found {
		// A mark that a power cut could take back would make the file a stranger.
		if m.whole(s); r.Stamp != s.stamp && m.err == nil {
			if m.note(s.open()); m.err == nil {
				m.note(s.file.Sync())
			}
		}
	}
	return m, m.err
}

func (m *matching) add(s *source, taken int64) *record {
	r := &record{Taken: taken, Mark: mark{Length: taken}}
	m.found[r], m.added = s, append(m.added, r)
	return r
}

// passOverForbidden lets a log be followed whose old files are closed to all but root. Their stamps alone tell them.
func (m *matching) passOverForbidden() {
	m.free = slices.DeleteFunc(m.free, func(s *source) bool {
		if err := s.open(); !errors.Is(err, fs.ErrPermission) {
			return false
		}
		s.knownAs = &mark{}
		m.add(s, 0).Stamp = s.stamp
		return true
	})
}

// isBeingWritten reports whether s is the gzipped form of a file that is still there. Its end may be missing.
func isBeingWritten(s *source, v view) bool {
	i := slices.IndexFunc(v.all(), func(plain *source) bool { return s.gzipped() && plain.path == strings.TrimSuffix(s.path, ".gz") })
	if i < 0 {
		return false
	}
	head, err := s.read(make([]byte, markBytes), 0)
	plainHead, plainErr := v.all()[i].read(make([]byte, markBytes), 0)
	return err != nil || plainErr != nil || bytes.HasPrefix(plainHead, head)
}

// setCopiesApart takes the files that are, or were, only the beginning of another out of m.free.
// It returns those that an earlier look has found.
func (m *matching) setCopiesApart(l *log, v view, deleted []*source) (known []*source) {
	var others []*source
	for _, s := range m.free {
		whole := m.whole(s)
		if slices.ContainsFunc(m.records, func(r *record) bool { return r.hasCopy(s) }) {
			known = append(known, s)
		} else if i := slices.IndexFunc(deleted, func(d *source) bool { return s.gzipped() && m.copies[d] == nil && m.holds(d, whole) }); i >= 0 {
			m.noteCopy(s, deleted[i])
		} else if v.live != nil && m.holds(v.live, whole) && m.isCopyOfLive(s, v.live, l.LiveIdentity) {
			m.noteCopy(s, v.live)
		} else {
			others = append(others, s)
		}
	}
	m.free = others
	return known
}

func (m *matching) noteCopy(s, original *source) {
	if m.whole(s).Length <= m.whole(original).Length {
		m.copies[original] = append(m.copies[original], knownCopy{s.stamp, m.whole(s)})
	}
}

// isCopyOfLive is asked of a sibling with which the live file begins. That is a copy, or else an older file whose lines
// the log has repeated. was is the live file's identity at the last look. A new one proves nothing, after a remount.
func (m *matching) isCopyOfLive(s, live *source, was identity) bool {
	justGzipped := func(r *record) bool { return !r.Live && !r.Gzipped && m.found[r] == nil && r.Mark == m.whole(s) }
	switch is := live.stamp.Identity; {
	case s.gzipped() && slices.ContainsFunc(m.records, justGzipped):
		return false
	case was == identity{}, was == is, is.BornNs != 0 && is.BornNs == was.BornNs:
		return true
	case s.gzipped(): // a copy that is under way is plain
		return false
	case is.BornNs != 0:
		return s.stamp.Identity.BornNs > is.BornNs
	}
	// With no times of birth, it is a copy unless the last live file has moved, or the log is seen to repeat itself.
	last := &record{}
	if i := slices.IndexFunc(m.records, func(r *record) bool { return r.Live }); i >= 0 {
		last = m.records[i]
	}
	return m.found[last] == nil && !slices.ContainsFunc(m.free, func(other *source) bool {
		moved := other.stamp.Identity == was || other.stamp.ModifiedNs == last.Stamp.ModifiedNs
		return moved && (!last.Live || m.holds(other, last.Mark)) || other.gzipped() && m.holds(live, m.whole(other))
	})
}
