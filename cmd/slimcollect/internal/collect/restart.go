// What to do when a slimhub has restarted. It may have been restored from a copy, and then gives
// out a seq again, so chunks could lie behind the cursor that were never collected.

package collect

import (
	"context"
	"errors"
)

// errRestarted says that the ring is the cursor's, and the process that serves it is not.
var errRestarted = errors.New("the hub restarts again and again, or two copies of its ring answer at one address")

// checkAfterRestart asks for the chunk at the cursor. If that is the one that was collected, the
// ring is the same up to there. Otherwise the events are read again from 0. That costs little
// when the chunk was confirmed, evicted or has expired, since the older ones have mostly gone too.
func (f *follower) checkAfterRestart(ctx context.Context) error {
	p, from, err := f.fetchPage(ctx, max(f.cursor.lastSeq-1, 0), 1)
	if err != nil {
		return err
	}
	unchanged := f.cursor.lastSeq == 0
	if len(p.changes) == 1 && p.lastSeq == f.cursor.lastSeq {
		unchanged, err = f.db.holds(f.nodeID, p.changes[0], f.cursor.confirming)
		if err != nil {
			return err
		}
	}
	f.beforeRestart = cursor{}
	next := f.cursor
	next.instanceID = from.instanceID
	if unchanged {
		f.log.Info("the hub has restarted: going on from the cursor", "last_seq", f.cursor.lastSeq)
		return f.commit(nil, next)
	}
	f.log.Info("the hub has restarted: reading what it still holds again, dropping no rows", "last_seq", f.cursor.lastSeq)
	f.beforeRestart = f.cursor
	next.lastSeq, next.unreadSeq = 0, 0
	return f.moveBack(next)
}

// holds reports whether this very version was collected. With mustBeOwed it must not have been
// confirmed either: if it was and is back, so are others, which need confirming again.
func (db *database) holds(nodeID string, c change, mustBeOwed bool) (found bool, err error) {
	err = db.QueryRow(`SELECT EXISTS (SELECT 1 FROM records WHERE node_id = ?1 AND record_id = ?2 AND updated_at = ?3)
		AND (NOT ?4 OR EXISTS (SELECT 1 FROM owed WHERE node_id = ?1 AND record_id = ?2))`,
		nodeID, c.id, c.updatedAt, mustBeOwed).Scan(&found)
	return found, err
}

// noticeRewind logs, once, a chunk that is newer than all that were collected before the
// restart, and yet has a seq that the cursor had passed. It reports whether it did.
func (f *follower) noticeRewind(p page) bool {
	for _, c := range p.changes {
		if c.seq <= f.beforeRestart.lastSeq && c.updatedAt > f.beforeRestart.lastUpdatedAt {
			f.log.Warn("the hub's seq went back, as after a restore from a copy: no chunk is skipped",
				"from_seq", f.beforeRestart.lastSeq, "to_seq", c.seq-1)
			f.beforeRestart = cursor{}
			return true
		}
	}
	return false
}
