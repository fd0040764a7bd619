// Sends the confirmations that are owed. Which records are owed one is commit.go's job.

package collect

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"
)

// confirmsAtOnce lets DELETEs share a sync, since a hub answers each only after one.
const confirmsAtOnce = 32

// confirmOwed removes a record from the table owed only after the node has answered, so a crash costs a repeat.
// No page commits meanwhile, so an id that arrives again cannot be removed before it is confirmed again.
func (f *follower) confirmOwed(ctx context.Context) error {
	// On a slimhub nothing changes. Elsewhere, a version that the filter hides would be deleted unseen.
	seesEveryVersion := f.types == "" || strings.Contains(f.types, "create") && strings.Contains(f.types, "update")
	if !seesEveryVersion && f.cursor.ringID == "" {
		return errors.New("nothing is confirmed: on a node that is not a slimhub, --confirm needs both create and update in --types")
	}
	var firstRefused error
	for after := ""; ; {
		ids, err := f.db.owedAfter(f.nodeID, after)
		if err != nil || len(ids) == 0 {
			return cmp.Or(err, firstRefused)
		}
		after = ids[len(ids)-1]

		outcomes := make([]error, len(ids))
		requests, requestsCtx := errgroup.WithContext(ctx)
		requests.SetLimit(confirmsAtOnce)
		for i, id := range ids {
			requests.Go(func() error {
				if err := f.delete(requestsCtx, id, f.cursor.ringID); err != nil {
					outcomes[i] = fmt.Errorf("confirm %s: %w", f.quote(id), err)
				}
				if concernsOneRecord(outcomes[i]) {
					return nil // it stays owed, and must not starve the rest
				}
				return outcomes[i]
			})
		}
		failure := requests.Wait()

		var done []string
		for i, outcome := range outcomes {
			if outcome == nil {
				done = append(done, ids[i])
			}
			firstRefused = cmp.Or(firstRefused, outcome)
		}
		if err := cmp.Or(f.db.removeOwed(f.nodeID, done), failure); err != nil {
			return err
		}
		f.confirmed += int64(len(done))
		f.progress("confirming")
	}
}

func concernsOneRecord(err error) bool {
	var r *refusal
	return errors.As(err, &r) && !r.busy() && r.status != http.StatusUnauthorized && r.status <= http.StatusInternalServerError
}

func (db *database) owedAfter(nodeID, after string) (ids []string, err error) {
	rows, err := db.Query(`SELECT record_id FROM owed WHERE node_id = ? AND record_id > ? ORDER BY record_id LIMIT ?`,
		nodeID, after, commitChangesMax)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for size := 0; size < commitBytes && rows.Next(); {
		var id string
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids, size = append(ids, id), size+len(id)
	}
	return ids, rows.Err()
}

func (db *database) removeOwed(nodeID string, ids []string) error {
	return db.transact(func(tx *sql.Tx) error {
		for _, id := range ids {
			if _, err := tx.Exec(deleteOwedSQL, nodeID, id); err != nil {
				return err
			}
		}
		return nil
	})
}
