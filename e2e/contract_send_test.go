// The sender's half of the contract: chunks, ACKs, NACKs, frames and bad input.

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

func TestContractEveryWayToSendIsAckedAndStoredOnce(t *testing.T) {
	t.Parallel()
	p := newProbe(t, hubproc.Start(t, "hub-a").Endpoint)
	acks := p.listen("slim/sync/ack/*")
	p.wantAnswer("slim/hub-a/in/"+strings.ToUpper(probeID(0)), "by get", "OK")
	for n, key := range []string{"slim/sync/chunks/", "slim/sync/chunks/host/dir/file/", "slim/hub-a/in/", "slim/hub-a/in/"} {
		id := probeID(n + 1)
		if n%2 == 1 {
			id = strings.ToUpper(id)
		}
		p.put(key+id, fmt.Sprint("chunk ", n+1))
		if ack := acks.await(n + 1)[n]; ack.Key != "slim/sync/ack/"+probeID(n+1) || string(ack.Payload) != "OK" || string(ack.Attachment) != "hub-a" {
			t.Fatalf("a put on %s is answered %s %q %q", key+id, ack.Key, ack.Payload, ack.Attachment)
		}
		p.wantAnswer("slim/hub-a/sync/chunks/"+id, "", fmt.Sprint("chunk ", n+1))
	}

	p.put("slim/hub-b/in/"+probeID(9), "for another hub")
	p.put("slim/sync/chunks/"+probeID(0), "a later payload")
	if got := acks.await(5); len(got) != 5 || got[4].Key != "slim/sync/ack/"+probeID(0) {
		t.Fatalf("the duplicate is answered %+v", got[4:])
	}
	p.wantAnswer("slim/hub-a/sync/chunks/"+probeID(0), "", "by get")
	p.wantStatus("hub-a", "stored_total", 5)
	p.wantStatus("hub-a", "duplicate_total", 1)
}

func TestContractEmptyAndOversizedChunksAreRefused(t *testing.T) {
	t.Parallel()
	p := newProbe(t, hubproc.Start(t, "hub-a").Endpoint)
	nacks := p.listen("slim/sync/nack/*")
	largest := strings.Repeat("x", 1<<20)
	for n, c := range []struct{ payload, reason string }{{"", "empty"}, {largest + "x", "too-large"}, {largest + largest, "too-large"}} {
		p.put("slim/sync/chunks/"+probeID(n), c.payload)
		if nack := nacks.awaitMessage("slim/sync/nack/"+probeID(n), c.reason); string(nack.Attachment) != "hub-a" {
			t.Errorf("the NACK's attachment is %q", nack.Attachment)
		}
		p.wantAnswer("slim/hub-a/in/"+probeID(n), c.payload, "error: "+c.reason)
	}
	p.store("hub-a", 1, largest)
	p.wantAnswer("slim/hub-a/sync/chunks/"+probeID(1), "", largest)
	p.wantStatus("hub-a", "stored_total", 1)
}

func TestContractAMessageFarOverTheLimitHarmsNothing(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	p := newProbe(t, h.Endpoint)
	p.put("slim/hub-a/in/"+probeID(1), strings.Repeat("x", 8<<20))
	p.store("hub-a", 2, "after")
	p.wantStatus("hub-a", "stored_total", 1)
}

