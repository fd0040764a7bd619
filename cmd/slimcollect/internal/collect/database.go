// The SQLite file: its tables, opening it, and who may write which node's rows.

package collect

import (
	"database/sql"
	"errors"
	"fmt"
	"hash/fnv"
	"net/url"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite" // the driver
)

const (
	applicationID = 0x4e485350 // "NHSP"
	schemaVersion = 1
)

const schema = `
CREATE TABLE records (
	node_id    TEXT NOT NULL,
	record_id  TEXT NOT NULL,
	data       TEXT,                        -- JSON, as the node sent it
	updated_at INTEGER NOT NULL,
	deleted    INTEGER NOT NULL DEFAULT 0,
	PRIMARY KEY (node_id, record_id)
);
CREATE TABLE nodes (
	node_id         TEXT NOT NULL PRIMARY KEY,
	last_seq        INTEGER NOT NULL DEFAULT 0,
	last_updated_at INTEGER NOT NULL DEFAULT 0,
	ring_id         TEXT NOT NULL DEFAULT '',
	filter          TEXT NOT NULL DEFAULT '',
	loaded          INTEGER NOT NULL DEFAULT 0,
	resume_after    INTEGER NOT NULL DEFAULT 0,
	resume_bytes    INTEGER NOT NULL DEFAULT 0,
	lag             INTEGER NOT NULL DEFAULT 0,
	confirming      INTEGER NOT NULL DEFAULT 0,
	ever_confirmed  INTEGER NOT NULL DEFAULT 0,
	resets          INTEGER NOT NULL DEFAULT 0,
	last_success_at INTEGER NOT NULL DEFAULT 0,
	last_error      TEXT NOT NULL DEFAULT ''
);
CREATE TABLE owed (
	node_id   TEXT NOT NULL,
	record_id TEXT NOT NULL,
	PRIMARY KEY (node_id, record_id)
) WITHOUT ROWID;`

// A database has one connection, which its users take in turns.
type database struct {
	*sql.DB
	path  string
	locks *os.File
}

func fileURI(path, parameters string) string {
	return "file:" + url.PathEscape(path) + "?" + parameters
}

// connect opens a file, and changes nothing in it. The mode is SQLite's: ro or rwc.
func connect(path, mode string) (*database, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := checkAccess(path, mode); err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	db, err := sql.Open("sqlite", fileURI(path, "mode="+mode+"&_synchronous=FULL&_txlock=immediate&_busy_timeout=60000"))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return &database{DB: db, path: path}, nil
}

// checkAccess names the cause for which SQLite would only say "unable to open database file".
func checkAccess(path, mode string) error {
	err := unix.Access(path, unix.R_OK)
	if errors.Is(err, unix.ENOENT) && mode != "ro" {
		return unix.Access(filepath.Dir(path), unix.W_OK)
	}
	return err
}

// openDatabase opens a collector's file for writing, and creates it if need be.
func openDatabase(path string) (*database, error) {
	db, err := connect(path, "rwc")
	if err != nil {
		return nil, err
	}
	if err := db.prepare(); err != nil {
		db.close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

func (db *database) prepare() error {
	err := db.transact(func(tx *sql.Tx) error {
		empty, err := checkSchema(tx)
		if err == nil && empty {
			_, err = tx.Exec(fmt.Sprintf("%s PRAGMA application_id=%d; PRAGMA user_version=%d", schema, applicationID, schemaVersion))
		}
		if err != nil {
			return err
		}
		return addLaterColumns(tx)
	})
	if err != nil {
		return err
	}
	// With a write-ahead log, the user's queries do not block collecting.
	_, err = db.Exec("PRAGMA journal_mode=WAL; PRAGMA journal_size_limit=67108864")
	return err
}

// addLaterColumns leaves the schema's version alone: an older slimcollect passes over them.
func addLaterColumns(tx *sql.Tx) error {
	for _, column := range [][2]string{{"instance_id", "TEXT NOT NULL DEFAULT ''"}, {"unread_seq", "INTEGER NOT NULL DEFAULT 0"}} {
		var present bool
		err := tx.QueryRow(`SELECT EXISTS (SELECT 1 FROM pragma_table_info('nodes') WHERE name = ?)`, column[0]).Scan(&present)
		if err == nil && !present {
			_, err = tx.Exec(`ALTER TABLE nodes ADD COLUMN ` + column[0] + ` ` + column[1])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkSchema refuses a file that is neither empty nor this version's.
func checkSchema(db interface{ QueryRow(string, ...any) *sql.Row }) (empty bool, err error) {
	var application, version, objects int
	err = db.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &objects)
	switch {
	case err != nil:
		return false, err
	case application == 0 && objects == 0:
		return true, nil
	case application != applicationID:
		return false, errors.New("it is another program's database: give --db a new file")
	case version != schemaVersion:
		return false, fmt.Errorf("its schema is version %d, and this slimcollect knows only %d", version, schemaVersion)
	}
	return false, nil
}

func (db *database) transact(work func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// claim makes this process the only writer of a node's rows, until it closes the file or dies.
// Each node is one byte of a lock file, so processes may share a database but not a node.
func (db *database) claim(nodeID string) error {
	if db.locks == nil {
		path, err := filepath.EvalSymlinks(db.path)
		if err != nil {
			return err
		}
		db.locks, err = os.OpenFile(path+"-lock", os.O_RDWR|os.O_CREATE, 0o644)
		if err != nil {
			return err
		}
	}
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: nodeNumber(nodeID), Len: 1}
	err := unix.FcntlFlock(db.locks.Fd(), unix.F_OFD_SETLK, &lock)
	if errors.Is(err, unix.EAGAIN) {
		return fmt.Errorf("another slimcollect is collecting %q into %s: stop it first", nodeID, db.path)
	}
	return os.NewSyscallError("lock "+db.locks.Name(), err)
}

// nodeNumber maps a node to a valid file offset.
func nodeNumber(nodeID string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte(nodeID))
	return int64(hash.Sum64() >> 2)
}

// close loses nothing if it fails: every commit was synced.
func (db *database) close() {
	_ = db.Close()
	if db.locks != nil {
		_ = db.locks.Close()
	}
}
