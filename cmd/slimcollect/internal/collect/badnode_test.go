package collect

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log"
	"net/http"
	"strings"
	"testing"
	"time"

	"slimhub/internal/testing/testnode"
)

func repeat(piece string) func(int) string {
	return func(int) string { return strings.Repeat(piece, 1000) }
}

func TestBadPageIsNamedAndMovesNoCursor(t *testing.T) {
	events := func(list ...string) http.HandlerFunc {
		return text(200, `{"events":[`+strings.Join(list, ",")+`],"maxSeq":9}`)
	}
	second := func(old, with string) http.HandlerFunc {
		return events(eventJSON(2), strings.ReplaceAll(eventJSON(3), old, with))
	}
	const html = "<!DOCTYPE html><html>Sorry</html>"
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		cause  string
	}{
		"HTML error page":  {text(502, html), `HTTP 502 Bad Gateway: the answer is not a JSON error but "text/html`},
		"HTML with 200":    {text(200, html), "an HTML page?"},
		"JSON error":       {text(400, `{"error":"bad\nthing"}`), `"bad\nthing"`},
		"wrong token":      {text(401, ""), "--token-file"},
		"other JSON":       {text(200, `{"hello":1}`), "is this an NHSP node"},
		"broken JSON":      {events(eventJSON(2), `{"seq":3,}`), "broken JSON"},
		"cut in an event":  {text(200, `{"events":[`+eventJSON(2)+`,{"seq"`), "cut off"},
		"cut at the end":   {text(200, `{"events":[`+eventJSON(2)+`],"maxSeq":2`), "cut off"},
		"two answers":      {text(200, `{"events":[`+eventJSON(2)+`],"maxSeq":2}{}`), "after its end"},
		"out of order":     {events(eventJSON(3), eventJSON(2)), "out of order: seq 2 comes after 3"},
		"already passed":   {events(eventJSON(1)), "out of order"},
		"past its maxSeq":  {events(eventJSON(10)), "maxSeq is 9"},
		"unknown type":     {second("create", "move"), "event 3: its type"},
		"no record":        {second("snapshot", "other"), "event 3: a record is missing"},
		"two ids":          {second(`"id":"e3"`, `"id":"x"`), "differ"},
		"lone surrogate":   {second(`e3`, `\ud800`), "not valid Unicode"},
		"seq as text":      {second(`"seq":3`, `"seq":"3"`), `wrong type: string in place of "seq"`},
		"endless events":   {endless(`{"events":[`, func(n int) string { return eventJSON(n+1) + "," }), "never ends"},
		"endless string":   {endless(`{"events":[{"x":"`, repeat("x")), "--max-record"},
		"endless space":    {endless(`{"events":[`, repeat(" ")), "--max-record"},
		"endless trailer":  {endless(`{"events":[],"maxSeq":1}`, repeat("\n")), "--max-record"},
		"endless fields":   {endless(`{`, repeat(`"a":1,`)), "over 64 fields"},
		"endless nesting":  {endless(`{"events":[{"x":`, repeat("[")), "max depth"},
		"stalled body":     {stall(`{"events":[` + eventJSON(2)), "--timeout"},
		"stalled no reply": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "--timeout"},
		"trickle": {func(w http.ResponseWriter, r *http.Request) {
			for sleep(r.Context(), 10*time.Millisecond) {
				_, _ = fmt.Fprint(w, " ")
				_ = http.NewResponseController(w).Flush()
			}
		}, "--timeout"},
		"wrong gzip checksum": {func(w http.ResponseWriter, _ *http.Request) {
			var packed bytes.Buffer
			z := gzip.NewWriter(&packed)
			_, _ = fmt.Fprint(z, `{"events":[`+eventJSON(2)+`],"maxSeq":2}`)
			_ = z.Close()
			packed.Bytes()[packed.Len()-5]++
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = packed.WriteTo(w)
		}, "checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.RecordBytesMax = 64 << 10
			f.node.Reset("ring")
			f.node.Put("a", `1`)
			f.collect()
			if c.cause == "--timeout" {
				f.Timeout = 200 * time.Millisecond
			}
			f.answer("/", c.answer)
			f.collectFails(c.cause)
			f.wantRows(data{"a": `1`})
			if s := f.status(); s.LastSeq != 1 || s.Resets != 0 {
				t.Errorf("status is %+v", s)
			}
		})
	}
}

