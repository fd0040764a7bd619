// Replaces one node's rows: collect into a scratch file, then swap in one transaction.

package collect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Rebuild replaces the rows of the one node in o, or fails and leaves them as they were.
func Rebuild(ctx context.Context, o Options, force bool) error {
	o.Once, o.Confirm = true, false
	clients, err := o.clients()
	if err != nil {
		return err
	}
	if len(clients) != 1 {
		return fmt.Errorf("%w: rebuild takes one --node", ErrSettings)
	}
	c := clients[0]
	defer c.transport.CloseIdleConnections()
	db, err := openDatabase(o.DB)
	if err != nil {
		return err
	}
	defer db.close()
	if err := db.claim(c.nodeID); err != nil {
		return err
	}
	var drained bool
	err = db.QueryRow(`SELECT ever_confirmed FROM nodes WHERE node_id = ?`, c.nodeID).Scan(&drained)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if drained && !force {
		return fmt.Errorf("%q was collected with --confirm, so its rows may be the only copy: --force drops all that the node no longer holds", c.nodeID)
	}

	scratch := fmt.Sprintf("%s-rebuild-%x", db.path, nodeNumber(c.nodeID))
	if err := removeDatabase(scratch); err != nil { // left by a rebuild that was killed
		return err
	}
	defer func() { _ = removeDatabase(scratch) }()
	next, err := collectInto(ctx, scratch, c, o)
	if err == nil {
		err = db.replaceFrom(scratch, c.nodeID, next)
	}
	if err != nil {
		return fmt.Errorf("rebuild %q (its old rows are kept): %w", c.nodeID, err)
	}
	o.Log.Info("rebuilt", "node", c.nodeID)
	return db.noteSuccess(c.nodeID)
}

func collectInto(ctx context.Context, path string, c *client, o Options) (cursor, error) {
	db, err := openDatabase(path)
	if err != nil {
		return cursor{}, err
	}
	defer db.close()
	f, err := newFollower(db, c, o)
	if err != nil {
		return cursor{}, err
	}
	err = f.passOnce(ctx)
	if err == nil && f.cursor.resets > 0 {
		err = errors.New("the node was reset meanwhile")
	}
	return f.cursor, err
}

// replaceFrom writes only the rows that differ, to keep the transaction short.
func (db *database) replaceFrom(scratch, nodeID string, next cursor) error {
	old, err := db.cursorOf(nodeID)
	if err != nil {
		return err
	}
	next.resets = old.resets
	if _, err := db.Exec(`ATTACH ? AS fresh`, fileURI(scratch, "mode=ro")); err != nil {
		return err
	}
	defer func() { _, _ = db.Exec(`DETACH fresh`) }()
	return db.transact(func(tx *sql.Tx) error {
		for _, statement := range []string{
			`DELETE FROM main.owed WHERE node_id = ?1`,
			`DELETE FROM main.records WHERE node_id = ?1 AND record_id NOT IN (SELECT record_id FROM fresh.records WHERE node_id = ?1)`,
			`INSERT INTO main.records (node_id, record_id, data, updated_at, deleted) SELECT * FROM fresh.records WHERE node_id = ?1
				ON CONFLICT DO UPDATE SET (data, updated_at, deleted) = (excluded.data, excluded.updated_at, excluded.deleted)
				WHERE (data, updated_at, deleted) IS NOT (excluded.data, excluded.updated_at, excluded.deleted)`,
		} {
			if _, err := tx.Exec(statement, nodeID); err != nil {
				return err
			}
		}
		return saveCursor(tx, nodeID, next)
	})
}

func removeDatabase(path string) error {
	for _, suffix := range []string{"-wal", "-shm", "-journal", ""} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
