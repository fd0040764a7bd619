// Loads a snapshot in short transactions, so that it holds up no other node and a broken one resumes.

package collect

import (
	"context"
	"errors"
	"fmt"

	"slimhub/internal/program"
)

// rowBytesMin is the least that a record counts for against --max-snapshot. A row costs about that much.
const rowBytesMin = 64

type version struct {
	id        string
	updatedAt int64
}

type snapshotLoad struct {
	*follower
	next       cursor
	held       []change // held has the changes that await the next commit.
	heldBytes  int
	isHeld     map[version]bool
	totalBytes int64
	newestMs   int64
	unordered  bool
}

func (f *follower) loadSnapshot(ctx context.Context) error {
	a, err := f.snapshot(ctx, f.cursor.resumeAfter)
	if err != nil {
		return err
	}
	defer a.close()
	load := snapshotLoad{follower: f, next: f.cursor, isHeld: map[version]bool{}, totalBytes: f.cursor.resumeBytes}
	load.next.ringID, load.next.instanceID = a.ringID, a.instanceID
	// The rest of a snapshot from a hub that has restarted may not fit its first part.
	// A hub's events from 0 hold all its records too, so they take over.
	restarted := f.cursor.resumeAfter > 0 && a.ringID != "" && a.ringID == f.cursor.ringID && a.instanceID != f.cursor.instanceID
	if !restarted {
		load.next.lastUpdatedAt, err = readSnapshot(a, f.options.RecordBytesMax, load.add)
		if err != nil {
			return err
		}
	}
	load.next.loaded = true
	load.next.resumeAfter, load.next.resumeBytes = 0, 0
	return load.flush()
}

func (l *snapshotLoad) add(c change) error {
	// Records come oldest first, so a new millisecond shows that all earlier ones are whole.
	switch {
	case l.unordered:
	case c.updatedAt < l.newestMs:
		l.unordered, l.next.resumeAfter, l.next.resumeBytes = true, 0, 0
	case c.updatedAt > l.newestMs:
		l.newestMs, l.next.resumeAfter, l.next.resumeBytes = c.updatedAt, c.updatedAt-1, l.totalBytes
	}
	l.totalBytes += int64(max(c.size(), rowBytesMin))
	if l.totalBytes > l.options.SnapshotBytesMax {
		return fmt.Errorf("it is over %s (--max-snapshot), or never ends", program.Size(l.options.SnapshotBytesMax))
	}
	if l.isHeld[version{c.id, c.updatedAt}] {
		return errors.New("it repeats a record, and may never end")
	}
	l.isHeld[version{c.id, c.updatedAt}] = true
	l.held, l.heldBytes = append(l.held, c), l.heldBytes+c.size()
	l.progress("loading snapshot")
	if l.heldBytes < commitBytes && len(l.held) < commitChangesMax {
		return nil
	}
	return l.flush()
}

func (l *snapshotLoad) flush() error {
	if begun := l.cursor.ringID != "" || l.cursor.resumeAfter > 0; begun && l.next.ringID != l.cursor.ringID {
		return l.ringChanged(l.next.ringID)
	}
	err := l.commit(l.held, l.next)
	clear(l.held)
	clear(l.isHeld)
	l.held, l.heldBytes = l.held[:0], 0
	return err
}
