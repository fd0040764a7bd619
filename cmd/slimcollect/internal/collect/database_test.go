package collect

import (
	"os"
	"path/filepath"
	"testing"

	"slimhub/internal/testing/testnode"
)

func (f *fixture) exec(statement string) {
	f.t.Helper()
	db, err := connect(f.DB, "rwc")
	must(f.t, err)
	defer db.close()
	_, err = db.Exec(statement)
	must(f.t, err)
}

func TestCommitsAreSynced(t *testing.T) {
	db, err := openDatabase(newFixture(t).DB)
	must(t, err)
	defer db.close()
	var synchronous int
	var journal string
	must(t, db.QueryRow(`SELECT * FROM pragma_synchronous, pragma_journal_mode`).Scan(&synchronous, &journal))
	if synchronous != 2 || journal != "wal" {
		t.Errorf("synchronous=%d, journal_mode=%s, want 2 (FULL) and wal", synchronous, journal)
	}
}

func TestFailedWriteKeepsRowsCursorAndOwedTogether(t *testing.T) {
	f := newFixture(t)
	f.Confirm = true
	f.collect()
	f.exec(`CREATE TRIGGER fail BEFORE INSERT ON records WHEN new.record_id = 'b' BEGIN SELECT raise(ABORT, 'disk is full'); END`)
	f.node.Put("a", `1`)
	f.node.Put("b", `1`)
	f.collectFails("disk is full")
	if s := f.status(); s.Records != 0 || s.LastSeq != 0 || s.Owed != 0 || len(f.node.Data()) != 2 {
		t.Errorf("status is %+v", s)
	}
	f.exec(`DROP TRIGGER fail`)
	f.collect()
	f.wantRows(data{"a": `1`, "b": `1`})
}

func TestForeignFilesAreRefusedUntouched(t *testing.T) {
	f := newFixture(t)
	_, err := Status(f.DB)
	wantError(t, err, "no such file")
	for cause, prepare := range map[string]func(){
		"another program's": func() { f.exec(`CREATE TABLE mine (x)`) },
		"version 2":         func() { f.collect(); f.exec(`PRAGMA user_version=2`) },
		"not a database":    func() { must(t, os.WriteFile(f.DB, []byte("my notes, and nothing else"), 0o600)) },
	} {
		must(t, removeDatabase(f.DB))
		prepare()
		before, err := os.ReadFile(f.DB)
		must(t, err)
		wantError(t, Run(t.Context(), f.Options), cause)
		if after, _ := os.ReadFile(f.DB); string(after) != string(before) {
			t.Errorf("%s: the file has changed", cause)
		}
	}
}

func TestCollectorsShareAFileButNotANode(t *testing.T) {
	f := newFixture(t)
	f.node.Put("a", `1`)
	f.background()
	eventually(t, "the first collector", func() bool { return len(f.rows("n")) == 1 })
	wantError(t, Run(t.Context(), f.Options), "another slimcollect")
	wantError(t, Rebuild(t.Context(), f.Options, false), "another slimcollect")
	f.Nodes = []Node{{URL: f.node.URL, Name: "second"}}
	f.collect()
}

func TestRebuildReplacesOneNodeOrNothing(t *testing.T) {
	f := newFixture(t)
	other := testnode.Start(t)
	other.Put("a", `1`)
	f.node.Put("a", `1`)
	f.node.Put("b", `1`)
	f.Nodes = append(f.Nodes, Node{URL: other.URL, Name: "z"})
	f.collect()
	f.Nodes = f.Nodes[:1]
	f.node.Reset("")
	f.node.SetClock(1) // only a rebuild takes an older version
	f.node.Put("b", `2`)

	f.answer("/sync/events", text(500, ""))
	wantError(t, Rebuild(t.Context(), f.Options, false), "old rows are kept")
	f.wantRows(data{"a": `1`, "b": `1`})
	if s := f.status(); s.LastSeq != 2 {
		t.Errorf("status is %+v", s)
	}

	f.node.Intercept(nil)
	must(t, Rebuild(t.Context(), f.Options, false))
	f.wantRows(data{"b": `2`})
	if s := f.status(); s.LastSeq != 1 || len(f.rows("z")) != 1 {
		t.Errorf("status is %+v, and the other node has %v", s, f.rows("z"))
	}
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(f.DB), "*rebuild*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestRebuildOfADrainedNodeNeedsForce(t *testing.T) {
	f := newFixture(t)
	f.node.Put("a", `1`)
	f.Confirm = true
	f.collect()
	f.Confirm = false
	f.node.Reset("")
	f.collect()
	wantError(t, Rebuild(t.Context(), f.Options, false), "--force")
	f.wantRows(data{"a": `1`})
	must(t, Rebuild(t.Context(), f.Options, true))
	f.wantRows(data{})
}
