package collect

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestConfirmNamesAnyIDAndOnlyAfterItsCommit(t *testing.T) {
	f := newFixture(t)
	f.Confirm = true
	for _, id := range []string{"a/b", "../sync/events", ".", "..", "q?x=1#y", "100%", "%2F", "sp ace+", "日本\n", ""} {
		f.node.Put(id, `1`)
	}
	want := f.node.Data()
	f.node.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if id, ok := strings.CutPrefix(r.URL.Path, "/record/"); ok && f.rows("n")[id] != "1" {
			t.Errorf("%q is confirmed, and not committed", id)
		}
		return false
	})
	f.collect()
	f.wantRows(want)
	f.wantOnNode(data{"": `1`})

	f.collect() // the node now reports its deletions, which keep the data
	if got := f.rows("n")["a/b"]; got != "deleted 1" || f.status().Owed != 0 {
		t.Errorf("the row is %q, and status %+v", got, f.status())
	}
}

// owing leaves a collector that has committed "a" and could not confirm it.
func owing(t *testing.T, ringID string) *fixture {
	f := newFixture(t)
	f.Confirm = true
	f.node.Reset(ringID)
	f.node.Put("a", `1`)
	f.answer("/record/", text(200, "<html>"))
	f.collectFails(`confirm "a"`)
	f.node.Intercept(nil)
	return f
}

func TestOwedSurvivesARestart(t *testing.T) {
	f := owing(t, "")
	f.collect()
	f.wantOnNode(data{})
}

func TestNothingIsConfirmedWithoutTheFlag(t *testing.T) {
	f := owing(t, "")
	f.Confirm = false
	f.collect()
	f.wantOnNode(data{"a": `1`})
}

func TestNothingIsConfirmedBeforeCatchingUp(t *testing.T) {
	f := owing(t, "")
	f.node.Put("a", `2`)
	f.answer("/sync/events", text(500, ""))
	f.collectFails("HTTP 500")
	f.wantOnNode(data{"a": `2`})
	f.node.Intercept(nil)
	f.collect()
	f.wantRows(data{"a": `2`})
	f.wantOnNode(data{})
}

func TestVersionThatWasNotStoredIsNotDeleted(t *testing.T) {
	f := owing(t, "")
	f.node.SetClock(1)
	f.node.Put("a", `"stamped too early to be stored"`)
	f.collect()
	f.wantRows(data{"a": `1`})
	f.wantOnNode(data{"a": `"stamped too early to be stored"`})
}

func TestVersionThatTheFilterHidesIsNotDeleted(t *testing.T) {
	f := newFixture(t)
	f.Confirm, f.Nodes[0].Types = true, "create"
	f.node.Put("a", `1`)
	f.collectFails("both create and update")
	f.wantOnNode(data{"a": `1`})

	f.node.Reset("a slimhub has no updates")
	f.node.Put("b", `1`)
	f.collect()
	f.wantOnNode(data{})
}

func TestRepeatOnAHubWithAnEarlyClockIsStillDrained(t *testing.T) {
	f := owing(t, "r1")
	f.node.Reset("r2")
	f.node.SetClock(1)
	f.node.Put("a", `"the same chunk, encrypted anew"`)
	f.collect()
	f.wantRows(data{"a": `1`})
	f.wantOnNode(data{})
}

func TestResetVoidsWhatWasOwed(t *testing.T) {
	f := owing(t, "r1")
	f.node.Reset("r2")
	f.answer("/record/", func(http.ResponseWriter, *http.Request) { t.Error("confirmed to a ring that never delivered") })
	f.collect()
}

func TestIDThatComesBackIsStoredAndConfirmedAgain(t *testing.T) {
	f := newFixture(t)
	f.Confirm = true
	for _, version := range []string{`1`, `1`, `2`} {
		f.node.Put("a", version)
		f.collect()
		f.wantRows(data{"a": version})
		f.wantOnNode(data{})
	}
}

func TestConfirmTurnedOnLaterDrainsWhatWasCollectedBefore(t *testing.T) {
	f := newFixture(t)
	f.node.Put("a", `1`)
	f.collect()
	f.Confirm = true
	f.collect()
	f.wantOnNode(data{})
}

func TestRecordThatCannotBeDeletedStarvesNoOther(t *testing.T) {
	f := newFixture(t)
	f.Confirm = true
	f.node.Put("!", `1`)
	for i := range commitChangesMax + 10 {
		f.node.Put(fmt.Sprint(i), `1`)
	}
	f.answer("/record/!", text(409, `{"error":"locked"}`))
	f.collectFails("locked")
	f.wantOnNode(data{"!": `1`})
	if s := f.status(); s.Owed != 1 {
		t.Errorf("status is %+v", s)
	}
}
