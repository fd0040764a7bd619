// One pass over one node: its snapshot if need be, its events, then its confirmations.

package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"slimhub/internal/program"
)

const (
	// A transaction aims at commitBytes, and has at most commitChangesMax changes.
	commitBytes      = 2 << 20
	commitChangesMax = 1000
	progressEvery    = 2 * time.Second
)

// errReset says that the node is no longer the one that the cursor describes.
var errReset = errors.New("the node was reset")

// A follower belongs to one goroutine.
type follower struct {
	*client
	db      *database
	options Options
	log     *slog.Logger
	cursor  cursor // cursor is what has been committed.
	limit   int    // limit is how many events to ask for, fitted to the size of the last ones.

	beforeRestart cursor // beforeRestart is the cursor as it stood when a hub's restart sent it back to 0.
	unreadID      string // unreadID is the id of the cursor's unread chunk, if the hub has told it.

	changes, bytes, confirmed int64 // These count what this pass has done.
	reported                  time.Time
}

// newFollower goes on from the node's cursor, unless the settings now ask for records that it has passed.
func newFollower(db *database, c *client, o Options) (*follower, error) {
	f := &follower{client: c, db: db, options: o, log: o.Log.With("node", c.nodeID), limit: 100}
	if c.exposesToken() {
		f.log.Warn("the token travels unencrypted: use https")
	}
	stored, err := db.cursorOf(c.nodeID)
	if err != nil {
		return nil, err
	}
	wanted := stored
	wanted.filter = url.Values{"types": {c.types}, "category": {c.category}}.Encode()
	wanted.confirming = o.Confirm
	if wanted.filter != stored.filter || wanted.confirming && !stored.confirming {
		if stored.loaded {
			f.log.Info("--types, --category or --confirm has changed: loading the node again, dropping no rows")
		}
		return f, f.moveBack(wanted.fromStart())
	}
	return f, f.commit(nil, wanted)
}

func (f *follower) moveBack(next cursor) error {
	if err := f.db.moveBack(f.nodeID, next); err != nil {
		return err
	}
	f.cursor = next
	return nil
}

func (f *follower) commit(changes []change, next cursor) error {
	if err := f.db.commit(f.nodeID, changes, next); err != nil {
		return err
	}
	f.cursor = next
	for _, c := range changes {
		f.changes++
		f.bytes += int64(c.size())
	}
	return nil
}

func (f *follower) progress(stage string) {
	if time.Since(f.reported) >= progressEvery {
		f.report(stage)
	}
}

func (f *follower) report(stage string) {
	f.reported = time.Now()
	f.log.Info(stage, "received", f.changes, "size", program.Size(f.bytes),
		"confirmed", f.confirmed, "last_seq", f.cursor.lastSeq, "lag", f.cursor.lag)
}

// pass collects at least what the node held when it began, and records how that went.
func (f *follower) pass(ctx context.Context) error {
	f.changes, f.bytes, f.confirmed, f.reported = 0, 0, 0, time.Now()
	err := f.catchUp(ctx)
	if errors.Is(err, errRestarted) {
		err = f.checkAfterRestart(ctx)
		if err == nil {
			err = f.catchUp(ctx)
		}
	}
	if errors.Is(err, errReset) {
		f.log.Warn("loading the node again, dropping no rows", "cause", f.redact(err.Error()))
		next := f.cursor.fromStart()
		next.resets++
		f.beforeRestart = cursor{}
		err = f.moveBack(next)
		if err == nil {
			err = f.catchUp(ctx) // a second reset is a failure, so that a flapping node is backed off
		}
	}
	// One bad block must not keep a hub from being drained of all that is collected.
	if f.options.Confirm && (err == nil || isUnreadable(err)) {
		err = cmp.Or(f.confirmOwed(ctx), err)
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return errors.Join(err, f.db.noteFailure(f.nodeID, f.redact(err.Error())))
	}
	if f.changes+f.confirmed > 0 || f.options.Once {
		f.report("collected")
	}
	return f.db.noteSuccess(f.nodeID)
}

func (f *follower) catchUp(ctx context.Context) error {
	if !f.cursor.loaded {
		if err := f.loadSnapshot(ctx); err != nil {
			return fmt.Errorf("snapshot: %w", err)
		}
	}
	unreadErr := f.returnToUnread(ctx)
	if unreadErr != nil && !isUnreadable(unreadErr) {
		return unreadErr
	}
	return cmp.Or(f.followEvents(ctx), unreadErr, f.unreadError())
}

// followEvents stops at the event that was newest at first. Otherwise a busy node would never get its confirmations.
func (f *follower) followEvents(ctx context.Context) error {
	for goal := int64(-1); goal < 0 || f.cursor.lastSeq < goal; {
		p, err := f.followPage(ctx)
		if err != nil {
			return fmt.Errorf("events after %d: %w", f.cursor.lastSeq, err)
		}
		if len(p.changes) == 0 {
			break
		}
		if goal < 0 && !p.clipped {
			goal = p.maxSeq
		}
		f.limit = max(1, min(commitChangesMax, len(p.changes)*commitBytes/max(1, p.bytes)))
		f.progress("following events")
	}
	return nil
}

// fetchPage returns a page of the ring that the cursor describes, or errReset.
func (f *follower) fetchPage(ctx context.Context, afterSeq int64, limit int) (page, identity, error) {
	a, err := f.events(ctx, afterSeq, limit)
	if err != nil {
		return page{}, identity{}, err
	}
	defer a.close()
	p, err := readPage(a, f.options.RecordBytesMax, afterSeq, limit, a.ringID != "")
	// Only a sound page can show a reset: a proxy's error page has no ring identity either.
	switch {
	case err != nil:
	case a.ringID != f.cursor.ringID:
		err = f.ringChanged(a.ringID)
	case p.maxSeq < f.cursor.lastSeq:
		err = fmt.Errorf("%w: its maxSeq fell to %d", errReset, p.maxSeq)
	}
	return p, a.identity, err
}

func (f *follower) followPage(ctx context.Context) (page, error) {
	p, from, err := f.fetchPage(ctx, f.cursor.lastSeq, f.limit)
	if err != nil {
		return p, err
	}
	if from.instanceID != f.cursor.instanceID {
		return p, errRestarted
	}
	next := f.cursor
	next.lastSeq, next.lag = p.lastSeq, 0
	for _, c := range p.changes {
		next.lastUpdatedAt = max(next.lastUpdatedAt, c.updatedAt)
		next.lag = p.maxSeq - p.lastSeq
	}
	if len(p.changes) == 0 {
		// After a hub's restart, all that it holds has now been read again, so the cursor can return to where it was.
		next.lastSeq = max(next.lastSeq, f.beforeRestart.lastSeq)
	}
	f.noteUnread(p, &next)
	if f.noticeRewind(p) {
		next.resets++
	}
	if next == f.cursor {
		return p, nil
	}
	return p, f.commit(p.changes, next)
}

func (f *follower) ringChanged(ringID string) error {
	return fmt.Errorf("%w: its ring identity went from %s to %s", errReset, f.quote(f.cursor.ringID), f.quote(ringID))
}
