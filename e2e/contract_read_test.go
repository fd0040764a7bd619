// The consumer's half of the contract: delivery, replay, pulls, confirmations and status.

package e2e

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
)

// backlogProbe starts hub-a with the chunks 1 to count, whose payloads are c1, c2 and so on.
func backlogProbe(t *testing.T, count int, flags ...string) probe {
	p := newProbe(t, hubproc.Start(t, "hub-a", flags...).Endpoint)
	for n := 1; n <= count; n++ {
		p.store("hub-a", n, fmt.Sprint("c", n))
	}
	return p
}

func TestContractTheBacklogComesOnceThenNewChunksAndReplayRepeats(t *testing.T) {
	t.Parallel()
	began := time.Now()
	p := backlogProbe(t, 3)
	deliveries := p.listen("slim/*/sync/**")
	p.put("slim/*/replay", "")
	deliveries.await(3)
	p.store("hub-a", 4, "c4")
	deliveries.awaitMessage("slim/hub-a/sync/chunks/"+probeID(4), "c4")
	got := deliveries.all()
	if probePayloads(got) != "c1 c2 c3 c4" {
		t.Fatalf("delivered %s", probePayloads(got))
	}
	lastSeq := uint64(0)
	for i, d := range got {
		if d.Key != "slim/hub-a/sync/chunks/"+probeID(i+1) || len(d.Attachment) != 16 {
			t.Fatalf("delivery %d is %+v", i, d)
		}
		seq, arrival := binary.BigEndian.Uint64(d.Attachment), time.Unix(0, int64(binary.BigEndian.Uint64(d.Attachment[8:])))
		if seq <= lastSeq || arrival.Before(began) || arrival.After(time.Now().Add(time.Minute)) {
			t.Errorf("delivery %d has seq %d after %d, and arrived at %v", i, seq, lastSeq, arrival)
		}
		lastSeq = seq
	}

	p.put("slim/hub-a/consumed", probeRawIDs(1))
	p.wantAnswer("slim/*/consumed", probeRawIDs(3, 99), `{"confirmed":1,"unknown":1}`)
	p.put("slim/hub-a/replay", "")
	if again := probePayloads(deliveries.await(6)[4:]); again != "c2 c4" {
		t.Errorf("replayed %s", again)
	}
	p.store("hub-a", 1, "retransmitted after its confirmation")
	p.wantStatus("hub-a", "pending_chunks", 2)
}

func TestContractANewSubscriberGetsTheBacklogUnaskedWithinTheWindow(t *testing.T) {
	t.Parallel()
	p := backlogProbe(t, 3, "--window=2")
	first := p.listen("slim/hub-a/sync/**")
	first.await(2)
	p.wantStatus("hub-a", "in_flight_chunks", 2)
	first.Close()
	p.awaitStatus("hub-a", "consumer_matched", false)

	second := p.listen("slim/hub-a/sync/**")
	second.await(2)
	p.wantStatus("hub-a", "delivered_total", 4)
	p.put("slim/hub-a/consumed", probeRawIDs(1))
	if got := probePayloads(second.await(3)); got != "c1 c2 c3" {
		t.Errorf("delivered %s", got)
	}
}

func TestContractPullsArePagedAndEndWithASummary(t *testing.T) {
	t.Parallel()
	p := backlogProbe(t, 4)
	p.wantAnswer("slim/hub-a/consumed", probeRawIDs(2), `{"confirmed":1,"unknown":0}`)
	if replies := p.get("slim/hub-a/sync/chunks/"+probeID(2), ""); len(replies) != 0 {
		t.Errorf("a confirmed chunk is answered %+v", replies)
	}
	first := p.get("slim/hub-a/sync/chunks/*?limit=1", "")
	if len(first) != 2 || first[0].Key != "slim/hub-a/sync/chunks/"+probeID(1) || first[1].Key != "slim/hub-a/sync/chunks/end" {
		t.Fatalf("the first page is %+v", first)
	}
	seq, status := binary.BigEndian.Uint64(first[0].Attachment), p.status("hub-a")
	end := func(count int, more bool) string {
		return fmt.Sprintf(`{"ring_id":%q,"count":%d,"more":%v}`, status["ring_id"], count, more)
	}
	for selector, want := range map[string]string{
		"slim/*/sync/chunks/*":                                         "c1 c3 c4 " + end(3, false),
		"slim/hub-a/sync/chunks/*?limit=3":                             "c1 c3 c4 " + end(3, false),
		fmt.Sprint("slim/hub-a/sync/chunks/*?limit=1;after=", seq):     "c3 " + end(1, true),
		fmt.Sprint("slim/hub-a/sync/chunks/*?after=", uint64(1<<64-1)): end(0, false),
	} {
		if got := probePayloads(p.get(selector, "")); got != want {
			t.Errorf("%s gives %s, want %s", selector, got, want)
		}
	}
}

func TestContractAPullIsBoundedByWindowBytesButNeverEmpty(t *testing.T) {
	t.Parallel()
	p := backlogProbe(t, 0, "--window-bytes=64KiB")
	for n, size := range []int{100 << 10, 32 << 10, 32 << 10, 1} {
		p.store("hub-a", n, strings.Repeat("x", size))
	}
	for _, count := range []int{1, 2} {
		replies := p.get("slim/hub-a/sync/chunks/*", "")
		if end := string(replies[len(replies)-1].Payload); !strings.HasSuffix(end, fmt.Sprintf(`"count":%d,"more":true}`, count)) {
			t.Errorf("%d replies end with %s, want %d chunks and more", len(replies), end, count)
		}
		p.answer("slim/hub-a/consumed", probeRawIDs(0))
	}
}

func TestContractTheLargestConfirmationIsTaken(t *testing.T) {
	t.Parallel()
	numbers := make([]int, 65536)
	for n := range numbers {
		numbers[n] = n
	}
	backlogProbe(t, 2).wantAnswer("slim/hub-a/consumed", probeRawIDs(numbers...), `{"confirmed":2,"unknown":65534}`)
}

func TestContractStatusHasEveryField(t *testing.T) {
	t.Parallel()
	status := backlogProbe(t, 2).status("*")
	for field := range strings.FieldsSeq(`ring_id version uptime_s usage_pct capacity_bytes bytes_until_high_mark
		oldest_pending_age_s last_seq last_confirm_age_s`) {
		if status[field] == nil {
			t.Errorf("no %s in %v", field, status)
		}
	}
	for pair := range strings.FieldsSeq(`hub_id=hub-a level=Normal on_full=evict max_chunk_bytes=1.048576e+06 pending_chunks=2
		pending_bytes=4 consumer_matched=false in_flight_chunks=0 stored_total=2 duplicate_total=0 rejected_total=0 malformed_total=0
		delivered_total=0 confirmed_total=0 unknown_confirm_total=0 evicted_total=0 expired_total=0 corrupt_total=0`) {
		if field, want, _ := strings.Cut(pair, "="); fmt.Sprint(status[field]) != want {
			t.Errorf("%s is %v, want %s", field, status[field], want)
		}
	}
}
