// Batches, receipts and takes: their exact bytes, what is refused, and that they cost no allocation.

package wire

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"
	"time"
)

const (
	batchTestID    = "000102030405060708090a0b0c0d0e0f"
	batchTestToken = "r00112233445566778899AABBCCDDEEFF"
)

func batchTestBytes(tb testing.TB, digits string) []byte {
	tb.Helper()
	decoded, err := hex.DecodeString(strings.NewReplacer(" ", "", "ID", batchTestID).Replace(digits))
	if err != nil {
		tb.Fatal(err)
	}
	return decoded
}

func TestBatchesReceiptsAndAnswersHaveTheDrawnBytes(t *testing.T) {
	id := ID(batchTestBytes(t, "ID"))
	for want, got := range map[string][]byte{
		"00000002 ID 00000002 6869 ID 00000000": AppendBatchChunk(AppendBatchChunk(nil, id, []byte("hi")), id, nil),
		"00000002 ID 00 ID 04":                  AppendOutcome(AppendOutcome(nil, id, OutcomeOK), id, OutcomeTooLarge),
		"00000000 6e6f":                         AppendRefusal(nil, "no"),
		"00000001 ID 0000000000000007 0000000000000009 00000002 6869": AppendTaken(nil, TakenChunk{id, 7, 9, []byte("hi")}),
	} {
		if !bytes.Equal(got, batchTestBytes(t, want)) {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}

func TestMisshapenBatchesAndReceiptsAreRefused(t *testing.T) {
	var tooMany []byte
	for range BatchChunksMax + 1 {
		tooMany = AppendBatchChunk(tooMany, ID{}, []byte{1})
	}
	for _, digits := range []string{
		"", "000001", "00000000", "00000001", "00000001 ID 000000", "00000001 ID 00000002 68", "00000001 ID ffffffff 68",
		"00000002 ID 00000001 68", "00000001 ID 00000001 6869", "ffffffff ID 00000001 68", hex.EncodeToString(tooMany),
	} {
		if batch, err := ParseBatch(batchTestBytes(t, digits)); err == nil || batch.Len() != 0 {
			t.Errorf("batch %.60s: %d chunks, %v", digits, batch.Len(), err)
		}
	}
	for _, digits := range []string{"", "4f4b", "00000000", "00000001 ID", "00000002 ID 00", "00000001 ID 00 00"} {
		if _, err := ParseReceipt(batchTestBytes(t, digits)); err == nil {
			t.Errorf("receipt %s was accepted", digits)
		}
	}
}

func TestOneLargestChunkIsALegalBatch(t *testing.T) {
	const largest = 1 << 20
	if size := len(AppendBatchChunk(nil, ID{}, make([]byte, largest))); int64(size) > BatchBytesMax(largest) {
		t.Errorf("it has %d bytes, and the limit is %d", size, BatchBytesMax(largest))
	}
}

func TestBatchKeys(t *testing.T) {
	token := Token([]byte(batchTestToken))
	for key, want := range map[string]struct {
		token Token
		ok    bool
	}{
		"slim/a/in/batch/" + batchTestToken:        {token, true},
		"slim/*/in/batch/" + batchTestToken:        {token, false},
		"slim/a/in/batch/" + batchTestID:           {},
		"slim/a/in/batch/0" + batchTestID:          {},
		"slim/a/in/batch/*":                        {},
		"slim/a/in/batch/" + batchTestToken + "/x": {},
	} {
		if got, err := ParseBatchKey([]byte(key)); got != want.token || (err == nil) != want.ok || !IsBatchKey([]byte(key)) {
			t.Errorf("%s: %q, %v", key, got, err)
		}
	}
	fresh := NewToken()
	if got, err := ParseBatchKey(AppendBatchKey(nil, "a", fresh)); got != fresh || err != nil || fresh == NewToken() {
		t.Errorf("a new token %q came back as %q, %v", fresh, got, err)
	}
	if _, err := ParseAckKey(AppendReceiptKey(nil, fresh)); err == nil {
		t.Error("a receipt passes for an ACK")
	}
	for key, want := range map[string]bool{TakeKey("a"): true, TakeKey(AnyHub): true, "slim/a/sync/**": false, "slim/a/sync/*": false, "slim/**/sync/take": false} {
		if IsTakeKey([]byte(key)) != want {
			t.Errorf("IsTakeKey(%s) is not %v", key, want)
		}
	}
}

func TestTakeParameters(t *testing.T) {
	for parameters, want := range map[string]Take{
		"":                                    {100, TakeBytesMax, 0},
		"_anyke;wait_ms=20;limit=3":           {3, TakeBytesMax, 20 * time.Millisecond},
		Take{1 << 40, 1 << 40, 1e18}.String(): {BatchChunksMax, TakeBytesMax, TakeWaitMax},
		"limit=0":                             {},
		"bytes=0":                             {},
		"wait_ms=-1":                          {},
		"limit":                               {},
	} {
		if got, err := ParseTake(parameters); got != want || (err != nil) != (want == Take{}) {
			t.Errorf("%q: %+v, %v", parameters, got, err)
		}
	}
}

func TestARoundTripAllocatesNothing(t *testing.T) {
	key, payload := []byte("slim/a/in/batch/"+batchTestToken), []byte("hi")
	batch, receipt, answer := make([]byte, 0, 99), make([]byte, 0, 99), make([]byte, 0, 99)
	sound := 0
	allocations := testing.AllocsPerRun(100, func() {
		_, _ = ParseBatchKey(key)
		chunks, _ := ParseBatch(AppendBatchChunk(batch, ID{1}, payload))
		for id, bytes := range chunks.All() {
			outcomes, _ := ParseReceipt(AppendOutcome(receipt, id, OutcomeFull))
			taken, _ := ParseTaken(AppendTaken(answer, TakenChunk{id, 7, 9, bytes}))
			for id, outcome := range outcomes.All() {
				for chunk := range taken.All() {
					if id == (ID{1}) && outcome == OutcomeFull && chunk.ID == id && chunk.Seq == 7 && chunk.ArrivalNs == 9 && string(chunk.Payload) == "hi" {
						sound++
					}
				}
			}
		}
	})
	if allocations != 0 || sound != 101 { // it runs once more, to warm up
		t.Errorf("%v allocations, and %d of 101 round trips were sound", allocations, sound)
	}
}

// FuzzBatch checks that whatever is accepted is exactly what its chunks would be encoded as.
func FuzzBatch(f *testing.F) {
	for _, digits := range []string{
		"00000002 ID 00000002 6869 ID 00000000", "00000002 ID 00 ID 04", "00000000 6e6f",
		"00000001 ID 0000000000000007 0000000000000009 00000002 6869",
	} {
		f.Add(batchTestBytes(f, digits))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var batchAgain, receiptAgain, answerAgain []byte
		batch, batchErr := ParseBatch(message)
		for id, payload := range batch.All() {
			batchAgain = AppendBatchChunk(batchAgain, id, payload)
		}
		receipt, receiptErr := ParseReceipt(message)
		for id, outcome := range receipt.All() {
			receiptAgain = AppendOutcome(receiptAgain, id, outcome)
		}
		if len(receipt.Refusal) > 0 {
			receiptAgain = AppendRefusal(nil, string(receipt.Refusal))
		}
		taken, takenErr := ParseTaken(message)
		for chunk := range taken.All() {
			answerAgain = AppendTaken(answerAgain, chunk)
		}
		if takenErr == nil && taken.Len() == 0 {
			answerAgain = []byte(NothingTaken)
		}
		check := func(kind string, err error, again []byte) {
			if err == nil && !bytes.Equal(again, message) || err != nil && len(again) > 0 {
				t.Errorf("as a %s, %x gave %x, %v", kind, message, again, err)
			}
		}
		check("batch", batchErr, batchAgain)
		check("receipt", receiptErr, receiptAgain)
		check("take's answer", takenErr, answerAgain)
	})
}
