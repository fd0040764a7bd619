// The contract's spellings, written out, and what each parser refuses.

package wire

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

const digits = "000102030405060708090a0b0c0d0e0f"

var counted = ID{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

func TestKeysAreSpelledAsTheContractSays(t *testing.T) {
	for _, c := range [][2]string{
		{SharedKeys, "slim/sync/chunks/**"},
		{string(AppendInKey(nil, "a", counted)), "slim/a/in/" + digits},
		{string(AppendAckKey(nil, counted)), "slim/sync/ack/" + digits},
		{string(AppendNackKey(nil, counted)), "slim/sync/nack/" + digits},
		{string(AppendDeliveryKey(nil, "a", counted)), "slim/a/sync/chunks/" + digits},
		{DeliveryKeys(AnyHub), "slim/*/sync/**"},
		{PullKey("a") + "?" + Pull{7, 9}.String(), "slim/a/sync/chunks/*?after=7;limit=9"},
		{PullEndKey("a"), "slim/a/sync/chunks/end"},
		{ConsumedKey("a"), "slim/a/consumed"},
		{ReplayKey("a"), "slim/a/replay"},
		{StatusKey(AnyHub), "slim/*/status"},
		{LossesKey("a"), "slim/a/losses"},
		{FrameKey("a"), "slim/hub/backpressure/a"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestKeyParsers(t *testing.T) {
	in := func(key []byte) (ID, error) { _, id, err := ParseInKey(key); return id, err }
	fetch := func(key []byte) (ID, error) { id, _, err := ParseFetchKey(key); return id, err }
	for _, c := range []struct {
		parse     func([]byte) (ID, error)
		good, bad []string
	}{
		{ParseSharedKey,
			[]string{"slim/sync/chunks/" + digits, "slim/sync/chunks/pc/docs/" + strings.ToUpper(digits)},
			[]string{"", "slim/sync/chunks", "slim/sync/chunks/*", "slim/**/" + digits, "slim/sync/chunks/" + digits + "0", "slim/sync/chunks/" + digits + "/x", "slim/sync/chunks/g" + digits[1:]}},
		{in,
			[]string{"slim/hub-A_1.x/in/" + digits},
			[]string{"slim/*/in/" + digits, "slim/a/in/*", "slim/a/in/x/" + digits, "slim//in/" + digits, "slim/a", "slim/hub/in/" + digits}},
		{fetch,
			[]string{"slim/a/sync/chunks/" + digits, "slim/*/sync/chunks/" + digits},
			[]string{"slim/**", "slim/a/sync/chunks/**", "slim/a/sync/chunks/end", "slim/a$*/sync/chunks/*"}},
		{ParseAckKey, []string{"slim/sync/ack/" + digits}, []string{"slim/sync/nack/" + digits}},
		{ParseNackKey, []string{"slim/sync/nack/" + digits}, []string{"slim/sync/ack/" + digits}},
	} {
		for _, key := range c.good {
			if id, err := c.parse([]byte(key)); err != nil || id != counted {
				t.Errorf("%s: got %x, %v", key, id, err)
			}
		}
		for _, key := range c.bad {
			if _, err := c.parse([]byte(key)); err == nil {
				t.Errorf("%s was accepted", key)
			}
		}
	}
	if _, pull, err := ParseFetchKey([]byte("slim/*/sync/chunks/*")); !pull || err != nil {
		t.Errorf("a pull from every hub: got %v, %v", pull, err)
	}
}

func TestHubIDs(t *testing.T) {
	longest := strings.Repeat("x", 64)
	for hub, valid := range map[string]bool{
		"a": true, longest: true, "Sync": true,
		"": false, longest + "x": false, "sync": false, "hub": false, "status": false, "*": false, "a/b": false, "é": false,
	} {
		if err := CheckHubID(hub); (err == nil) != valid {
			t.Errorf("%q: got %v", hub, err)
		}
	}
}

func TestAChunksPathAllocatesNothing(t *testing.T) {
	buffer, hub := make([]byte, 0, 256), strings.Repeat("h", 64)
	allocations := testing.AllocsPerRun(100, func() {
		_, _ = ParseSharedKey(append(buffer, "slim/sync/chunks/"+digits...))
		_, _, _ = ParseInKey(AppendInKey(buffer, hub, counted))
		_, _ = ParseAckKey(AppendAckKey(buffer, counted))
		_, _, _ = ParseDeliveryKey(AppendDeliveryKey(buffer, hub, counted))
		_, _, _ = ParseAttachment(AppendAttachment(buffer, 1, 2))
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestAttachmentIsSeqThenTimeBigEndian(t *testing.T) {
	if got := AppendAttachment(nil, 0x0001020304050607, 0x08090a0b0c0d0e0f); !bytes.Equal(got, counted[:]) {
		t.Errorf("got %x", got)
	}
}

func TestConfirmationSizes(t *testing.T) {
	for size, want := range map[int]int{0: 0, 15: 0, 16: 1, 17: 0, 32: 2, 65536 * 16: 65536, 65537 * 16: 0} {
		ids, err := ParseConfirmation(nil, make([]byte, size))
		if len(ids) != want || (err == nil) != (want > 0) {
			t.Errorf("%d bytes: got %d ids, %v", size, len(ids), err)
		}
	}
}

func TestPullParameters(t *testing.T) {
	for parameters, want := range map[string]Pull{
		"": {0, 100}, "after=5": {5, 100}, "limit=3;after=5;": {5, 3}, "_anyke;limit=1": {0, 1},
		"after=-1": {}, "after": {}, "limit=0": {}, "limit=ten": {}, "after=5&limit=3": {},
	} {
		if got, err := ParsePull(parameters); got != want || (err == nil) != (want != Pull{}) {
			t.Errorf("%q: got %v, %v", parameters, got, err)
		}
	}
}

func TestFrameEncodings(t *testing.T) {
	frame := Frame{"hub-a", 83, Warning, 200}
	for want, got := range map[string][]byte{
		`{"hub_id":"hub-a","disk_usage_pct":83,"level":"Warning","suggested_interval_ms":200}`: frame.JSON(),
		"\x05hub-a\x53\x01\xc8\x01": frame.Postcard(),
	} {
		if parsed, err := ParseFrame(got); string(got) != want || parsed != frame || err != nil {
			t.Errorf("got %q, want %q; parsed as %v, %v", got, want, parsed, err)
		}
	}
	for _, bad := range []string{"", "{}", `{"hub_id":"*","level":"Normal"}`, `{"hub_id":"a","level":"Fine"}`,
		"\x05hub", "\x01a\x00\x03\x00", "\x01a\x00\x00", "\x01a\x00\x00\x00\x00"} {
		if _, err := ParseFrame([]byte(bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestStatusHasTheContractsFields(t *testing.T) {
	encoded, err := json.Marshal(Status{})
	if err != nil {
		t.Fatal(err)
	}
	for field := range strings.FieldsSeq(`hub_id ring_id version uptime_s level on_full max_chunk_bytes usage_pct
		capacity_bytes bytes_until_high_mark pending_chunks pending_bytes oldest_pending_age_s last_seq consumer_matched
		in_flight_chunks last_confirm_age_s stored_total duplicate_total rejected_total malformed_total delivered_total
		confirmed_total unknown_confirm_total evicted_total expired_total corrupt_total`) {
		if !bytes.Contains(encoded, []byte(`"`+field+`":`)) {
			t.Errorf("%s is missing", field)
		}
	}
}

// FuzzWire gives the same bytes to every parser. Whatever one accepts must mean
// the same once it has been spelled again.
func FuzzWire(f *testing.F) {
	frame := Frame{"a", 91, Critical, 1000}
	for _, seed := range [][]byte{
		[]byte(digits), counted[:], []byte("slim/sync/chunks/" + digits), AppendInKey(nil, "a", counted),
		AppendAckKey(nil, counted), AppendNackKey(nil, counted), AppendDeliveryKey(nil, "a", counted),
		[]byte(PullKey(AnyHub)), []byte("after=1;limit=2"), frame.JSON(), frame.Postcard(),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		check := func(parser string, err error, holds bool) {
			if err == nil && !holds {
				t.Errorf("%s misread %q", parser, input)
			}
		}
		id, err := ParseID(input)
		check("ParseID", err, bytes.EqualFold(input, []byte(FormatID(id))))
		id, err = ParseSharedKey(input)
		check("ParseSharedKey", err, bytes.HasSuffix(bytes.ToLower(input), AppendID([]byte("/"), id)))
		id, err = ParseAckKey(input)
		check("ParseAckKey", err, bytes.EqualFold(input, AppendAckKey(nil, id)))
		id, err = ParseNackKey(input)
		check("ParseNackKey", err, bytes.EqualFold(input, AppendNackKey(nil, id)))
		hub, id, err := ParseInKey(input)
		check("ParseInKey", err, bytes.EqualFold(input, AppendInKey(nil, string(hub), id)))
		hub, id, err = ParseDeliveryKey(input)
		check("ParseDeliveryKey", err, bytes.EqualFold(input, AppendDeliveryKey(nil, string(hub), id)))
		id, isPull, err := ParseFetchKey(input)
		check("ParseFetchKey", err, isPull && bytes.HasSuffix(input, []byte("/*")) || bytes.HasSuffix(bytes.ToLower(input), AppendID(nil, id)))
		check("CheckHubID", CheckHubID(input), !bytes.ContainsAny(input, "/*$?#@"))
		seq, arrivalNs, err := ParseAttachment(input)
		check("ParseAttachment", err, bytes.Equal(input, AppendAttachment(nil, seq, arrivalNs)))
		ids, err := ParseConfirmation(nil, input)
		check("ParseConfirmation", err, bytes.Equal(input, AppendConfirmation(nil, ids...)))

		pull, err := ParsePull(string(input))
		pullAgain, _ := ParsePull(pull.String())
		check("ParsePull", err, pull.Limit > 0 && pull == pullAgain)
		frame, err := ParseFrame(input)
		fromJSON, _ := ParseFrame(frame.JSON())
		fromPostcard, _ := ParseFrame(frame.Postcard())
		check("ParseFrame", err, frame == fromJSON && frame == fromPostcard)
		status, err := ParseStatus(input)
		check("ParseStatus", err, CheckHubID(status.HubID) == nil && slices.Contains(levels, status.Level))
	})
}
