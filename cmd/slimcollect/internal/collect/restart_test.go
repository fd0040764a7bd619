package collect

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

// newHubFixture has a node that passes for a slimhub.
func newHubFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.node.Reset("ring")
	f.node.Restart()
	return f
}

// putMany returns what it has put.
func (f *fixture) putMany(prefix string, count int) data {
	put := data{}
	for n := range count {
		put[fmt.Sprint(prefix, n)] = `1`
		f.node.Put(fmt.Sprint(prefix, n), `1`)
	}
	return put
}

// forbidReload fails the test if the collector asks for anything from the start.
func (f *fixture) forbidReload() {
	f.node.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.FormValue("since") == "0" {
			f.t.Errorf("asked for %s", r.URL)
		}
		return false
	})
}

func TestRestartAloneLoadsNothingAgain(t *testing.T) {
	f := newHubFixture(t)
	want := f.putMany("old", 30)
	f.collect()
	f.node.Restart()
	maps.Copy(want, f.putMany("new", 5))
	f.forbidReload()
	f.collect()
	f.wantRows(want)
	if s := f.status(); s.Resets != 0 || s.LastSeq != 35 {
		t.Errorf("status is %+v", s)
	}
}

func TestRestartKeepsWhatIsOwed(t *testing.T) {
	f := newHubFixture(t)
	f.Confirm = true
	f.putMany("a", 5)
	f.answer("/record/", text(500, ""))
	f.collectFails("confirm")
	f.node.Restart()
	f.forbidReload()
	f.collect()
	f.wantOnNode(data{})
}

func TestRestoreSkipsNothingWhereverSeqNowStands(t *testing.T) {
	for name, sentSince := range map[string]int{"below the cursor": 5, "at the cursor": 20, "past the cursor": 30} {
		t.Run(name, func(t *testing.T) {
			f := newHubFixture(t)
			want := f.putMany("copied", 10)
			restore := f.node.Backup()
			maps.Copy(want, f.putMany("before", 20))
			f.collect()
			restore()
			maps.Copy(want, f.putMany("after", sentSince))
			f.collect()
			f.wantRows(want)
			if s := f.status(); s.Resets != 1 || strings.Count(f.logged(), "WARN") != 1 {
				t.Errorf("status is %+v, after:\n%s", s, f.logged())
			}
		})
	}
}

func TestRestoreIsNoticedWhenTheSameIDHasTheCursorsSeq(t *testing.T) {
	f := newHubFixture(t)
	restore := f.node.Backup()
	f.node.Put("a", `1`)
	f.node.Put("last", `1`)
	f.collect()
	restore()
	f.node.Put("b", `1`)
	f.node.Put("last", `1`)
	f.collect()
	f.wantRows(data{"a": `1`, "b": `1`, "last": `1`})
}

func TestHubThatIsNeverTheSameFailsThePass(t *testing.T) {
	f := newHubFixture(t)
	f.putMany("a", 3)
	var requests atomic.Int64
	f.node.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		requests.Add(1)
		f.node.Restart()
		return false
	})
	f.collectFails("two copies")
	if requests.Load() > 5 {
		t.Errorf("%d requests", requests.Load())
	}
}

// The released slimcollect wrote testdata/released.db. Node n had given the events that this
// test puts again. Node d was collected with --confirm, and refused to delete its record.
func TestReleasedDatabaseOpensWholeAndGoesOn(t *testing.T) {
	f := newFixture(t)
	released, err := os.ReadFile("testdata/released.db")
	must(t, err)
	must(t, os.WriteFile(f.DB, released, 0o600))
	large := `"` + strings.Repeat("0123456789", 1000) + `"`
	f.node.Put("é ?#", `{"a":[1,null]}`)
	f.node.Put("large", large)
	f.node.Put("gone", `2`)
	f.node.Delete("gone")
	want := data{"é ?#": `{"a":[1,null]}`, "large": large, "gone": "deleted 2"}
	f.wantRows(want)

	f.node.Put("new", `3`)
	want["new"] = `3`
	f.forbidReload()
	f.collect()
	f.wantRows(want)
	nodes, err := Status(f.DB)
	must(t, err)
	if len(nodes) != 2 || nodes[0].Owed != 1 || nodes[0].Records != 1 || nodes[1].LastSeq != 5 {
		t.Errorf("status is %+v", nodes)
	}
}
