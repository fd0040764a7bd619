package collect

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// serveWithHoles makes the node a slimhub with the events from 1 to last, which cannot read those in bad.
func (f *fixture) serveWithHoles(last, dataBytes int, bad ...int) {
	f.answer("/sync/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(ringIDHeader, "ring")
		since, _ := strconv.Atoi(r.FormValue("since"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		var events []string
		leftOut := ""
		for seq := since + 1; seq <= last && len(events) < limit; seq++ {
			if !slices.Contains(bad, seq) {
				events = append(events, strings.Replace(eventJSON(seq), `"data":5000`, `"data":"`+strings.Repeat("x", dataBytes)+`"`, 1))
			} else if leftOut == "" {
				leftOut = fmt.Sprintf(`,"unreadable":{"seq":%d,"id":"e%[1]d"}`, seq)
			}
		}
		if len(events) == 0 && leftOut != "" {
			text(503, fmt.Sprintf(`{"error":"io","message":"the hub cannot read chunk e%d"}`, since+1))(w, r)
			return
		}
		text(200, fmt.Sprintf(`{"events":[%s],"maxSeq":%d%s}`, strings.Join(events, ","), last, leftOut))(w, r)
	})
}

func TestEachChunkThatWasLeftOutIsAskedForUntilItIsCollected(t *testing.T) {
	f := newFixture(t)
	f.node.Reset("ring")
	f.Confirm = true
	for _, step := range []struct {
		last  int
		bad   []int
		named string
		rows  int64
	}{
		{6, []int{2, 4}, `"e2" (seq 2)`, 4},
		{8, []int{2, 4}, `"e2" (seq 2)`, 6},
		{9, []int{4, 9}, `chunk e9`, 7},
		{9, []int{4}, `"e4" (seq 4)`, 8},
	} {
		f.serveWithHoles(step.last, 1, step.bad...)
		f.collectFails(step.named)
		if s := f.status(); s.Records != step.rows || s.Owed != 0 {
			t.Fatalf("at %+v, the status is %+v", step, s)
		}
	}
	f.serveWithHoles(9, 1)
	f.collect()
	if s := f.status(); s.Records != 9 || s.State != "current" || s.Resets != 0 {
		t.Errorf("the status is %+v", s)
	}
}

func TestAChunkThatWasLeftOutOfAnOversizedPageIsNotMissed(t *testing.T) {
	f := newFixture(t)
	f.node.Reset("ring")
	f.serveWithHoles(4, pageBytesMax/2, 2)
	f.collectFails(`"e2" (seq 2)`)
}
