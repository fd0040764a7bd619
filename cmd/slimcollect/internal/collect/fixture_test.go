package collect

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slimhub/internal/testing/testnode"
)

// A fixture is one node, and a collector's settings for it.
type fixture struct {
	Options
	t       *testing.T
	node    *testnode.Node
	logFile string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	dir := t.TempDir()
	f := &fixture{Options: DefaultOptions(), t: t, node: testnode.Start(t), logFile: filepath.Join(dir, "log")}
	log, err := os.Create(f.logFile)
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	f.DB, f.Once, f.Log = filepath.Join(dir, "odd name?#%41.db"), true, slog.New(slog.NewTextHandler(log, nil))
	f.Nodes = []Node{{URL: f.node.URL, Name: "n"}}
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (f *fixture) logged() string {
	text, err := os.ReadFile(f.logFile)
	must(f.t, err)
	return string(text)
}

func (f *fixture) collect() {
	f.t.Helper()
	if err := Run(f.t.Context(), f.Options); err != nil {
		f.t.Fatalf("%v\n%s", err, f.logged())
	}
}

// collectFails requires the first node's last error to name a cause.
func (f *fixture) collectFails(cause string) {
	f.t.Helper()
	wantError(f.t, Run(f.t.Context(), f.Options), "not collected")
	if s := f.status(); s.State != "failing" || !strings.Contains(s.LastError, cause) {
		f.t.Fatalf("status is %+v, want failing with %q", s, cause)
	}
}

// background collects until the test ends.
func (f *fixture) background() {
	db, err := openDatabase(f.DB)
	must(f.t, err)
	db.close()
	o := f.Options
	o.Once, o.Interval = false, 10*time.Millisecond
	done := make(chan error)
	go func() { done <- Run(f.t.Context(), o) }()
	f.t.Cleanup(func() { must(f.t, <-done) })
}

func (f *fixture) status() NodeStatus {
	f.t.Helper()
	nodes, err := Status(f.DB)
	must(f.t, err)
	return nodes[0]
}

// rows returns a node's data by record id, with "deleted " before that of a marked row.
func (f *fixture) rows(nodeID string) map[string]string {
	f.t.Helper()
	db, err := connect(f.DB, "ro")
	must(f.t, err)
	defer db.close()
	rows, err := db.Query(`SELECT record_id, iif(deleted, 'deleted ', '') || coalesce(data, 'NULL') FROM records WHERE node_id = ?`, nodeID)
	must(f.t, err)
	found := map[string]string{}
	for rows.Next() {
		var id, data string
		must(f.t, rows.Scan(&id, &data))
		found[id] = data
	}
	must(f.t, rows.Err())
	return found
}

type data = map[string]string

func (f *fixture) wantRows(want data) {
	f.t.Helper()
	if got := f.rows("n"); !maps.Equal(got, want) {
		f.t.Fatalf("rows are %.500s, want %.500s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (f *fixture) wantOnNode(want data) {
	f.t.Helper()
	if got := f.node.Data(); !maps.Equal(got, want) {
		f.t.Fatalf("the node holds %v, want %v", got, want)
	}
}

// answer makes a handler answer every request under a path.
func (f *fixture) answer(prefix string, handler http.HandlerFunc) {
	f.node.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		matches := strings.HasPrefix(r.URL.Path, prefix)
		if matches {
			handler(w, r)
		}
		return matches
	})
}

func text(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = fmt.Fprint(w, body)
	}
}

func endless(start string, piece func(n int) string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_, err := fmt.Fprint(w, start)
		for n := 1; err == nil; n++ {
			_, err = fmt.Fprint(w, piece(n))
		}
	}
}

// stall sends the start of an answer, then nothing until the collector hangs up.
func stall(start string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, start)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !condition() {
		if !sleep(ctx, 10*time.Millisecond) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func recordJSON(id string, ms int) string {
	return fmt.Sprintf(`{"id":%q,"data":%d,"updatedAt":%d}`, id, ms, ms)
}

func eventJSON(seq int) string {
	return fmt.Sprintf(`{"seq":%d,"type":"create","recordId":"e%d","snapshot":%s,"ts":1}`, seq, seq, recordJSON(fmt.Sprint("e", seq), 5000))
}
