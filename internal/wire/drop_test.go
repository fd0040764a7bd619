package wire

import (
	"reflect"
	"testing"
)

func FuzzDrop(f *testing.F) {
	f.Add(Drop{IDs: []ID{{1}, {2}}}.Payload())
	f.Add(Drop{RingID: ID{3}, ThroughSeq: 4}.Payload())
	f.Add([]byte("drop ids"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		drop, err := ParseDrop(payload)
		if err != nil {
			return
		}
		if _, err := ParseConfirmation(nil, payload); err == nil || !IsDrop(payload) {
			t.Errorf("%q is a drop, and may pass for a confirmation", payload)
		}
		if !reflect.DeepEqual(drop.Payload(), payload) {
			t.Errorf("%q is read as %+v", payload, drop)
		}
	})
}