func TestEndlessSnapshotIsRefusedAndStaysRefused(t *testing.T) {
	f := newFixture(t)
	f.SnapshotBytesMax = 1500 * rowBytesMin
	f.answer("/", endless(`{"records":[`, repeat(recordJSON("a", 1)+",")))
	f.collectFails("repeats a record")
	for try := range 2 {
		f.answer("/", endless(`{"records":[`, func(n int) string { return recordJSON(fmt.Sprint(try, "-", n), try*5000+n) + "," }))
		f.collectFails("--max-snapshot")
	}
	if s := f.status(); s.Records > 1500 {
		t.Errorf("retries go on filling the disk: %+v", s)
	}
}

func TestTokenGoesToItsNodeAndNowhereElse(t *testing.T) {
	const token = "s3cret-t0ken"
	f := newFixture(t)
	f.Nodes[0].TokenFile = writeFile(t, token+"\r\n")
	elsewhere := testnode.Start(t)
	elsewhere.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" {
			t.Error("another node got the token")
		}
		return false
	})
	f.Nodes = append(f.Nodes, Node{URL: elsewhere.URL, Name: "z"})

	f.answer("/", http.RedirectHandler(elsewhere.URL+"/sync/snapshot?"+token, http.StatusTemporaryRedirect).ServeHTTP)
	f.collectFails("redirects are not followed")
	f.answer("/", func(w http.ResponseWriter, r *http.Request) {
		text(403, `{"error":"you sent `+r.Header.Get("Authorization")+`"}`)(w, r)
	})
	f.collectFails("you sent Bearer [token]")
	if strings.Contains(f.logged(), token) {
		t.Errorf("the token is in the log:\n%s", f.logged())
	}
}

func TestPrivateCA(t *testing.T) {
	f := newFixture(t)
	f.node = testnode.New(t)
	f.node.Config.ErrorLog = log.New(t.Output(), "", 0)
	f.node.StartTLS()
	f.node.Put("a", `1`)
	f.Nodes[0].URL = f.node.URL
	f.collectFails("unknown authority")
	f.Nodes[0].CAFile = writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.node.Certificate().Raw})))
	f.collect()
	f.wantRows(data{"a": `1`})
}

// FuzzNodeAnswer holds whatever is accepted, as a page or as a snapshot, to the protocol.
func FuzzNodeAnswer(f *testing.F) {
	f.Add([]byte(`{"events":[` + eventJSON(6) + `,{"seq":8,"type":"delete","recordId":"\ufffd","snapshot":null,"ts":3}],"maxSeq":9}`))
	f.Add([]byte(`{"maxUpdatedAt":2,"x":[{}],"records":[` + recordJSON("a", 1) + `,{"id":"b","updatedAt":2,"deleted":true}]} `))
	f.Add([]byte(`{"events":[],"maxSeq":0}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		const sinceSeq, limit, recordBytesMax = 5, 3, 1 << 10
		check := func(c change) error {
			if c.data == nil && !c.deleted || c.data != nil && !json.Valid(c.data) || len(c.data) > recordBytesMax {
				t.Errorf("accepted the change %+v", c)
			}
			return nil
		}
		_, snapshotErr := readSnapshot(bytes.NewReader(body), recordBytesMax, check)
		p, pageErr := readPage(bytes.NewReader(body), recordBytesMax, sinceSeq, limit, len(body)%2 == 0)
		if (snapshotErr == nil || pageErr == nil) && !json.Valid(body) {
			t.Fatal("accepted broken JSON")
		}
		if pageErr != nil {
			return
		}
		for _, c := range p.changes {
			_ = check(c)
		}
		count := int64(len(p.changes))
		if count > limit || p.lastSeq < sinceSeq+count || count == 0 && p.lastSeq != sinceSeq || count > 0 && p.maxSeq < p.lastSeq {
			t.Fatalf("accepted the page %+v", p)
		}
	})
}
