// These tests scrape a real server. `make check-monitoring` adds promtool's verdict.

package metrics

import (
	"io"
	"log/slog"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/internal/figures"
	"slimhub/internal/testing/manual"
	"slimhub/internal/wire"
)

func testOptions(status wire.Status) Options {
	return Options{
		Addr:    "127.0.0.1:0",
		Status:  func() wire.Status { return status },
		Stopped: func() bool { return false },
		Syncs:   &Syncs{},
		Log:     slog.New(slog.DiscardHandler),
	}
}

func start(t *testing.T, o Options) *figures.Server {
	t.Helper()
	s, err := Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func get(t *testing.T, s *figures.Server, path string) (int, string) {
	t.Helper()
	response, err := http.Get("http://" + s.Addr().String() + path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func TestScrapeGivesBaseUnitsAndCumulativeBuckets(t *testing.T) {
	o := testOptions(wire.Status{HubID: "hub-a", Version: `1"\`, Level: wire.Critical, UsagePct: 83,
		SuggestedIntervalMs: 200, CapacityBytes: 10 << 30, EvictedTotal: 7})
	o.Syncs.Observe(time.Millisecond, 1, 100)
	o.Syncs.Observe(time.Minute, 3, 1<<30)
	_, page := get(t, start(t, o), "/metrics")
	for _, line := range []string{
		`slimhub_info{hub_id="hub-a",ring_id="",version="1\"\\",on_full="",instance_id="",engine=""} 1`,
		`slimhub_level 2`,
		`slimhub_usage_ratio 0.83`,
		`slimhub_suggested_interval_seconds 0.2`,
		`slimhub_capacity_bytes 10737418240`,
		`# TYPE slimhub_evicted_total counter`,
		`slimhub_evicted_total 7`,
		`slimhub_sync_duration_seconds_bucket{le="0.0005"} 0`,
		`slimhub_sync_duration_seconds_bucket{le="0.001"} 1`,
		`slimhub_sync_duration_seconds_bucket{le="5"} 1`,
		`slimhub_sync_duration_seconds_bucket{le="+Inf"} 2`,
		`slimhub_sync_duration_seconds_sum 60.001`,
		`slimhub_batch_chunks_bucket{le="4"} 2`,
		`slimhub_batch_bytes_count 2`,
	} {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("no line %s in:\n%s", line, page)
		}
	}
}

func TestEveryStatusFieldMovesOneLine(t *testing.T) {
	lines := func(s wire.Status) []string {
		var page strings.Builder
		figures.WriteStatuses(&page, false, s)
		return strings.Split(page.String(), "\n")
	}
	blank := lines(wire.Status{})
	for i := range reflect.TypeFor[wire.Status]().NumField() {
		if reflect.TypeFor[wire.Status]().Field(i).Name == "UplinkProblem" {
			continue // free text, which as a label would make a new series for each wording
		}
		var s wire.Status
		switch field := reflect.ValueOf(&s).Elem().Field(i); field.Kind() {
		case reflect.String:
			field.SetString(string(wire.Warning))
		case reflect.Pointer:
			field.Set(reflect.ValueOf(new(5.0)))
		case reflect.Bool:
			field.SetBool(true)
		default:
			field.Set(reflect.ValueOf(5).Convert(field.Type()))
		}
		moved := 0
		for j, line := range lines(s) {
			if line != blank[j] {
				moved++
			}
		}
		if moved != 1 {
			t.Errorf("%s moves %d lines", reflect.TypeOf(s).Field(i).Name, moved)
		}
	}
}

func TestHealthFailsOnlyWhenStoppedOrStalled(t *testing.T) {
	var stopped atomic.Bool
	o := testOptions(wire.Status{Level: wire.Critical})
	o.Stopped = stopped.Load
	s := start(t, o)
	if code, body := get(t, s, "/healthz"); code != http.StatusOK || body != "ok Critical\n" {
		t.Errorf("at Critical: %d %q", code, body)
	}
	stopped.Store(true)
	if code, _ := get(t, s, "/healthz"); code != http.StatusServiceUnavailable {
		t.Errorf("once stopped: %d", code)
	}
	stalled := start(t, testOptions(wire.Status{Level: wire.Normal, Stalled: true}))
	if code, body := get(t, stalled, "/healthz"); code != http.StatusServiceUnavailable || body != "stalled\n" {
		t.Errorf("while stalled: %d %q", code, body)
	}
}

func TestEveryAlertHasAdviceAndATest(t *testing.T) {
	for _, match := range regexp.MustCompile(`alert: (\w+)\n(.*)`).FindAllStringSubmatch(read(t, "packaging/alerts.yml"), -1) {
		if !strings.Contains(match[2], "# What to do: ") {
			t.Errorf("%s does not say what to do", match[1])
		}
		if !strings.Contains(read(t, "packaging/alerts_test.yml"), "alertname: "+match[1]+"\n") {
			t.Errorf("%s has no test", match[1])
		}
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../../../../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTakenPortNamesTheFlag(t *testing.T) {
	o := testOptions(wire.Status{})
	o.Addr = start(t, o).Addr().String()
	if _, err := Start(o); err == nil || !strings.Contains(err.Error(), "--http") {
		t.Errorf("got %v", err)
	}
}

func TestObserveAllocatesNothing(t *testing.T) {
	var syncs Syncs
	if n := testing.AllocsPerRun(100, func() { syncs.Observe(time.Millisecond, 10, 1000) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAlertsUseOnlyWhatIsServed(t *testing.T) {
	_, page := get(t, start(t, testOptions(wire.Status{})), "/metrics")
	for _, name := range regexp.MustCompile(`slimhub_\w+`).FindAllString(read(t, "packaging/alerts.yml"), -1) {
		if !regexp.MustCompile(`\b` + name + `\b`).MatchString(page) {
			t.Errorf("%s is used, and not served", name)
		}
	}
}

func TestManualTablesOfStatusAndMetrics(t *testing.T) {
	rows := [][]string{{"Field", "Metric, where its name differs", "Meaning"}}
	for field := range reflect.TypeFor[wire.Status]().Fields() {
		metric := field.Tag.Get("metric")
		if metric != "" && metric != "label" && metric != "none" {
			metric = "`" + figures.Prefix + metric + "`"
		}
		rows = append(rows, []string{"`" + field.Tag.Get("json") + "`", metric, field.Tag.Get("help")})
	}
	manual.Table(t, "reference/status.md", "status", rows)

	rows = [][]string{{"Histogram", "Meaning"}}
	for _, h := range histograms {
		rows = append(rows, []string{"`" + figures.Prefix + h.name + "`", h.help})
	}
	manual.Table(t, "reference/status.md", "histograms", rows)
}
