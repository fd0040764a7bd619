// A table of key expressions, and searching one without keeping others from the session's lock.

package session

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"slimhub/internal/zen/keyexpr"
)

// A table holds a value for each of some key expressions. The empty key stands for every key.
//
// Rows are filed by their stem. A plain key can match only those whose stem it begins with, so a put
// costs a look-up for each of its parts, however many other keys are declared.
type table[V any] struct{ byStem map[string][]*row[V] }

type row[V any] struct {
	key   string
	value V
}

// stem is the parts of key that come before its first wildcard.
func stem(key string) string {
	star := strings.IndexByte(key, '*')
	if star < 0 {
		return key
	}
	return key[:max(strings.LastIndexByte(key[:star], '/'), 0)]
}

// siblings returns the rows that have the same stem as key.
func (t *table[V]) siblings(key string) []*row[V] { return t.byStem[stem(key)] }

// find returns the row of exactly this key, or nil.
func (t *table[V]) find(key string) *row[V] {
	for _, r := range t.siblings(key) {
		if r.key == key {
			return r
		}
	}
	return nil
}

func (t *table[V]) findOrAdd(key string) *row[V] {
	r := t.find(key)
	if r == nil {
		r = &row[V]{key: key}
		put(&t.byStem, stem(key), append(t.siblings(key), r))
	}
	return r
}

// remove leaves the old list of siblings as it was, since a search may have paused in it.
func (t *table[V]) remove(r *row[V]) {
	rest := slices.DeleteFunc(slices.Clone(t.siblings(r.key)), func(other *row[V]) bool { return other == r })
	if len(rest) == 0 {
		delete(t.byStem, stem(r.key))
	} else {
		t.byStem[stem(r.key)] = rest
	}
}

// matching yields the rows that intersect key, and may pause before any of them. A row that is there
// throughout is yielded once. One that comes or goes during a pause may be yielded or not.
func matching[V any, K keyexpr.Text](t *table[V], key K, held *turn) iter.Seq[*row[V]] {
	return func(yield func(*row[V]) bool) {
		search := func(rows []*row[V]) bool {
			for _, r := range rows {
				held.spend(len(key) * len(r.key))
				if (len(key) == 0 || r.key == "" || keyexpr.Intersects(r.key, key)) && !yield(r) {
					return false
				}
			}
			return true
		}
		if len(t.byStem) == 0 || len(key) == 0 || keyexpr.IsWild(key) {
			for _, rows := range t.byStem {
				if !search(rows) {
					return
				}
			}
			return
		}
		for end := 0; search(t.byStem[string(key[:end])]) && end < len(key); {
			end = keyexpr.PartEnd(key, end+1)
		}
	}
}

// Work is counted in pairs of bytes compared, and stepWork more for each step.
const stepWork = 1 << 10

var (
	// turnTime is how long one piece of work may keep Session.mu before it lets others in.
	turnTime = 500 * time.Microsecond
	// workPerLook is the work between two looks at the clock, so that a short turn needs none.
	workPerLook = 1 << 17
)

// A turn is a spell of holding Session.mu, for reading or for writing.
type turn struct {
	lock  sync.Locker
	work  int
	began time.Time
	// spent is the time for which the lock was held, up to the latest pause.
	spent time.Duration
}

// spend counts one step of work. It pauses if the turn has been long: it lets go of the lock, and takes it again.
func (t *turn) spend(work int) {
	t.work += stepWork + work
	if t.work >= workPerLook {
		t.pauseIfLong()
	}
}

func (t *turn) pauseIfLong() {
	t.work = 0
	if t.began.IsZero() {
		t.began = time.Now()
	} else if took := time.Since(t.began); took > turnTime {
		t.spent += took
		lock := t.lock // the writers share one turn, which is not this one's during the pause
		lock.Unlock()
		lock.Lock()
		t.began = time.Now()
	}
}

// lock takes s.mu for writing, and begins s.turn.
func (s *Session) lock() {
	s.mu.Lock()
	s.turn = turn{lock: &s.mu}
}

// put makes a map only when it gets its first entry, since most neighbours need few of theirs.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
