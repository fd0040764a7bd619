package web

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"slimhub/cmd/slimfleet/internal/folder"
	"slimhub/cmd/slimfleet/internal/watch"
	"slimhub/internal/testing/manual"
	"slimhub/internal/wire"
)

const hostile = "\"><script>alert(1)</script>\\\nslimfleet_node_up 7"

func fetch(method, path string) *httptest.ResponseRecorder {
	now := time.Unix(2e9, 0)
	response := httptest.NewRecorder()
	Handler(func() watch.Report {
		return watch.Report{At: now, Nodes: []watch.Node{
			{Entry: folder.Entry{Name: "edge-1"}, Linked: true, Verdict: watch.Verdict{State: "no status", Why: hostile}, Record: watch.Record{
				LastSeen: now, StatusAt: now, Backlog: []watch.Point{{At: 2e9 - 100, Bytes: 0}, {At: 2e9 - 50, Bytes: 4096}, {At: 2e9, Bytes: 2048}},
				Status: wire.Status{HubID: "edge-1", Version: hostile, PendingBytes: 2048, UsagePct: 900},
			}},
			{Entry: folder.Entry{Name: "edge-2"}, Verdict: watch.Verdict{Severity: watch.Poor, State: "never dialled"}},
			{Entry: folder.Entry{Name: "gone", Revoked: true}, Verdict: watch.Verdict{Severity: watch.Retired, State: "revoked"}},
		}}
	}).ServeHTTP(response, httptest.NewRequest(method, path, nil))
	return response
}

func wantAll(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

func TestThePageShowsEveryNodeAndKeepsItsWordsText(t *testing.T) {
	page := fetch("GET", "/").Body.String()
	wantAll(t, page, "Trouble on 2 of 2 nodes", "&lt;script&gt;", `points="0,20 0,20 60,0 120,10 "`, ">100% ", "never dialled", "revoked", "</html>")
	if found := regexp.MustCompile(`<script|<link|src=|href=|url\(|https?:`).FindString(page); found != "" {
		t.Errorf("the page has %q", found)
	}
}

func TestMetricsListEveryNodeThatIsNotRevoked(t *testing.T) {
	metrics := fetch("GET", "/metrics").Body.String()
	wantAll(t, metrics, "\nslimfleet_node_up{hub_id=\"edge-1\"} 1\n", "\nslimfleet_node_last_seen_timestamp_seconds{hub_id=\"edge-1\"} 2000000000\n",
		"\nslimfleet_node_last_seen_timestamp_seconds{hub_id=\"edge-2\"} 0\n", "\nslimhub_pending_bytes{hub_id=\"edge-1\"} 2048\n")
	if strings.Contains(metrics, "gone") || strings.Contains(metrics, `slimhub_pending_bytes{hub_id="edge-2"}`) {
		t.Error("a revoked node is listed, or a status is made up")
	}
	sample := regexp.MustCompile(`^\w+(\{(\w+="([^"\\]|\\["\\n])*",?)+\})? [\d.]+\n$`)
	for line := range strings.Lines(metrics) {
		if !strings.HasPrefix(line, "# ") && (!sample.MatchString(line) || strings.HasPrefix(line, "slimfleet_node_up 7")) {
			t.Errorf("a bad line: %q", line)
		}
	}
	alerts, err := os.ReadFile("../../../../packaging/fleet-alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`slim(hub|fleet)_\w+`).FindAllString(string(alerts), -1) {
		wantAll(t, metrics, "# TYPE "+name+" ")
	}
}

func TestItOnlyReads(t *testing.T) {
	if post, other := fetch("POST", "/").Code, fetch("GET", "/members").Code; post != http.StatusMethodNotAllowed || other != http.StatusNotFound {
		t.Errorf("a POST gives %d, and another path %d", post, other)
	}
}

func TestManualTableOfMetrics(t *testing.T) {
	rows := [][]string{{"Metric", "Meaning"}}
	for _, match := range regexp.MustCompile(`# HELP (slimfleet_\w+) (.*)`).FindAllStringSubmatch(fetch("GET", "/metrics").Body.String(), -1) {
		rows = append(rows, []string{"`" + match[1] + "`", match[2]})
	}
	manual.Table(t, "reference/fleet.md", "metrics", rows)
}
