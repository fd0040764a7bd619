package nhsp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"slimhub/hub"
)

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.store(0, 10)
	record := func(id, data string) string { return `{"id":` + id + `,"data":` + data + `}` }
	id := `"` + hexID(1) + `"`
	for _, c := range []struct {
		line, body string
		status     int
		cause      string
	}{
		{"POST /record", "", 400, "bad-json"},
		{"POST /record", `{"id":` + id + `,"data":"AA`, 400, "bad-json"},
		{"POST /record", record(id, `"AA=="`) + "{}", 400, "bad-json"},
		{"POST /record", `[]`, 400, "bad-json"},
		{"POST /record", record(id, strings.Repeat("[", 20000)+strings.Repeat("]", 20000)), 400, "bad-json"},
		{"POST /record", `{"data":"AA=="}`, 400, "bad-id"},
		{"POST /record", record(`"abc"`, `"AA=="`), 400, "bad-id"},
		{"POST /record", record(strings.Repeat("1", 32), `"AA=="`), 400, "bad-id"},
		{"POST /record", `{"id":` + id + `}`, 400, "bad-base64"},
		{"POST /record", record(id, `[1,2]`), 400, "bad-base64"},
		{"POST /record", record(id, `"AA"`), 400, "bad-base64"},
		{"POST /record", record(id, `"AA==AA=="`), 400, "bad-base64"},
		{"POST /record", record(id, `"AAA\u0141"`), 400, "bad-base64"},
		{"POST /record", record(id, `""`), 400, "empty"},
		{"POST /record", record(id, `"AA==","deleted":true`), 400, "deleted"},
		{"POST /record", record(id, `"AA==","deleted":1`), 400, "deleted"},
		{"HEAD /record", "", 405, ""},
		{"POST /record", postBody(1, 256<<10+1), 413, "too-large"},
		{"DELETE /record/", "", 400, "bad-id"},
		{"DELETE /record/" + hexID(0) + "0", "", 400, "bad-id"},
		{"GET /sync/snapshot?since=-1", "", 400, "bad-number"},
		{"GET /sync/snapshot?since=1.5", "", 400, "bad-number"},
		{"GET /sync/snapshot?category=x", "", 400, "bad-query"},
		{"GET /sync/events?category=x", "", 400, "bad-query"},
		{"GET /sync/events?since=99999999999999999999", "", 400, "bad-number"},
		{"GET /sync/events?since=1&since=2", "", 400, "bad-number"},
		{"GET /sync/events?since=1;limit=2", "", 400, "bad-query"},
		{"GET /sync/events?limit=0", "", 400, "bad-number"},
		{"GET /sync/events?types=make", "", 400, "bad-query"},
		{"GET /record/" + hexID(0), "", 405, "bad-method"},
		{"GET /", "", 404, "not-found"},
	} {
		if r := f.do(c.line, c.body); r.status != c.status || r.Error != c.cause {
			t.Errorf("%s with %.60s gave %d %.200s, want %d %s", c.line, c.body, r.status, r.body, c.status, c.cause)
		}
	}
	for _, authorization := range []string{"", "Bearer", "Bearer wrong", "Bearer " + testToken + "x", "Basic " + testToken, testToken} {
		f.want(f.do("POST /record", postBody(1, 10), "Authorization", authorization), 401, "unauthorized")
		f.want(f.do("DELETE /record/"+hexID(0), "", "Authorization", authorization), 401, "unauthorized")
		f.want(f.do("GET /sync/events", "", "Authorization", authorization), 401, "unauthorized")
	}
	if r := f.ok("GET /sync/snapshot", "Authorization", "bearer  "+testToken); len(r.Records) != 1 || r.Records[0].ID != hexID(0) {
		t.Errorf("the hub now holds %s", r.body)
	}
}

func TestOnlyAHubWithATokenAnswersToAnyHostName(t *testing.T) {
	open := newFixture(t, func(s *setup) { s.node.TokenFile = "" })
	for _, host := range []string{"other.example", "other.example:7448", "localhost.other.example", "127.0.0.1.other.example"} {
		open.want(open.do("GET /sync/snapshot", "", "Host", host), 403, "forbidden")
		open.want(open.do("POST /record", postBody(1, 10), "Host", host), 403, "forbidden")
	}
	for _, host := range []string{"localhost", "LocalHost.:7448", "hub.localhost", "127.0.0.1:7448", "[::1]:7448", "[::1]"} {
		if r := open.ok("GET /sync/snapshot", "Host", host); len(r.Records) != 0 {
			t.Errorf("a refused POST stored %s", r.body)
		}
	}
	newFixture(t).ok("GET /sync/snapshot", "Host", "other.example")
}

