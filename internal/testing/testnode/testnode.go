// Package testnode is a general NHSP node for tests, written from the protocol alone:
// any ids, any JSON, updates, deletes, categories and resets, all in memory.
// It imports nothing of slimhub. Node.mu guards all its state.
package testnode

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A Record's category is the part of its id before a colon.
type Record struct {
	ID        string          `json:"id"`
	Data      json.RawMessage `json:"data"`
	UpdatedAt int64           `json:"updatedAt"`
}

type event struct {
	Seq      int64   `json:"seq"`
	Type     string  `json:"type"`
	RecordID string  `json:"recordId"`
	Snapshot *Record `json:"snapshot"`
	Ts       int64   `json:"ts"`
}

// An Interceptor sees each request first, and returns true if it has answered it.
type Interceptor func(http.ResponseWriter, *http.Request) bool

// A Node is safe for concurrent use.
type Node struct {
	*httptest.Server

	mu      sync.Mutex
	records map[string]Record
	events  []event
	// ticks is the clock. Two make a millisecond, so that changes often share one.
	ticks  int64
	ringID string
	// starts is the instance id. While it is 0, the node gives none.
	starts    int
	intercept Interceptor
}

// New returns a node that is not serving yet, and ends with the test.
func New(tb testing.TB) *Node {
	n := &Node{records: map[string]Record{}, ticks: 2000}
	n.Server = httptest.NewUnstartedServer(n)
	tb.Cleanup(func() {
		n.CloseClientConnections()
		n.Close()
	})
	return n
}

// Start returns a node that is serving.
func Start(tb testing.TB) *Node {
	n := New(tb)
	n.Start()
	return n
}

func (n *Node) lock() func() {
	n.mu.Lock()
	return n.mu.Unlock
}

// Put creates or updates a record.
func (n *Node) Put(id, data string) {
	defer n.lock()()
	kind := "create"
	if _, ok := n.records[id]; ok {
		kind = "update"
	}
	n.ticks++
	record := Record{id, json.RawMessage(data), n.ticks / 2}
	n.records[id] = record
	n.events = append(n.events, event{int64(len(n.events) + 1), kind, id, &record, record.UpdatedAt})
}

// Delete removes a record, if there is one.
func (n *Node) Delete(id string) {
	defer n.lock()()
	if _, ok := n.records[id]; ok {
		delete(n.records, id)
		n.ticks++
		n.events = append(n.events, event{int64(len(n.events) + 1), "delete", id, nil, n.ticks / 2})
	}
}

// Reset forgets every record and event. With a ring id, the node passes for a slimhub from then on.
func (n *Node) Reset(ringID string) {
	defer n.lock()()
	n.records, n.events, n.ringID = map[string]Record{}, nil, ringID
}

// Restart gives the node a new instance id, as a slimhub has after each start.
func (n *Node) Restart() {
	defer n.lock()()
	n.starts++
}

// Backup copies the records and events. The function that it returns puts them back, and restarts the node.
func (n *Node) Backup() (restore func()) {
	defer n.lock()()
	records, events := maps.Clone(n.records), slices.Clone(n.events)
	return func() {
		defer n.lock()()
		n.records, n.events = records, events
		n.ticks += 2 // a start never shares a millisecond with what came before
		n.starts++
	}
}

// SetClock steps the node's clock.
func (n *Node) SetClock(ms int64) {
	defer n.lock()()
	n.ticks = 2 * ms
}

// Intercept replaces the interceptor; nil removes it.
func (n *Node) Intercept(intercept Interceptor) {
	defer n.lock()()
	n.intercept = intercept
}

// Data returns each record's JSON by its id.
func (n *Node) Data() map[string]string {
	defer n.lock()()
	data := map[string]string{}
	for id, record := range n.records {
		data[id] = string(record.Data)
	}
	return data
}

func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	unlock := n.lock()
	intercept, ringID, starts := n.intercept, n.ringID, n.starts
	unlock()
	if intercept != nil && intercept(w, r) {
		return
	}
	if ringID != "" {
		w.Header().Set("Slimhub-Ring-Id", ringID)
	}
	if starts > 0 {
		w.Header().Set("Slimhub-Instance-Id", strconv.Itoa(starts))
	}
	answer := func(value any) {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // the collector may have been killed
	}
	segment, isRecord := strings.CutPrefix(r.URL.EscapedPath(), "/record/")
	switch {
	case r.URL.Path == "/sync/snapshot":
		answer(n.snapshot(r))
	case r.URL.Path == "/sync/events":
		answer(n.page(r))
	case r.Method == http.MethodDelete && isRecord && !strings.Contains(segment, "/") && strings.Trim(segment, ".") != "":
		n.Delete(strings.TrimPrefix(r.URL.Path, "/record/"))
		answer(map[string]bool{"success": true})
	default:
		http.NotFound(w, r)
	}
}

func number(r *http.Request, name string) int64 {
	value, _ := strconv.ParseInt(r.FormValue(name), 10, 64)
	return value
}

func inCategory(r *http.Request, id string) bool {
	return r.FormValue("category") == "" || strings.HasPrefix(id, r.FormValue("category")+":")
}

func (n *Node) snapshot(r *http.Request) any {
	defer n.lock()()
	since := number(r, "since")
	records, newest := []Record{}, since
	for _, record := range slices.SortedFunc(maps.Values(n.records), func(a, b Record) int { return cmp.Compare(a.UpdatedAt, b.UpdatedAt) }) {
		if record.UpdatedAt > since && inCategory(r, record.ID) {
			records, newest = append(records, record), record.UpdatedAt
		}
	}
	return map[string]any{"records": records, "maxUpdatedAt": newest}
}

func (n *Node) page(r *http.Request) any {
	defer n.lock()()
	events, limit, types := []event{}, cmp.Or(number(r, "limit"), 100), r.FormValue("types")
	for _, e := range n.events[min(number(r, "since"), int64(len(n.events))):] {
		if int64(len(events)) < limit && inCategory(r, e.RecordID) && (types == "" || strings.Contains(types, e.Type)) {
			events = append(events, e)
		}
	}
	return map[string]any{"events": events, "maxSeq": len(n.events)}
}
