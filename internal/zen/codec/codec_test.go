package codec

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

func encode(m Message) []byte {
	head, tail := m.AppendHead(nil)
	return append(head, tail...)
}

var samples = []Message{
	{Kind: Push, QoS: defaultQoS, Key: []byte("a/b"), Payload: []byte("hello")},
	{Kind: Push, QoS: QoS(DataLow) | Block, Key: []byte("a"), Payload: make([]byte, 300), Attachment: []byte("extra")},
	{Kind: Push, QoS: Express, Key: []byte("a"), Delete: true, Attachment: []byte("why")},
	{Kind: Request, QoS: defaultQoS, ID: 1 << 27, Key: []byte("q/*"), Parameters: []byte("a=1"), Payload: []byte("x"), Target: All, TimeoutMs: 9000},
	{Kind: Response, QoS: defaultQoS, ID: 7, Key: []byte("q/1"), Payload: []byte("y"), Attachment: []byte("z")},
	{Kind: Response, QoS: defaultQoS, ID: 7, Key: []byte("q/1"), Payload: []byte("busy"), Error: true},
	{Kind: ResponseFinal, QoS: defaultQoS | Block, ID: 7},
	{Kind: Declare, Subject: Queryable, ID: 3, Key: []byte("q/**"), Answers: true, InterestID: 9},
	{Kind: Undeclare, Subject: Token, ID: 3},
	{Kind: DeclareFinal, Answers: true},
	{Kind: Interest, ID: 9, Key: []byte("a/*"), Wants: 1 << Subscriber, Current: true, Future: true, Aggregate: true},
	{Kind: Interest, ID: 9},
}

func TestMessagesComeBackAsTheyWereWrittenAndAsTheyAreRelayed(t *testing.T) {
	for _, want := range samples {
		wire := encode(want)
		var got Message
		length, err := got.Parse(append(wire[:len(wire):len(wire)], 0xff))
		if relayed := encode(got); !bytes.Equal(relayed, wire) {
			t.Errorf("%x is relayed as %x", wire, relayed)
		}
		got.Body = nil
		if err != nil || length != len(wire) || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v comes back as %+v, %d of %d bytes, %v", want, got, length, len(wire), err)
		}
	}
}

func TestACutMessageNeverClaimsMoreThanItsLength(t *testing.T) {
	for _, m := range samples {
		wire := encode(m)
		for cut := range len(wire) {
			need, err := new(Message).Parse(wire[:cut])
			if !errors.Is(err, ErrShort) || need <= cut || need > len(wire) {
				t.Fatalf("%x cut at %d: needs %d, %v", wire, cut, need, err)
			}
		}
	}
	var head Message
	wire := encode(Message{Kind: Push, Key: []byte("a/b"), Payload: make([]byte, 1<<20)})
	if need, _ := head.Parse(wire[:20]); need != len(wire) || string(head.Key) != "a/b" {
		t.Errorf("the head of a put gives %d bytes and key %q", need, head.Key)
	}
}

func TestBytesThatOnlyOtherNodesWrite(t *testing.T) {
	for _, c := range []struct{ name, wire, problem string }{
		{"a scope, a timestamp, and an encoding with a schema", "7d 05 01 62 61 8001 01 aa 03 01 73 02 6869", ""},
		{"an unknown extension of each shape", "fd 05 01 62 89 a9 07 49 01 00 01 02 6869", ""},
		{"an unknown mandatory extension", "fd 05 01 62 19 01 02 6869", "mandatory"},
		{"the reserved shape", "fd 05 01 62 69 01 02 6869", "reserved"},
		{"a scope over 16 bits", "7d ffff07 01 62 01 02 6869", "is over"},
		{"a source", "7d 05 01 62 81 41 04 00 aa 01 02 02 6869", ""},
		{"a source that is cut short", "7d 05 01 62 81 41 02 00 aa 02 6869", "source"},
		{"a timestamp of node zero", "7d 05 01 62 21 07 01 00 02 6869", "zero"},
		{"parameters that are not text", "7c 01 05 01 62 43 01 ff", "UTF-8"},
		{"a query in a push", "7d 05 01 62 03", "body"},
	} {
		wire, _ := hex.DecodeString(strings.ReplaceAll(c.wire, " ", ""))
		var m Message
		_, err := m.Parse(wire)
		sound := err == nil && m.Scope == 5 && m.SendersScope && string(m.Key) == "b" && string(m.Payload) == "hi"
		if c.problem == "" && !sound || c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%s: %+v, %v", c.name, m, err)
		}
	}
}