func TestContractMalformedMessagesAreCountedAndChangeNothing(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	p := newProbe(t, h.Endpoint)
	p.store("hub-a", 1, "kept")
	const secret = "a payload that no log may hold"
	id, confirmation := probeID(2), probeRawIDs(1)
	cases := []struct{ key, payload, cause string }{
		{"slim/hub-a/in/" + id[1:], secret, "32 hex digits"},
		{"slim/hub-a/in/" + id + "0", secret, "32 hex digits"},
		{"slim/hub-a/in/g" + id[1:], secret, "32 hex digits"},
		{"slim/hub-a/in/*", secret, "32 hex digits"},
		{"slim/hub-a/in/" + id[2:] + "$*", secret, "32 hex digits"},
		{"slim/hub-a/in/more/" + id, secret, "32 hex digits"},
		{"slim/*/in/" + id, secret, "hub id"},
		{"slim/hub-a/consumed", "", "1 to 65536"},
		{"slim/hub-a/consumed", confirmation + "x", "16 bytes"},
		{"slim/hub-a/consumed", strings.Repeat(confirmation, 65537), "1 to 65536"},
		{"slim/hub-$*/consumed", confirmation, "the key must be"},
	}
	for _, c := range cases {
		p.put(c.key, c.payload)
		if got := p.answer(c.key, c.payload); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, c.cause) {
			t.Errorf("get %s is answered %q, want an error with %q", c.key, got, c.cause)
		}
	}
	for _, selector := range []string{"chunks/*?after=x", "chunks/*?limit=0", "chunks/short", "**"} {
		if got := p.answer("slim/hub-a/sync/"+selector, ""); !strings.HasPrefix(got, "error: malformed") {
			t.Errorf("get %s is answered %q", selector, got)
		}
	}
	for _, key := range []string{"slim/sync/chunks", "slim/sync/chunks/*", "slim/sync/chunks/" + id + "/more"} {
		p.put(key, secret)
	}
	p.wantStatus("hub-a", "malformed_total", 2*len(cases)+4+3)

	p.put("slim/**", confirmation)
	p.put("**/"+id, confirmation)
	for range 1000 {
		p.put("slim/sync/chunks/flood", secret)
	}
	p.store("hub-a", 3, "a commit after all of them")
	p.wantStatus("hub-a", "pending_chunks", 2)
	p.wantAnswer("slim/hub-a/sync/chunks/"+probeID(1), "", "kept")
	h.Stop()
	if log := h.Log(); !strings.Contains(log, "32 hex digits") || strings.Contains(log, secret) || strings.Count(log, "\n") > 100 {
		t.Errorf("the log should name the cause, briefly, and hold no payload:\n%s", log)
	}
}

func TestContractDeletesAreIgnored(t *testing.T) {
	t.Parallel()
	p := newProbe(t, hubproc.Start(t, "hub-a").Endpoint)
	p.store("hub-a", 1, "kept")
	for _, key := range []string{"sync/chunks/" + probeID(1), "hub-a/in/" + probeID(1), "hub-a/sync/chunks/" + probeID(1), "hub-a/consumed", "**"} {
		if err := p.Delete([]byte("slim/" + key)); err != nil {
			t.Fatal(err)
		}
	}
	p.wantAnswer("slim/hub-a/sync/chunks/"+probeID(1), "", "kept")
	p.wantStatus("hub-a", "malformed_total", 0)
	p.wantStatus("hub-a", "rejected_total", 0)
}

func TestContractSharedKeyOffTakesOnlyAddressedChunks(t *testing.T) {
	t.Parallel()
	p := newProbe(t, hubproc.Start(t, "hub-a", "--shared-key=false").Endpoint)
	p.put("slim/sync/chunks/"+probeID(1), "for anyone")
	p.store("hub-a", 2, "for this hub")
	p.wantStatus("hub-a", "stored_total", 1)
}

func TestContractADrainingHubRefusesAndSaysSoInEitherFormat(t *testing.T) {
	t.Parallel()
	for format, start := range map[string]string{"json": `{"hub_id":"hub-a","disk_usage_pct":`, "postcard": "\x05hub-a"} {
		p := newProbe(t, hubproc.Start(t, "hub-a", "--drain", "--frame-format", format).Endpoint)
		frames := p.listen("slim/hub/backpressure/*")
		p.wantAnswer("slim/hub-a/in/"+probeID(1), "new", "error: full")
		rest, found := strings.CutPrefix(string(frames.awaitMessage("slim/hub/backpressure/hub-a", start).Payload), start)
		if critical := strings.Contains(rest, `"level":"Critical"`) || format == "postcard" && rest[1] == 2; !found || !critical {
			t.Errorf("the %s frame ends %q", format, rest)
		}
	}
}

func TestContractEvictionRaisesTheLevelAndShowsInLosses(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a", "--capacity=8MiB", "--max-chunk=64KiB")
	p := newProbe(t, h.Endpoint)
	frames := p.listen("slim/hub/backpressure/hub-a")
	p.wantAnswer("slim/hub-a/losses", "", "[]")
	for n := range 128 {
		p.store("hub-a", n, strings.Repeat("x", 64<<10))
	}
	frames.awaitMessage("slim/hub/backpressure/hub-a", `"level":"Warning"`)
	losses := p.answer("slim/*/losses", "")
	for _, want := range []string{`"reason":"evicted"`, `"count":`, `"first_seq":`, `"last_seq":`, `"first_arrival_ns":`, `"last_arrival_ns":`} {
		if !strings.Contains(losses, want) {
			t.Errorf("no %s in %s", want, losses)
		}
	}
	h.Stop()
	h.Start()
	newProbe(t, h.Endpoint).wantAnswer("slim/hub-a/losses", "", losses)
}
