package nhsp

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/hub"
	"slimhub/internal/wire"
)

func TestEmptyHub(t *testing.T) {
	f := newFixture(t)
	for line, want := range map[string]string{
		"GET /sync/snapshot":          `{"records":[],"maxUpdatedAt":0}`,
		"GET /sync/snapshot?since=77": `{"records":[],"maxUpdatedAt":77}`,
		"GET /sync/events?since=5":    `{"events":[],"maxSeq":0}`,
		"DELETE /record/" + hexID(1):  `{"success":true}`,

		"GET /sync/snapshot?since=9223372036854775807": `{"records":[],"maxUpdatedAt":9223372036854775807}`,
	} {
		if got := string(f.ok(line).body); got != want+"\n" {
			t.Errorf("%s gave %s", line, got)
		}
	}
}

func TestChunksOfEverySizeComeBackPlainAndGzipped(t *testing.T) {
	f := newFixture(t)
	var stored []jsonRecord
	for n, size := range []int{1, 2, 3, 3 << 10, smallBodyBytes, progressBytes*3/4 - 100, progressBytes, 256 << 10} {
		r := f.store(n, size)
		if r.ID != hexID(n) || !bytes.Equal(r.Data, payload(n, size)) || time.Since(time.UnixMilli(r.UpdatedAt)).Abs() > time.Hour {
			t.Fatalf("storing %d bytes gave %.200s", size, r.body)
		}
		stored = append(stored, r.jsonRecord)
	}
	snapshot := f.ok("GET /sync/snapshot")
	if !reflect.DeepEqual(snapshot.Records, stored) || snapshot.MaxUpdatedAt != stored[len(stored)-1].UpdatedAt {
		t.Errorf("the snapshot differs: %.300s", snapshot.body)
	}
	page := f.ok("GET /sync/events")
	for i, want := range stored {
		if e := page.Events[i]; !reflect.DeepEqual(e.Snapshot, want) || e.RecordID != want.ID || e.Ts != want.UpdatedAt {
			t.Errorf("event %d differs", i)
		}
	}

	for _, line := range []string{"GET /sync/snapshot", "GET /sync/events", "GET /sync/events?types=delete"} {
		packed := f.ok(line, "Accept-Encoding", "br, GZIP;q=0.5")
		z, err := gzip.NewReader(bytes.NewReader(packed.body))
		must(t, err)
		unpacked, err := io.ReadAll(z)
		must(t, err)
		if !bytes.Equal(unpacked, f.ok(line, "Accept-Encoding", "gzip; q=0.0").body) || len(packed.body) > len(unpacked)*8/10+64 {
			t.Errorf("%s: %d bytes of gzip hold %d that differ, or save nothing", line, len(packed.body), len(unpacked))
		}
	}
}

func TestPagesEndAtTheirLimitOrSize(t *testing.T) {
	f := newFixture(t, func(s *setup) { s.hub.WindowBytes = 256 << 10 })
	for n := range 110 {
		f.store(n, 1+n/105*(200<<10))
	}
	f.ok("DELETE /record/" + strings.ToUpper(hexID(0)))
	newest := int64(f.hub.Status().LastSeq)
	var since int64
	for _, step := range []struct {
		query string
		count int
	}{{"&types=update,delete", 0}, {"", 100}, {"&limit=3&types=update,create", 3}, {"&limit=999999999999", 3}, {"", 2}, {"", 1}, {"", 0}} {
		page := f.ok(fmt.Sprintf("GET /sync/events?since=%d%s", since, step.query))
		if len(page.Events) != step.count || page.MaxSeq != newest {
			t.Fatalf("after %d with %q: %d events and maxSeq %d, want %d and %d", since, step.query, len(page.Events), page.MaxSeq, step.count, newest)
		}
		for _, e := range page.Events {
			since = e.Seq
		}
	}
	if delivered := f.hub.Status().Delivered; delivered != 109 {
		t.Errorf("%d chunks count as delivered, want 109", delivered)
	}
}

func TestRepeatedIDGetsTheRecordThatWasStored(t *testing.T) {
	f := newFixture(t)
	first := f.store(1, 10)
	if again := f.store(1, 20); !reflect.DeepEqual(again.jsonRecord, first.jsonRecord) {
		t.Errorf("got %s, want %s", again.body, first.body)
	}
	f.ok("DELETE /record/" + hexID(1))
	if again := f.store(1, 20); again.UpdatedAt != 0 || len(f.ok("GET /sync/snapshot").Records) != 0 {
		t.Errorf("a confirmed id was stored again: %s", again.body)
	}
}

func TestPostAsOtherEncodersWriteIt(t *testing.T) {
	f := newFixture(t)
	want := payload(1, 256<<10)
	var wrapped strings.Builder
	for rest := base64.StdEncoding.EncodeToString(want); rest != ""; rest = rest[min(76, len(rest)):] {
		wrapped.WriteString(rest[:min(76, len(rest))] + `\n`)
	}
	for n, data := range []string{
		strings.ReplaceAll(wrapped.String(), "/", `\/`),
		strings.ReplaceAll(base64.StdEncoding.EncodeToString(want), "+", `\u002B`),
	} {
		body := fmt.Sprintf("{\r\n \"data\": \"%s\", \"extra\": [1],\r\n \"id\": %q}\r\n", data, strings.ToUpper(hexID(n)))
		if r := f.want(f.do("POST /record", body, "Transfer-Encoding", "chunked"), 200, ""); r.ID != hexID(n) || !bytes.Equal(r.Data, want) {
			t.Errorf("body %d was stored as %.100s", n, r.body)
		}
	}
}

type answerFunc func(hub.Receipt)

func (f answerFunc) Answer(r hub.Receipt) { f(r) }

func TestChainedSnapshotsMissNothing(t *testing.T) {
	const total = 2000
	f := newFixture(t)
	var answered atomic.Int64
	go func() {
		for n := range total {
			id, _ := wire.ParseID([]byte(hexID(n)))
			f.hub.Put(id, []byte{1}, answerFunc(func(hub.Receipt) { answered.Add(1) }))
			if n%4 == 0 {
				time.Sleep(50 * time.Microsecond) // several chunks to a millisecond, over many snapshots
			}
		}
	}()
	seen := 0
	for since, last := int64(0), false; !last; {
		last = answered.Load() == total
		snapshot := f.ok(fmt.Sprint("GET /sync/snapshot?since=", since))
		for _, record := range snapshot.Records {
			if record.ID != hexID(seen) {
				t.Fatalf("got %s, want %s", record.ID, hexID(seen))
			}
			seen++
		}
		since = snapshot.MaxUpdatedAt
	}
	if seen != total {
		t.Errorf("saw %d of %d", seen, total)
	}
}
