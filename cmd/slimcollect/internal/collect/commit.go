// The transaction that stores changes, what is owed for them, and the cursor that passes them.

package collect

import (
	"database/sql"
	"fmt"
	"strings"
)

// A cursor is how far one node has been collected.
type cursor struct {
	lastSeq, lastUpdatedAt int64
	ringID                 string // ringID is empty for a node that is not a slimhub.
	instanceID             string // instanceID names the start of that hub for which lastSeq holds. An older hub has none.
	unreadSeq              int64  // unreadSeq is the first chunk before lastSeq that the hub could not read, or 0.
	filter                 string // filter is the types and category that the node was collected with.
	loaded                 bool   // loaded says that the snapshot is whole.
	// Until then, the records up to the millisecond resumeAfter are committed, and have resumeBytes in all.
	resumeAfter, resumeBytes int64
	lag                      int64 // lag is how far the node's newest seq was ahead of lastSeq, when last asked.
	confirming               bool  // confirming says that every change since the load began was entered in owed.
	resets                   int64
}

// cursorColumns are the columns of the table nodes that hold a cursor, in the order of fields.
const cursorColumns = `last_seq, last_updated_at, ring_id, instance_id, unread_seq, filter, loaded, resume_after, resume_bytes, lag, confirming, resets`

func (c *cursor) fields() []any {
	return []any{&c.lastSeq, &c.lastUpdatedAt, &c.ringID, &c.instanceID, &c.unreadSeq, &c.filter, &c.loaded,
		&c.resumeAfter, &c.resumeBytes, &c.lag, &c.confirming, &c.resets}
}

// fromStart returns the cursor that loads the node again.
func (c cursor) fromStart() cursor {
	return cursor{filter: c.filter, confirming: c.confirming, resets: c.resets}
}

// cursorOf adds the node if it is new.
func (db *database) cursorOf(nodeID string) (c cursor, err error) {
	if _, err := db.Exec(`INSERT OR IGNORE INTO nodes (node_id) VALUES (?)`, nodeID); err != nil {
		return c, err
	}
	err = db.QueryRow(`SELECT `+cursorColumns+` FROM nodes WHERE node_id = ?`, nodeID).Scan(c.fields()...)
	return c, err
}

func saveCursor(tx *sql.Tx, nodeID string, c cursor) error {
	fields := c.fields()
	_, err := tx.Exec(`UPDATE nodes SET (`+cursorColumns+`) = (?`+strings.Repeat(", ?", len(fields)-1)+`),
		ever_confirmed = ever_confirmed OR ? WHERE node_id = ?`, append(fields, c.confirming, nodeID)...)
	return err
}

// moveBack moves the cursor back, and drops no row. It forgets the confirmations owed, since reading again finds what the node holds now.
func (db *database) moveBack(nodeID string, c cursor) error {
	return db.transact(func(tx *sql.Tx) error {
		if _, err := tx.Exec(`DELETE FROM owed WHERE node_id = ?`, nodeID); err != nil {
			return err
		}
		return saveCursor(tx, nodeID, c)
	})
}

// Within one millisecond the later change wins, since events come in order.
// A deletion keeps the row's data. A repeat writes nothing.
const upsertSQL = `
INSERT INTO records (node_id, record_id, data, updated_at, deleted) VALUES (?1, ?2, CAST(?3 AS TEXT), ?4, ?5)
ON CONFLICT DO UPDATE SET data = coalesce(excluded.data, data), updated_at = excluded.updated_at, deleted = excluded.deleted
WHERE excluded.updated_at > updated_at
   OR excluded.updated_at = updated_at AND (excluded.deleted != deleted OR coalesce(excluded.data, data) IS NOT data)`

// A change is owed a confirmation only if the row now holds it, and not when it lost to a newer
// version. On a slimhub (?4) any copy will do: a blind id names one chunk, whichever bytes carry it.
const (
	deleteOwedSQL = `DELETE FROM owed WHERE node_id = ?1 AND record_id = ?2`
	insertOwedSQL = `INSERT INTO owed SELECT node_id, record_id FROM records
		WHERE node_id = ?1 AND record_id = ?2 AND NOT deleted AND (?4 OR data = CAST(?3 AS TEXT))`
)

func (db *database) commit(nodeID string, changes []change, next cursor) error {
	err := db.transact(func(tx *sql.Tx) error {
		var upsert, deleteOwed, insertOwed *sql.Stmt // closed with the transaction
		for statement, text := range map[**sql.Stmt]string{&upsert: upsertSQL, &deleteOwed: deleteOwedSQL, &insertOwed: insertOwedSQL} {
			var err error
			*statement, err = tx.Prepare(text)
			if err != nil {
				return err
			}
		}
		for _, c := range changes {
			_, err := upsert.Exec(nodeID, c.id, c.data, c.updatedAt, c.deleted)
			if err == nil && next.confirming {
				_, err = deleteOwed.Exec(nodeID, c.id)
			}
			// No URL names the record with the empty id.
			if err == nil && next.confirming && !c.deleted && c.id != "" {
				_, err = insertOwed.Exec(nodeID, c.id, c.data, next.ringID != "")
			}
			if err != nil {
				return err
			}
		}
		return saveCursor(tx, nodeID, next)
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", db.path, err)
	}
	return nil
}
