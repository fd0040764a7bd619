// Which of two sends of a path is the later, whatever the sender's clock did.
//
// Whole transfers of one source replace each other. The rounds of a watched folder do not: each has only what
// changed, so they are compared path by path, and only while an earlier round can still come.

package files

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/ranges"
)

// aheadMax bounds the paths that are remembered for one watcher.
const aheadMax = 8192

// An Arrival says where a piece came from.
type Arrival struct {
	Hub string
	Seq uint64
}

// A watcherID is a source and the counter that orders its rounds.
type watcherID struct {
	Source  string
	Counter uint32
}

type watcher struct {
	// Over has the starts of the rounds that are done, and of those between them that their sender gave up.
	Over ranges.Set
	// Ahead has the latest start for each path's hash. Any path may have come in a round up to ForgottenNs.
	Ahead       map[uint64]int64
	ForgottenNs int64
	// ToldBelow says which of the gaps in Over the user knows of.
	ToldBelow uint64
}

func (s *State) watcherOf(source string, counter uint32) *watcher {
	id := watcherID{source, counter}
	if s.Watchers == nil {
		s.Watchers = map[watcherID]*watcher{}
	}
	if s.Watchers[id] == nil {
		if len(s.Watchers) >= rememberedMax {
			delete(s.Watchers, slices.MinFunc(slices.Collect(maps.Keys(s.Watchers)), func(a, b watcherID) int {
				return cmp.Compare(s.Watchers[a].Over.End(), s.Watchers[b].Over.End())
			}))
		}
		s.Watchers[id] = &watcher{}
	}
	return s.Watchers[id]
}

// newTransfer gives a transfer its place among those of its source.
func (s *State) newTransfer(piece *format.Piece, arrival Arrival) *transfer {
	t := &transfer{
		Source: piece.Name, StartedNs: piece.StartedNs, ClaimedNs: piece.StartedNs, Arrival: arrival,
		Counter: piece.Counter, IsRound: piece.Flags&format.Round != 0, PreviousNs: piece.PreviousNs,
	}
	var latest *transfer
	for _, other := range s.Transfers {
		if t.competesWith(other) && (latest == nil || other.StartedNs > latest.StartedNs) {
			latest = other
		}
	}
	if latest != nil && latest.StartedNs >= t.StartedNs && t.wasSentAfter(latest) {
		t.StartedNs = latest.StartedNs + 1
	}
	_, t.Behind = s.later(t)
	t.Replaced = t.Behind
	return t
}

func (t *transfer) competesWith(other *transfer) bool {
	return t.Source == other.Source && !t.IsRound && !other.IsRound
}

// wasSentAfter reports whether anything but the clock shows that t is the later one.
func (t *transfer) wasSentAfter(other *transfer) bool {
	switch {
	case t.Counter != 0 && t.Counter == other.Counter:
		return t.ClaimedNs > other.ClaimedNs
	case other.Arrival.Hub == "": // a released receiver took that one, and could not have taken this
		return t.Counter != 0
	}
	return t.Arrival.Hub == other.Arrival.Hub && t.Arrival.Seq > other.Arrival.Seq
}

// later reports whether a transfer that replaces t has begun, and whether one such is done.
func (s *State) later(t *transfer) (begun, done bool) {
	for _, other := range s.Transfers {
		if t.competesWith(other) && other.StartedNs > t.StartedNs {
			begun, done = true, done || other.Done
		}
	}
	return begun, done
}

// claim notes that a round has brought a path, and reports whether a later round may have brought it already.
func (w *watcher) claim(path string, startedNs int64) (outdated bool) {
	hash := xxhash.Sum64String(path)
	if max(w.Ahead[hash], w.ForgottenNs) > startedNs {
		return true
	}
	if len(w.Ahead) >= aheadMax {
		w.ForgottenNs, w.Ahead = slices.Max(slices.Collect(maps.Values(w.Ahead))), nil
	}
	if w.Ahead == nil {
		w.Ahead = map[uint64]int64{}
	}
	w.Ahead[hash] = startedNs
	return false
}

// endRound forgets a round that is done. Those since the one that it names were given up, and their files are sent again.
func (s *State) endRound(t *transfer) {
	w := s.watcherOf(t.Source, t.Counter)
	w.Over.Add(uint64(t.PreviousNs+min(t.PreviousNs, 1)), uint64(t.StartedNs)+1)
	w.Over = w.Over[max(len(w.Over)-rememberedMax, 0):]
	maps.DeleteFunc(w.Ahead, func(_ uint64, startedNs int64) bool { return uint64(startedNs) < w.Over.FirstMissing(0) })
	maps.DeleteFunc(s.Transfers, func(_ format.RunID, other *transfer) bool {
		return other.IsRound && other.Source == t.Source && other.Counter == t.Counter && w.Over.Has(uint64(other.StartedNs))
	})
}
