package collect

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/internal/testing/testnode"
)

func TestUpdatesAndDeletesTouchOneNodeOnly(t *testing.T) {
	f := newFixture(t)
	other := testnode.Start(t)
	f.Nodes = append(f.Nodes, Node{URL: other.URL + "/"})
	for _, node := range []*testnode.Node{f.node, other} {
		node.Put("a", `{"big":12345678901234567890123,"html":"<&>"}`)
		node.Put("'); DROP TABLE records;--\x00", `null`)
		node.Put("b", `1`)
	}
	f.collect()
	f.wantRows(f.node.Data())

	f.node.Put("a", `[2]`)
	f.node.Delete("b")
	f.collect()
	want := f.node.Data()
	want["b"] = "deleted 1"
	f.wantRows(want)
	if got := f.rows(other.URL); got["b"] != "1" || len(got) != 3 {
		t.Errorf("the other node's rows are %v", got)
	}

	f.node.Put("b", `3`)
	f.collect()
	f.wantRows(f.node.Data())
}

func TestOlderVersionNeverOverwritesNewer(t *testing.T) {
	f := newFixture(t)
	f.node.Put("a", `"old"`)
	f.node.Delete("a")
	f.node.SetClock(9000)
	f.node.Put("a", `"new"`)
	f.node.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=100&", "limit=2&", 1)
		return r.URL.Query().Get("since") == "2" // an empty answer: the last event never comes
	})
	f.collectFails("cut off")
	if seq := f.status().LastSeq; seq != 2 {
		t.Fatalf("last_seq is %d, want the two old events replayed", seq)
	}
	f.wantRows(data{"a": `"new"`})
}

func TestPagesFollowOneAnotherAndFitTheirRecords(t *testing.T) {
	f := newFixture(t)
	f.collect()
	for i := range 12 { // more than a page may hold in memory
		f.node.Put(fmt.Sprint("large", i), `"`+strings.Repeat("x", pageBytesMax/10)+`"`)
	}
	for i := range 1200 {
		f.node.Put(fmt.Sprint(i), `0`)
	}
	f.collect()
	f.wantRows(f.node.Data())
	if s := f.status(); s.LastSeq != 1212 || s.Lag != 0 || s.State != "current" || s.LastSuccessAt == 0 {
		t.Errorf("status is %+v", s)
	}
}

func TestResetLoadsAgainAndDropsNoRows(t *testing.T) {
	for name, rings := range map[string][2]string{"maxSeq fell": {"", ""}, "ring identity went": {"r1", "r2"}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.node.Reset(rings[0])
			f.node.Put("a", `1`)
			f.node.Put("b", `1`)
			f.collect()
			f.node.Reset(rings[1])
			f.node.Put("b", `2`)
			for range len(rings[1]) { // so that only the ring's identity can show it
				f.node.Put("b", `2`)
			}
			f.collect()
			f.wantRows(data{"a": `1`, "b": `2`})
			if f.status().Resets != 1 || !strings.Contains(f.logged(), name) {
				t.Errorf("status is %+v, and the log:\n%s", f.status(), f.logged())
			}
		})
	}
}

func TestFiltersAreSentAndAChangeLoadsAgain(t *testing.T) {
	f := newFixture(t)
	f.Nodes[0].Category, f.Nodes[0].Types = "a&b c", "Update, create"
	f.node.Put("other:1", `1`)
	f.node.Put("a&b c:1", `1`)
	f.collect()
	f.node.Delete("a&b c:1")
	f.collect()
	f.wantRows(data{"a&b c:1": `1`})
	if s := f.status(); s.Lag != 0 {
		t.Errorf("events that are filtered out count as lag: %+v", s)
	}
	f.Nodes[0].Category, f.Nodes[0].Types = "", ""
	f.collect()
	f.wantRows(data{"a&b c:1": `deleted 1`, "other:1": `1`})
}

// firstRecords is the start of a snapshot, long enough that a batch commits.
func firstRecords(ms func(n int) int) string {
	var start strings.Builder
	start.WriteString(`{"records":[`)
	for n := range 3 * commitChangesMax {
		start.WriteString(recordJSON(fmt.Sprint(n), ms(n)) + ",")
	}
	return start.String()
}

func TestBrokenSnapshotResumesAtAWholeMillisecond(t *testing.T) {
	for name, c := range map[string]struct {
		ms    func(n int) int
		since string
	}{
		"in order":     {func(n int) int { return 1 + n/700 }, "4"},
		"out of order": {func(n int) int { return 1 + n%700 }, "0"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.answer("/sync/snapshot", text(200, firstRecords(c.ms)))
			f.collectFails("cut off")
			f.answer("/sync/snapshot", func(w http.ResponseWriter, r *http.Request) {
				if since := r.FormValue("since"); since != c.since {
					t.Errorf("resumed after %s, want %s", since, c.since)
				}
				text(200, `{"records":[],"maxUpdatedAt":4}`)(w, r)
			})
			f.collect()
		})
	}
}

func TestSnapshotDoesNotResumeOnAnotherRing(t *testing.T) {
	f := newFixture(t)
	f.answer("/sync/snapshot", text(200, firstRecords(func(n int) int { return 5000 + n })))
	f.collectFails("cut off")
	f.node.Intercept(nil)
	f.node.Reset("r2")
	f.node.Put("early", `1`)
	f.collect()
	if f.status().Resets != 1 || f.rows("n")["early"] != "1" {
		t.Errorf("status is %+v", f.status())
	}
}

func TestDeadNodeAndUnfinishedSnapshotHoldUpNoOther(t *testing.T) {
	f := newFixture(t)
	f.Timeout = time.Hour
	f.answer("/sync/snapshot", stall(firstRecords(func(n int) int { return n + 1 })))
	dead, live := testnode.Start(t), testnode.Start(t)
	dead.Intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	f.Nodes = append(f.Nodes, Node{URL: dead.URL, Name: "y"}, Node{URL: live.URL, Name: "z"})
	f.background()
	eventually(t, "part of the snapshot", func() bool { return len(f.rows("n")) > 0 })
	live.Put("a", `1`)
	eventually(t, "the live node's record", func() bool { return len(f.rows("z")) == 1 })
	if s := f.status(); s.State != "loading" {
		t.Errorf("status is %+v", s)
	}
	dead.Put("a", `1`)
	dead.Intercept(nil)
	eventually(t, "the revived node's record", func() bool { return len(f.rows("y")) == 1 })
}

func TestSinglePassWaitsForABusyNode(t *testing.T) {
	f := newFixture(t)
	f.node.Put("a", `1`)
	var refusedAt atomic.Pointer[time.Time]
	f.node.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if !refusedAt.CompareAndSwap(nil, new(time.Now())) {
			return false
		}
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	f.collect()
	f.wantRows(data{"a": `1`})
	if waited := time.Since(*refusedAt.Load()); waited < time.Second {
		t.Errorf("asked again after %v", waited)
	}
}
