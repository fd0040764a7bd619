package wire_test

import (
	"slices"
	"testing"

	"slimhub/internal/wire"
)

func TestAPostponementIsReadBackAndIsNeverAConfirmation(t *testing.T) {
	seqs := []uint64{1, 1 << 63}
	payload := wire.Postponement.Append(nil, seqs)
	if got, err := wire.Postponement.Parse(payload); err != nil || !slices.Equal(got, seqs) || !wire.Postponement.Is(payload) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := wire.ParseConfirmation(nil, payload); err == nil || wire.Postponement.Is(payload[:wire.IDBytes]) {
		t.Error("a postponement and a confirmation were taken for each other")
	}
	for _, bad := range [][]byte{[]byte("later"), payload[:len(payload)-1], wire.Postponement.Append(nil, make([]uint64, wire.PostponedMax+1))} {
		if _, err := wire.Postponement.Parse(bad); err == nil {
			t.Errorf("%d bytes were accepted", len(bad))
		}
	}
}
