//go:build cgo && !purego && !goengine

// What needs libzenohc: the second engine, and real Zenoh's verdict on key expressions.

package conformance

import (
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/eclipse-zenoh/zenoh-go/zenoh"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/keyexpr"
	"slimhub/internal/zen/link"
	"slimhub/internal/zen/zenohc"
)

func init() {
	zenohc.TuneProcess() // many sessions share Zenoh's threads here
	engines = append(engines, engine{"C", func(o api.Options) (api.Session, error) { return zenohc.Open(o) }})
}

// A router passes the flag on, though shared memory was agreed on neither link.
func TestAMessageThatClaimsSharedMemoryCostsOnlyItselfBehindARouter(t *testing.T) {
	t.Parallel()
	endpoint, got := tcp(t), make(chan api.Sample, 2)
	router := engines[1].open(t, api.Options{Mode: "router", Listen: endpoint})
	hub := engines[0].open(t, api.Options{Connect: endpoint})
	must(hub.Serve("*", answer("")))
	subscribe(t, router, hub, "*", collect(got))
	l := must(link.Dial(must(net.Dial("tcp", strings.TrimPrefix(endpoint[0], "tcp/"))), link.Options{
		Role: codec.Client, ID: []byte{1}, Lease: patience, Timeout: patience, WireBatchBytes: 65535, Admit: func(link.Remote) error { return nil },
	}))
	l.Start(link.NewMemory(0, 0, 0))
	defer l.Abort(link.ErrClosed)
	for _, m := range []codec.Message{
		{Kind: codec.Push, Body: []byte("\x81\x12\x01\x00\x02hi")},
		{Kind: codec.Request, Body: []byte("\x83\x84\x43\x04\x00\x01\x00\x02hi")},
		{Kind: codec.Push, Payload: []byte("hi")},
	} {
		m.Key, m.QoS = []byte("a"), codec.QoS(codec.Data)|codec.Block
		head, tail := m.AppendHead(nil)
		check(t, l.Send(codec.Data, head, tail, link.Wait, true))
	}
	s := next(t, got)
	if network := hub.Network(); string(s.Payload) != "hi" || network.UnsentMessages != 2 || network.BrokenLinks != 0 {
		t.Errorf("heard %q, and the links are %+v", s.Payload, network)
	}
}

func TestKeyExpressionsMeanWhatTheyDoInZenoh(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(hubproc.Seed(t), 0))
	join := func(separator string, most int, pieces ...string) string {
		chosen := make([]string, 1+random.IntN(most))
		for i := range chosen {
			chosen[i] = pieces[random.IntN(len(pieces))]
		}
		return strings.Join(chosen, separator)
	}
	var texts []string
	var keys []zenoh.KeyExpr
	for i := 0; len(keys) < 400; i++ {
		text := join("", 7, "a", "b", "é", "/", "/", "*", "**", "$*", "$", "@", "?", "#", " ")
		if i%8 == 0 {
			text = join("/", 5, "a", "b", "ab", "*", "**", "**", "@a", "@$*", join("", 4, "a", "b", "$*"))
		}
		key, err := zenoh.NewKeyExpr(text)
		if ours := keyexpr.Check(text); (ours == nil) != (err == nil) {
			t.Fatalf("%q: Check says %v, and Zenoh %v", text, ours, err)
		}
		if err == nil && (i%8 == 0 || i%8 == 1) {
			texts, keys = append(texts, text), append(keys, key)
		}
	}
	for i, a := range keys {
		for j, b := range keys {
			if want := a.Intersects(b); keyexpr.Intersects(texts[i], []byte(texts[j])) != want {
				t.Fatalf("%q intersects %q: Zenoh says %v", texts[i], texts[j], want)
			}
			if want := a.Includes(b); keyexpr.Includes([]byte(texts[i]), texts[j]) != want {
				t.Fatalf("%q includes %q: Zenoh says %v", texts[i], texts[j], want)
			}
		}
	}
}