func TestEmptyParametersAreTheDefaults(t *testing.T) {
	f := newFixture(t)
	f.want(f.do("POST /record", `{"id":"`+hexID(1)+`","data":"AA==","deleted":false}`), 200, "")
	if r := f.ok("GET /sync/snapshot?since=&category="); len(r.Records) != 1 {
		t.Errorf("the snapshot is %s", r.body)
	}
	if r := f.ok("GET /sync/events?since=&limit=&types="); len(r.Events) != 1 {
		t.Errorf("the page is %s", r.body)
	}
}

func TestHeadAnswersAsGetAndDeliversNothing(t *testing.T) {
	f := newFixture(t)
	f.store(0, 10)
	for _, path := range []string{"/sync/snapshot", "/sync/events"} {
		if r := f.ok("HEAD "+path, "Accept-Encoding", "gzip"); r.header.Get("Content-Encoding") != "gzip" || r.header.Get("Content-Type") != "application/json" {
			t.Errorf("HEAD %s gave %v", path, r.header)
		}
		f.want(f.do("HEAD "+path+"?since=x", ""), 400, "")
		f.want(f.do("HEAD "+path, "", "Authorization", ""), 401, "")
	}
	if delivered := f.hub.Status().Delivered; delivered != 0 {
		t.Errorf("%d chunks count as delivered", delivered)
	}
}

func TestHugeBodyIsRefusedUnread(t *testing.T) {
	f := newFixture(t)
	f.want(f.read(nil, f.response(f.dial("POST /record", 1<<40))), 413, "too-large")
	f.want(f.do("POST /record", strings.Repeat(" ", int(f.bodyBytesMax)+1), "Transfer-Encoding", "chunked"), 413, "too-large")
}

// Python's http.client, like many others, writes the whole body before it reads.
func TestRefusalReachesAClientThatSendsItsWholeBodyFirst(t *testing.T) {
	f := newFixture(t)
	body := make([]byte, 20<<20)
	for _, c := range []struct {
		line   string
		status int
		cause  string
	}{
		{"POST /record", 413, "too-large"},
		{"POST /records", 404, "not-found"},
		{"POST /record HTTP/1.1\r\nAuthorization: wrong\r\nX-Rest:", 401, "unauthorized"},
	} {
		conn := f.dial(c.line, len(body))
		_, err := conn.Write(body)
		must(t, err)
		f.want(f.read(nil, f.response(conn)), c.status, c.cause)
	}
}

func TestFullHubRefusesUntilItIsConfirmedTo(t *testing.T) {
	f := newFixture(t, func(s *setup) {
		s.hub.OnFull, s.hub.CapacityBytes, s.hub.MaxChunkBytes = hub.Reject, 4<<20, 32<<10
	})
	n := 0
	for ; f.do("POST /record", postBody(n, 32<<10)).status == 200; n++ {
	}
	f.want(f.do("POST /record", postBody(n, 32<<10)), 503, "full")
	for i := range n {
		f.ok("DELETE /record/" + hexID(i))
	}
	eventually(t, "room", func() bool { return f.do("POST /record", postBody(n, 32<<10)).status == 200 })
}

// FuzzRequest holds the parser that works in place to the standard library's reading of the same body.
func FuzzRequest(f *testing.F) {
	f.Add([]byte(postBody(1, 100)), "since=1&limit=2&types=create,delete")
	f.Add([]byte(`{"data":"A\/\u002bA\r\nAA==","id":"\u0061`+hexID(1)[1:]+`"}`), "since=%31&category=")
	f.Fuzz(func(t *testing.T, body []byte, rawQuery string) {
		if q, failed := parseQuery(rawQuery); failed == nil && (q.since < 0 || q.limit < 1) {
			t.Errorf("accepted %+v", q)
		}

		var fields struct{ ID, Data, Deleted json.RawMessage }
		var idText, dataText *string
		var wantID, wantPayload []byte
		valid := json.Unmarshal(body, &fields) == nil && json.Unmarshal(fields.ID, &idText) == nil &&
			json.Unmarshal(fields.Data, &dataText) == nil && idText != nil && dataText != nil &&
			slices.Contains([]string{"", "false", "null"}, string(fields.Deleted))
		if valid {
			var idErr, dataErr error
			wantID, idErr = hex.DecodeString(*idText)
			wantPayload, dataErr = base64.StdEncoding.DecodeString(*dataText)
			valid = idErr == nil && dataErr == nil && len(wantID) == len(hub.ID{})
		}
		id, payload, failed := parseRecord(bytes.Clone(body))
		if valid != (failed == nil) || valid && (!bytes.Equal(id[:], wantID) || !bytes.Equal(payload, wantPayload)) {
			t.Errorf("got %x, %x, %v; want %x, %x, valid %v", id, payload, failed, wantID, wantPayload, valid)
		}
	})
}
