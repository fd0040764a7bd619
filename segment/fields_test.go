package segment

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"testing"
)

// Released rings were written by encoding/binary, so it says what is right. It also notices a field that is not listed.
func TestFieldsAreLaidOutAsEncodingBinaryDoes(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	fields := func(body any) []any {
		if versioned, ok := body.(interface{ fields(uint32) []any }); ok {
			return versioned.fields(smallestChunkVersion) // the fixtures of older versions vouch for theirs
		}
		return body.(*checkpoint).fields()
	}
	for range 100 {
		for _, pair := range [][2]any{{&header{}, &header{}}, {&checkpoint{}, &checkpoint{}}, {&state{}, &state{}}} {
			got, want := pair[0], pair[1]
			raw := make([]byte, binary.Size(want))
			_, _ = random.Read(raw) // never fails
			for i := range raw {
				raw[i] &= 0x81 // so that a bool is often false
			}
			if _, err := binary.Decode(raw, le, want); err != nil {
				t.Fatal(err)
			}
			if _, whole := decodeFields(raw[1:], fields(got)); whole {
				t.Fatalf("a %T was decoded from too few bytes", got)
			}
			if size, whole := decodeFields(raw, fields(got)); !whole || size != len(raw) || !reflect.DeepEqual(got, want) {
				t.Fatalf("decoded %d bytes as %+v, want %d as %+v", size, got, len(raw), want)
			}
			encoded, err := binary.Append(nil, le, want)
			if err != nil || !bytes.Equal(encodeFields(fields(got)), encoded) {
				t.Fatalf("encoded %+v as %x, want %x (%v)", got, encodeFields(fields(got)), encoded, err)
			}
		}
	}
}
