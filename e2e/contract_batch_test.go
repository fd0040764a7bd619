// Batches and their receipts, spelled by hand.

package e2e

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

const (
	probeToken      = "r0123456789abcdef0123456789abcdef"
	probeBatchKey   = "slim/hub-a/in/batch/" + probeToken
	probeReceiptKey = "slim/sync/ack/" + probeToken
)

func probeUint32(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

// probeBatch holds the payloads as the chunks first, first+1 and so on.
func probeBatch(first int, payloads ...string) string {
	var batch strings.Builder
	batch.WriteString(probeUint32(len(payloads)))
	for i, payload := range payloads {
		batch.WriteString(probeRawIDs(first+i) + probeUint32(len(payload)) + payload)
	}
	return batch.String()
}

// probeReceipt holds the outcomes of the chunks first, first+1 and so on.
func probeReceipt(first int, outcomes ...byte) string {
	receipt := probeUint32(len(outcomes))
	for i, outcome := range outcomes {
		receipt += probeRawIDs(first+i) + string(outcome)
	}
	return receipt
}

// receiptOf puts a batch on key, and returns the next receipt.
func (p probe) receiptOf(receipts *probeInbox, key, batch string) string {
	p.t.Helper()
	before := len(receipts.all())
	p.put(key, batch)
	return string(receipts.await(before + 1)[before].Payload)
}

func (p probe) wantReceipt(receipts *probeInbox, batch, want string) {
	p.t.Helper()
	if got := p.receiptOf(receipts, probeBatchKey, batch); got != want {
		p.t.Fatalf("the receipt is %.200q, want %.200q", got, want)
	}
}

func TestContractABatchGetsOneReceiptThatPassesForNoAck(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a", "--max-chunk=1KiB")
	p := newProbe(t, h.Endpoint)
	heard, nacks := p.listen("slim/sync/ack/*"), p.listen("slim/sync/nack/*") // as a released sender does
	p.wantReceipt(heard, probeBatch(1, "one", "", strings.Repeat("x", 1025), "four"), probeReceipt(1, 0, 5, 4, 0))
	p.wantReceipt(heard, probeBatch(4, "a repeat", "five"), probeReceipt(4, 0, 0))

	status := p.status("hub-a")
	if got := fmt.Sprint(status["stored_total"], status["duplicate_total"], status["rejected_total"], status["malformed_total"]); got != "3 1 2 0" {
		t.Errorf("stored, duplicate, rejected and malformed are %s", got)
	}
	for _, m := range append(heard.all(), nacks.all()...) {
		if origin := fmt.Sprint("hub-a/", status["instance_id"]); m.Key != probeReceiptKey || string(m.Attachment) != origin {
			t.Errorf("heard %s from %q, want only receipts from %q", m.Key, m.Attachment, origin)
		}
	}
	h.Kill()
	h.Start()
	if got := probePayloads(newProbe(t, h.Endpoint).get("slim/hub-a/sync/chunks/*", "")); !strings.HasPrefix(got, "one four five {") {
		t.Errorf("after a kill the hub holds %q", got)
	}
}

func TestContractTheLargestBatchesAreTakenAndLargerOnesRefused(t *testing.T) {
	t.Parallel()
	p := newProbe(t, hubproc.Start(t, "hub-a").Endpoint)
	receipts, status := p.listen(probeReceiptKey), p.status("hub-a")
	chunksMax, bytesMax := int(status["max_batch_chunks"].(float64)), int(status["max_batch_bytes"].(float64))
	if chunksMax != 1024 || bytesMax != 1<<20+256<<10 {
		t.Fatalf("the limits are %d chunks and %d bytes", chunksMax, bytesMax)
	}
	many := strings.Split(strings.Repeat("x", chunksMax), "")
	p.wantReceipt(receipts, probeBatch(100, many...), probeReceipt(100, make([]byte, chunksMax)...))
	largest, rest := strings.Repeat("x", 1<<20), strings.Repeat("y", bytesMax-1<<20-4-2*20)
	p.wantReceipt(receipts, probeBatch(1, largest, rest), probeReceipt(1, 0, 0))
	p.wantReceipt(receipts, probeBatch(3, largest, rest+"y"), probeUint32(0)+"too-large")
	p.wantStatus("hub-a", "stored_total", chunksMax+2)
	p.wantStatus("hub-a", "malformed_total", 1)

	// A lone chunk above every limit of the session is refused by its id.
	p.wantAnswer("slim/hub-a/in/"+probeID(5), largest+largest, "error: too-large")
	p.wantStatus("hub-a", "rejected_total", 1)
}

func TestContractABadBatchIsRefusedWholeCountedAndAnswered(t *testing.T) {
	t.Parallel()
	p := newProbe(t, hubproc.Start(t, "hub-a").Endpoint)
	heard, sound := p.listen("slim/sync/ack/**"), probeBatch(1, "one", "two")
	answered := []struct{ name, key, batch string }{
		{"no bytes", probeBatchKey, ""},
		{"half a count", probeBatchKey, sound[:2]},
		{"no chunk", probeBatchKey, probeUint32(0)},
		{"cut in a header", probeBatchKey, sound[:len(sound)-10]},
		{"cut in a chunk", probeBatchKey, sound[:len(sound)-1]},
		{"a byte over", probeBatchKey, sound + "x"},
		{"a count too high", probeBatchKey, probeUint32(3) + sound[4:]},
		{"a count too low", probeBatchKey, probeUint32(1) + sound[4:]},
		{"a huge count", probeBatchKey, "\xff\xff\xff\xff" + sound[4:]},
		{"a huge length", probeBatchKey, probeUint32(1) + probeRawIDs(1) + "\xff\xff\xff\xffx"},
		{"1,025 chunks", probeBatchKey, probeBatch(1, strings.Split(strings.Repeat("x", 1025), "")...)},
		{"every hub", "slim/*/in/batch/" + probeToken, sound},
	}
	unanswered := []string{probeID(1), "r" + probeID(1)[1:], "r" + probeID(1) + "0", "rg" + probeID(1)[1:], "*", probeToken + "/more"}
	for _, token := range unanswered {
		p.put("slim/hub-a/in/batch/"+token, sound)
	}
	for _, c := range answered {
		if got := p.receiptOf(heard, c.key, c.batch); !strings.HasPrefix(got, probeUint32(0)+"malformed: ") {
			t.Errorf("%s: the receipt is %.100q", c.name, got)
		}
	}
	if got := p.answer(probeBatchKey, sound); !strings.HasPrefix(got, "error: malformed") {
		t.Errorf("a batch by get is answered %q", got)
	}
	p.wantReceipt(heard, probeBatch(9, "a commit after all of them"), probeReceipt(9, 0))
	p.wantStatus("hub-a", "stored_total", 1)
	p.wantStatus("hub-a", "malformed_total", len(answered)+len(unanswered)+1)
	if got := len(heard.all()); got != len(answered)+1 {
		t.Errorf("%d receipts, want %d", got, len(answered)+1)
	}
}

func TestContractADrainingHubAnswersABatchByID(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	newProbe(t, h.Endpoint).store("hub-a", 1, "from before")
	h.Stop()
	h.Flags = append(h.Flags, "--drain")
	h.Start()
	p := newProbe(t, h.Endpoint)
	p.wantReceipt(p.listen(probeReceiptKey), probeBatch(1, "a repeat", "new"), probeReceipt(1, 0, 1))
	p.wantStatus("hub-a", "draining", true)
}