func TestAMessageInSharedMemoryIsMarkedAndPassedOver(t *testing.T) {
	const put, next = "3d 00 01 61 81 12 ", " 3d 00 01 62 01 00"
	for _, c := range []struct{ name, message, after string }{
		{"slices", put + "02 00 02 6869 01 01 00", next},
		{"slices, at the end", put + "01 00 02 6869", ""},
		{"an error", "3b 01 00 01 61 85 12 01 00 02 6869", next},
		{"a get, flagged after its payload", "3c 01 00 01 61 83 c3 03 00 6869 04", next},
		{"a get, flagged before it", "3c 01 00 01 61 83 84 43 04 00 01 00 02 6869", next},
	} {
		wire, _ := hex.DecodeString(strings.ReplaceAll(c.message+c.after, " ", ""))
		var m Message
		length, err := m.Parse(wire)
		if want := len(strings.ReplaceAll(c.message, " ", "")) / 2; err != nil || !m.SharedMemory || length != want {
			t.Errorf("%s: %d bytes, want %d: %+v, %v", c.name, length, want, m, err)
		}
	}
}

func TestIntegersTakeAtMostNineBytes(t *testing.T) {
	for value, length := range map[uint64]int{0: 1, 127: 1, 128: 2, 1<<56 - 1: 8, 1 << 56: 9, math.MaxUint64: 9} {
		c := cursor{input: appendUint(nil, value)}
		if got := c.uint64(); got != value || c.at != length || len(c.input) != length {
			t.Errorf("%d is %x, and comes back as %d", value, c.input, got)
		}
	}
}

func TestHandshakeMessagesComeBack(t *testing.T) {
	init := Init{Answer: true, Role: Peer, ID: []byte{1, 2}, SeqWidth: 1, IDWidth: 2, WireBatchBytes: 4096, Cookie: []byte("c"), Priorities: true, Markers: true, Password: true, Nonce: math.MaxUint64}
	if got, err := ParseInit(init.Append(nil), true); err != nil || !reflect.DeepEqual(got, init) {
		t.Errorf("got %+v, %v", got, err)
	}
	open := Open{Lease: 1500 * time.Millisecond, FirstSeq: 99, Cookie: []byte("c"), Password: true, User: []byte("u"), Proof: []byte("p")}
	if got, err := ParseOpen(open.Append(nil), false); err != nil || !reflect.DeepEqual(got, open) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ParseInit(TooManySessions.Append(nil), true); !errors.Is(err, TooManySessions) {
		t.Errorf("a Close gives %v", err)
	}
}

// Whatever is read must be within the input, and must mean the same once it has been relayed.
func FuzzCodec(f *testing.F) {
	for _, m := range samples {
		f.Add(encode(m))
	}
	f.Add(Header{Kind: Fragment, First: true, More: true, Seq: 5}.Append(nil))
	f.Fuzz(func(t *testing.T, input []byte) {
		if h, rest, err := ParseHeader(input); err == nil {
			if again, _, err := ParseHeader(h.Append(nil)); err != nil || again != h || len(rest) >= len(input) {
				t.Fatalf("%+v comes back as %+v, %v", h, again, err)
			}
		}
		var m, again Message
		length, err := m.Parse(input)
		if short := errors.Is(err, ErrShort); short != (length > len(input)) {
			t.Fatalf("%d of %d bytes, %v", length, len(input), err)
		}
		if err != nil || m.Body == nil || m.SharedMemory {
			return
		}
		wire := encode(m)
		length, err = again.Parse(wire)
		m.Scope, m.SendersScope, m.Key = 0, false, append([]byte{}, m.Key...)
		if err != nil || length != len(wire) || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v is relayed as %+v, %v", m, again, err)
		}
	})
}
