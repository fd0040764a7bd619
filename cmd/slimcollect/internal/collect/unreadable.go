// A chunk that a slimhub cannot read from its disk. After a few seconds the hub leaves it out of its pages, and
// names it beside them. The cursor goes on, and remembers the first such chunk. Each pass then asks for it,
// and fails until it is collected or gone. Reading on from there also meets any later one.

package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// An unreadable is the first chunk that a page has left out.
type unreadable struct {
	Seq int64  `json:"seq"`
	ID  string `json:"id"`
}

var errUnreadable = errors.New("the hub cannot read it, and it will be asked for again")

// isUnreadable also holds for a hub's refusal of a page that has nothing but such chunks.
func isUnreadable(err error) bool {
	r, refused := errors.AsType[*refusal](err)
	return errors.Is(err, errUnreadable) || refused && r.failedRead
}

// returnToUnread moves the cursor back to the chunk that was left out, unless the hub still cannot read it.
func (f *follower) returnToUnread(ctx context.Context) error {
	if f.cursor.unreadSeq == 0 {
		return nil
	}
	p, _, err := f.fetchPage(ctx, f.cursor.unreadSeq-1, 1)
	if err != nil {
		return fmt.Errorf("event %d, which was left out: %w", f.cursor.unreadSeq, err)
	}
	if p.leftOut.Seq > 0 && p.leftOut.Seq <= f.cursor.unreadSeq {
		f.unreadID = p.leftOut.ID
		return nil
	}
	next := f.cursor
	next.lastSeq, next.unreadSeq = min(next.lastSeq, next.unreadSeq-1), 0
	return f.commit(nil, next)
}

// noteUnread lets next remember what the page has left out. A chunk beyond its last event is still ahead of the cursor.
func (f *follower) noteUnread(p page, next *cursor) {
	if next.unreadSeq == 0 && p.leftOut.Seq > 0 && p.leftOut.Seq <= p.lastSeq {
		next.unreadSeq, f.unreadID = p.leftOut.Seq, p.leftOut.ID
	}
}

// unreadError names the chunk that is still to be collected, if there is one.
func (f *follower) unreadError() error {
	if f.cursor.unreadSeq == 0 {
		return nil
	}
	return fmt.Errorf("chunk %s (seq %d): %w", f.quote(cmp.Or(f.unreadID, "of unknown id")), f.cursor.unreadSeq, errUnreadable)
}
