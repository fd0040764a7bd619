//go:build cgo

// What the hub of the first release makes of the newer messages: nothing.

package e2e

import (
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

func TestContractAReleasedHubFindsTheNewMessagesMalformed(t *testing.T) {
	t.Parallel()
	h := hubproc.New(t, "hub-a")
	h.Program = hubproc.Release(t, "slimhub")
	h.Start()
	p := newProbe(t, h.Endpoint)
	p.store("hub-a", 1, "kept")
	status, heard := p.status("hub-a"), p.listen("slim/sync/ack/**")
	if status["max_batch_chunks"] != nil {
		t.Errorf("it offers batches: %v", status)
	}
	p.put(probeBatchKey, probeBatch(2, "new"))
	gets := []struct{ key, payload string }{
		{"slim/hub-a/consumed", "drop ids" + probeRawIDs(1)},
		{"slim/hub-a/consumed", probeDropThrough(status["ring_id"].(string), 1<<62)},
		{"slim/hub-a/sync/take", ""},
		{"slim/hub-a/sync/pending", ""},
	}
	for _, get := range gets {
		if got := p.answer(get.key, get.payload); !strings.HasPrefix(got, "error: malformed") {
			t.Errorf("%.12q on %s is answered %q", get.payload, get.key, got)
		}
	}
	p.store("hub-a", 3, "a commit after all of them")
	p.wantStatus("hub-a", "malformed_total", len(gets)+1)
	p.wantStatus("hub-a", "pending_chunks", 2)
	p.wantAnswer("slim/hub-a/sync/chunks/"+probeID(1), "", "kept")
	if answers := heard.all(); len(answers) > 0 {
		t.Errorf("it answered the batch: %+v", answers)
	}
}
