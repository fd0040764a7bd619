// The ids that a consumer has handled lately, so that it can confirm a repeat without handling it.

package client

// recentIDs remembers the last size ids at least, and twice as many at most.
// Two generations need no bookkeeping for each id, as an exact LRU would.
type recentIDs struct {
	size         int
	newer, older map[ID]struct{}
}

func newRecentIDs(size int) recentIDs { return recentIDs{size, map[ID]struct{}{}, map[ID]struct{}{}} }

// add reports whether id is new.
func (r *recentIDs) add(id ID) bool {
	if _, known := r.older[id]; known {
		return false
	}
	before := len(r.newer)
	r.newer[id] = struct{}{}
	added := len(r.newer) > before
	if len(r.newer) >= r.size {
		clear(r.older)
		r.newer, r.older = r.older, r.newer
	}
	return added
}

func (r *recentIDs) remove(id ID) {
	delete(r.newer, id)
	delete(r.older, id)
}
