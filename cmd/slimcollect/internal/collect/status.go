// How each node is doing: noted by the collector, and read by any other process.

package collect

import (
	"fmt"
	"time"
)

// NodeStatus is what the database knows of a node. No node is asked.
type NodeStatus struct {
	NodeID        string `json:"node_id"`
	State         string `json:"state"` // State is failing, loading, behind or current.
	Records       int64  `json:"records"`
	LastSeq       int64  `json:"last_seq"`
	Lag           int64  `json:"lag"`
	Owed          int64  `json:"owed"`
	Resets        int64  `json:"resets"`
	LastSuccessAt int64  `json:"last_success_at"` // LastSuccessAt is in Unix ms, or 0 for never.
	LastError     string `json:"last_error"`      // LastError says why the last pass failed, if it did.
}

func (db *database) noteSuccess(nodeID string) error {
	_, err := db.Exec(`UPDATE nodes SET last_success_at = ?, last_error = '' WHERE node_id = ?`, time.Now().UnixMilli(), nodeID)
	return err
}

func (db *database) noteFailure(nodeID, cause string) error {
	_, err := db.Exec(`UPDATE nodes SET last_error = ? WHERE node_id = ?`, cause, nodeID)
	return err
}

// Status describes every node in a database, and changes nothing.
func Status(path string) ([]NodeStatus, error) {
	db, err := connect(path, "ro")
	if err != nil {
		return nil, err
	}
	defer db.close()
	nodes, err := db.status()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return nodes, nil
}

func (db *database) status() ([]NodeStatus, error) {
	nodes := []NodeStatus{}
	if empty, err := checkSchema(db); err != nil || empty {
		return nodes, err
	}
	rows, err := db.Query(`SELECT node_id,
		CASE WHEN last_error != '' THEN 'failing' WHEN NOT loaded THEN 'loading' WHEN lag > 0 THEN 'behind' ELSE 'current' END,
		(SELECT count(*) FROM records WHERE node_id = nodes.node_id), last_seq, lag,
		(SELECT count(*) FROM owed WHERE node_id = nodes.node_id), resets, last_success_at, last_error
		FROM nodes ORDER BY node_id`)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var n NodeStatus
		if err := rows.Scan(&n.NodeID, &n.State, &n.Records, &n.LastSeq, &n.Lag, &n.Owed, &n.Resets, &n.LastSuccessAt, &n.LastError); err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	return nodes, rows.Err()
}
