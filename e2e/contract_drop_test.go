// The page of what is pending, and drops, spelled by hand.

package e2e

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

type probePage struct {
	HubID   string `json:"hub_id"`
	RingID  string `json:"ring_id"`
	LastSeq uint64 `json:"last_seq"`
	More    bool   `json:"more"`
	Chunks  []struct {
		ID        string `json:"id"`
		Size      int    `json:"size"`
		Seq       uint64 `json:"seq"`
		ArrivalNs uint64 `json:"arrival_ns"`
		Repeats   int    `json:"repeats"`
	} `json:"chunks"`
}

func (p probe) pending(parameters string) (page probePage) {
	p.t.Helper()
	answer := p.answer("slim/*/sync/pending?"+parameters, "")
	if err := json.Unmarshal([]byte(answer), &page); err != nil {
		p.t.Fatalf("%v: %.200q", err, answer)
	}
	return page
}

func probeDropThrough(ringID string, seq uint64) string {
	drop, _ := hex.AppendDecode([]byte("drop through"), []byte(ringID))
	return string(binary.BigEndian.AppendUint64(drop, seq))
}

func TestContractPendingIsPagedAndDeliversNothing(t *testing.T) {
	t.Parallel()
	p := backlogProbe(t, 3)
	first := p.pending("limit=2")
	second := p.pending(fmt.Sprint("after=", first.Chunks[1].Seq))
	if !first.More || second.More || first.HubID != "hub-a" || first.RingID != p.status("hub-a")["ring_id"] || first.LastSeq != second.Chunks[0].Seq {
		t.Errorf("the pages are %+v and %+v", first, second)
	}
	p.wantStatus("hub-a", "delivered_total", 0)
	pulled := p.get("slim/hub-a/sync/chunks/*", "")
	for i, c := range append(first.Chunks, second.Chunks...) {
		stamp := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, c.Seq), c.ArrivalNs)
		if c.ID != probeID(i+1) || c.Size != 2 || c.Repeats != 0 || string(stamp) != string(pulled[i].Attachment) {
			t.Errorf("row %d is %+v", i, c)
		}
	}

	receipts := p.listen(probeReceiptKey)
	p.receiptOf(receipts, probeBatchKey, probeBatch(10, strings.Split(strings.Repeat("x", 1024), "")...))
	if page := p.pending("limit=99999999999"); len(page.Chunks) != 1000 || !page.More {
		t.Errorf("the largest page has %d rows", len(page.Chunks))
	}
}

func TestContractADropIsADurableLossAndItsIDCanBeSentAgain(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	p := newProbe(t, h.Endpoint)
	for n := 1; n <= 5; n++ {
		p.store("hub-a", n, fmt.Sprint("c", n))
	}
	p.wantTaken("limit=3", "c1 c2 c3")
	page := p.pending("")
	p.wantAnswer("slim/hub-a/consumed", "drop ids"+probeRawIDs(3, 9), `{"dropped":1,"unknown":["`+probeID(9)+`"]}`)
	p.wantAnswer("slim/hub-a/consumed", probeDropThrough(page.RingID, page.Chunks[3].Seq), `{"dropped":3,"unknown":[]}`)
	p.wantStatus("hub-a", "dropped_total", 4)
	p.wantStatus("hub-a", "confirmed_total", 0)
	p.wantStatus("hub-a", "in_flight_chunks", 0)
	hubproc.Eventually(t, "the drop to be logged", func() bool { return strings.Contains(h.Log(), "dropped") })

	h.Kill()
	h.Start()
	p = newProbe(t, h.Endpoint)
	losses := p.answer("slim/hub-a/losses", "")
	if !strings.Contains(losses, `"reason":"dropped","count":1,`) || !strings.Contains(losses, `"reason":"dropped","count":3,`) {
		t.Errorf("the losses are %s", losses)
	}
	p.store("hub-a", 3, "again")
	p.wantTaken("", "c5 again")
}

func TestContractABadDropChangesNothing(t *testing.T) {
	t.Parallel()
	p := backlogProbe(t, 1)
	page, byID := p.pending(""), "drop ids"+probeRawIDs(1)
	all := probeDropThrough(page.RingID, page.LastSeq)
	p.put("slim/hub-a/consumed", byID)
	for _, c := range []struct{ key, payload, cause string }{
		{"slim/*/consumed", byID, "name one hub"},
		{"slim/*/consumed", all, "name one hub"},
		{"slim/hub-a/consumed", "drop ids", "1 to 4096"},
		{"slim/hub-a/consumed", byID + "x", "1 to 4096"},
		{"slim/hub-a/consumed", "drop ids" + strings.Repeat(probeRawIDs(1), 4097), "1 to 4096"},
		{"slim/hub-a/consumed", "drop all", "begins with"},
		{"slim/hub-a/consumed", all[:len(all)-1], "ring id"},
		{"slim/hub-a/consumed", probeDropThrough(probeID(1), page.LastSeq), "another ring"},
	} {
		if got := p.answer(c.key, c.payload); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, c.cause) {
			t.Errorf("%.30q on %s is answered %q, want an error with %q", c.payload, c.key, got, c.cause)
		}
	}
	// Whole ids are a confirmation, even if the first one spells a drop.
	p.wantAnswer("slim/hub-a/consumed", "drop ids12345678", `{"confirmed":0,"unknown":1}`)
	p.wantAnswer("slim/hub-a/losses", "", "[]")
	p.wantTaken("", "c1")
}
