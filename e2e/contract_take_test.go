// Takes and their leases, spelled by hand.

package e2e

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

// probeTaken returns the payloads in the answer to a take.
func probeTaken(t *testing.T, answer []byte) (payloads []string) {
	t.Helper()
	rest := answer[4:]
	for range binary.BigEndian.Uint32(answer) {
		end := 36 + binary.BigEndian.Uint32(rest[32:])
		payloads, rest = append(payloads, string(rest[36:end])), rest[end:]
	}
	if len(rest) > 0 {
		t.Errorf("%d bytes follow the last chunk", len(rest))
	}
	return payloads
}

func (p probe) take(parameters string) []string {
	p.t.Helper()
	answer := p.answer("slim/hub-a/sync/take?"+parameters, "")
	if strings.HasPrefix(answer, "error: ") {
		p.t.Fatalf("take %s: %s", parameters, answer)
	}
	return probeTaken(p.t, []byte(answer))
}

func (p probe) wantTaken(parameters, want string) {
	p.t.Helper()
	if got := strings.Join(p.take(parameters), " "); got != want {
		p.t.Fatalf("take %s: %.200q, want %q", parameters, got, want)
	}
}

// startTake asks without waiting. The channel gets the reply.
func (p probe) startTake(parameters string) <-chan zen.Reply {
	p.t.Helper()
	reply := make(chan zen.Reply, 2)
	request := zen.Request{Key: "slim/hub-a/sync/take", Parameters: parameters, Timeout: hubproc.Patience}
	if err := p.Ask(request, func(r zen.Reply) { reply <- r }, func() { close(reply) }); err != nil {
		p.t.Fatal(err)
	}
	return reply
}

func TestContractTakesShareTheBacklogWithinTheirLimits(t *testing.T) {
	t.Parallel()
	p := backlogProbe(t, 7)
	pulled, replies := p.get("slim/hub-a/sync/chunks/*?limit=1", ""), p.get("slim/*/sync/take?limit=1", "")
	want := probeUint32(1) + probeRawIDs(1) + string(pulled[0].Attachment) + probeUint32(2) + "c1"
	origin := fmt.Sprint("hub-a/", p.status("hub-a")["instance_id"])
	if len(replies) != 1 || replies[0].Key != "slim/hub-a/sync/take" || string(replies[0].Payload) != want || string(replies[0].Attachment) != origin {
		t.Fatalf("the replies are %+v, want %q from %s", replies, want, origin)
	}
	p.wantTaken("bytes=1", "c2")
	p.wantTaken(fmt.Sprint("bytes=", 4+3*(36+2)-1), "c3 c4")
	p.wantTaken("", "c5 c6 c7")
	p.wantTaken("wait_ms=20", "")
	p.wantStatus("hub-a", "in_flight_chunks", 7)
	p.wantAnswer("slim/hub-a/consumed", probeRawIDs(1, 2, 3), `{"confirmed":3,"unknown":0}`)
	p.wantStatus("hub-a", "in_flight_chunks", 4)

	pushed := p.listen("slim/hub-a/sync/**")
	p.put("slim/hub-a/replay", "")
	p.store("hub-a", 8, "c8")
	if got := probePayloads(pushed.await(1)); !strings.HasPrefix(got, "c8") {
		t.Errorf("pushed %q, although the others are leased", got)
	}
}

func TestContractWaitingTakesAreServedOldestFirstAndEndWithTheHub(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	p := newProbe(t, h.Endpoint)
	first, second := p.startTake("wait_ms=5000"), p.startTake("wait_ms=5000")
	p.wantStatus("hub-a", "waiting_takes", 2)
	p.store("hub-a", 1, "c1")
	if got := probeTaken(t, (<-first).Payload); fmt.Sprint(got) != "[c1]" {
		t.Errorf("the first take got %q", got)
	}
	h.Stop()
	if r := <-second; !r.IsError || string(r.Payload) != "the hub is stopping" {
		t.Errorf("the second take got %q", r.Payload)
	}
}

func TestContractALeaseThatTimesOutGoesToAWaitingTakeAndCountsAsARepeat(t *testing.T) {
	t.Parallel()
	p := backlogProbe(t, 2, "--redeliver-after=300ms")
	p.wantTaken("", "c1 c2")
	p.wantAnswer("slim/hub-a/consumed", probeRawIDs(2), `{"confirmed":1,"unknown":0}`)
	p.wantTaken("wait_ms=5000", "c1")
	if page := p.pending(""); len(page.Chunks) != 1 || page.Chunks[0].Repeats != 1 {
		t.Errorf("pending: %+v", page)
	}
}

func TestContractOnlyAnExactTakeLeases(t *testing.T) {
	t.Parallel()
	p := backlogProbe(t, 1)
	for _, selector := range []string{
		"slim/*/sync/**", "slim/hub-a/sync/*", "slim/hub-$*/sync/take", "slim/hub-a/sync/tak$*", "slim/hub-a/sync/take/more",
		"slim/hub-a/sync/take?limit=0", "slim/hub-a/sync/take?bytes=-1", "slim/hub-a/sync/take?wait_ms=soon",
		"slim/hub-a/sync/pend$*", "slim/hub-a/sync/pending?after=x",
	} {
		if got := p.answer(selector, ""); !strings.HasPrefix(got, "error: malformed") {
			t.Errorf("get %s is answered %q", selector, got)
		}
	}
	p.get("**", "")
	p.put("slim/hub-a/sync/take", "")
	p.wantStatus("hub-a", "in_flight_chunks", 0)
	p.wantTaken("", "c1")
}

func TestContractFrozenAskersHoldUpNoOtherTakeOrPull(t *testing.T) {
	h := hubproc.Start(t, "hub-a")
	p := newProbe(t, h.Endpoint)
	const backlog = 256 // of 64 KiB: more than any socket buffers
	receipts, batch := p.listen(probeReceiptKey), slices.Repeat([]string{strings.Repeat("x", 64<<10)}, 16)
	for n := 0; n < backlog; n += len(batch) { // one at a time, since a hub refuses those that pile up behind a slow sync
		p.wantReceipt(receipts, probeBatch(n, batch...), probeReceipt(n, make([]byte, len(batch))...))
	}

	var frozen [3]probe
	for i := range frozen {
		var deafen func()
		frozen[i], deafen = deafProbe(t, h.Endpoint)
		deafen()
		for range 4 {
			if err := frozen[i].Ask(zen.Request{Key: "slim/hub-a/sync/chunks/*"}, func(zen.Reply) {}, func() {}); err != nil {
				t.Fatal(err)
			}
			frozen[i].startTake("limit=2")
		}
	}
	const leased = 3 * 4 * 2
	p.awaitStatus("hub-a", "in_flight_chunks", leased)
	const connections = 1 + len(frozen)
	p.awaitStatus("hub-a", "connections", connections) // the count lags

	for taken := 0; taken < backlog-leased; {
		count := len(p.take("wait_ms=1000"))
		if taken += count; count == 0 {
			t.Fatalf("takes ran dry after %d chunks", taken)
		}
	}
	if replies := p.get("slim/hub-a/sync/chunks/*?limit=2", ""); len(replies) != 3 {
		t.Errorf("a pull got %d replies", len(replies))
	}
	// Had any of that waited for a frozen asker, it could have ended only with that asker's link.
	p.wantStatus("hub-a", "connections", connections)
}
