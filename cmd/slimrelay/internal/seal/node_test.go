package seal

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"slimhub/internal/creds"
	"slimhub/internal/testing/testfleet"
)

func issue(t *testing.T, fleet *testfleet.Fleet, name string, role creds.Role, generation uint32) *creds.File {
	file, err := creds.Read(fleet.Issue(name, role, generation), role)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestANodeSealsInItsOwnNameAndOpensNothing(t *testing.T) {
	fleet, longest := testfleet.New(t, "tls/127.0.0.1:1"), strings.Repeat("n", nameBytesMax)
	office, err := NewFleet(issue(t, fleet, "office", creds.Consumer, 1))
	if err != nil || creds.CheckName(longest+"n") == nil {
		t.Fatalf("%v, or a name may be longer than OverheadMax allows", err)
	}
	seal := func(file *creds.File) (*Node, [16]byte, []byte) {
		node, err := NewNode(file)
		if err != nil {
			t.Fatal(err)
		}
		id, payload := node.Seal(nil, []byte("secret"))
		return node, id, payload
	}
	for generation, name := range []string{"edge-1", "edge-1", longest} {
		node, id, payload := seal(issue(t, fleet, name, creds.Edge, uint32(generation+1)))
		if opened, ok := office.Open(nil, id, payload); !ok || opened.Node != name || string(opened.Plaintext) != "secret" {
			t.Fatalf("%s: opened as %+v", name, opened)
		}
		if bytes.Contains(payload, []byte("secret")) || bytes.Contains(payload, []byte(name)) || len(payload) > OverheadMax+len("secret") {
			t.Fatalf("the payload is %q", payload)
		}
		for i := range payload {
			flipped := bytes.Clone(payload)
			flipped[i] ^= 1
			_, opensFlipped := office.Open(nil, id, flipped)
			if _, opensShort := office.Open(nil, id, payload[:i]); opensFlipped || opensShort {
				t.Fatalf("it opens with byte %d changed, or cut off", i)
			}
		}
		id[15]++
		if _, ok := office.Open(nil, id, payload); ok {
			t.Fatal("it opens under another id")
		}
		node.made = node.made.Add(-keyLifetime - time.Second)
		id, later := node.Seal(nil, nil)
		if _, ok := office.Open(nil, id, later); !ok || bytes.Equal(later[:encapsulationBytes], payload[:encapsulationBytes]) {
			t.Fatal("an old key was not replaced by one that opens")
		}
	}

	edge := issue(t, fleet, "edge-1", creds.Edge, 1)
	if _, err := NewFleet(edge); err == nil {
		t.Error("an edge's file makes an opener")
	}
	otherName, otherGeneration := *edge, *edge
	otherName.Name, otherGeneration.Generation = "edge-2", 2
	for _, file := range []*creds.File{&otherName, &otherGeneration, issue(t, testfleet.New(t, "tls/127.0.0.1:1"), "edge-1", creds.Edge, 1)} {
		_, id, payload := seal(file)
		if _, ok := office.Open(nil, id, payload); ok {
			t.Errorf("%s opens without its own secret", file.CommonName())
		}
	}
}
