// A probe is a bare Zenoh session. Tests spell the contract's keys and payloads
// to it by hand, so that a mistake shared by the hub and the client library shows.

package e2e

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

type probe struct {
	t *testing.T
	*zen.Session
}

func newProbe(t *testing.T, endpoint string) probe {
	t.Helper()
	return openProbe(t, zen.Options{Mode: "client", Connect: []string{endpoint}})
}

func openProbe(t *testing.T, o zen.Options) probe {
	t.Helper()
	session, err := zen.Open(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return probe{t, session}
}

// probeID is the hex id of chunk n, with letters in it.
func probeID(n int) string { return fmt.Sprintf("abcdef%026x", n) }

// probeRawIDs is a confirmation of the chunks.
func probeRawIDs(numbers ...int) string {
	var ids []byte
	for _, n := range numbers {
		ids, _ = hex.AppendDecode(ids, []byte(probeID(n)))
	}
	return string(ids)
}

func (p probe) put(key, payload string) {
	p.t.Helper()
	if err := p.Put([]byte(key), []byte(payload), nil, zen.QoS{Block: true}); err != nil {
		p.t.Fatal(err)
	}
}

func (p probe) get(selector, payload string) (replies []zen.Reply) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), hubproc.Patience)
	defer cancel()
	key, parameters, _ := strings.Cut(selector, "?")
	request := zen.Request{Key: key, Parameters: parameters, Payload: []byte(payload)}
	if err := p.Get(ctx, request, func(r zen.Reply) { replies = append(replies, r) }); err != nil {
		p.t.Fatalf("get %s: %v", selector, err)
	}
	return replies
}

// answer is the payload of a get's one reply, after "error: " if it is an error.
func (p probe) answer(selector, payload string) string {
	p.t.Helper()
	replies := p.get(selector, payload)
	if len(replies) != 1 {
		p.t.Fatalf("get %s: %d replies, want 1", selector, len(replies))
	}
	if replies[0].IsError {
		return "error: " + string(replies[0].Payload)
	}
	return string(replies[0].Payload)
}

func (p probe) wantAnswer(selector, payload, want string) {
	p.t.Helper()
	if got := p.answer(selector, payload); got != want {
		p.t.Fatalf("get %s: %.200q, want %.200q", selector, got, want)
	}
}

// store makes chunk n durable on a hub.
func (p probe) store(hub string, n int, payload string) {
	p.t.Helper()
	p.wantAnswer("slim/"+hub+"/in/"+probeID(n), payload, "OK")
}

// status travels behind the probe's earlier puts, so the hub has heard those.
func (p probe) status(hub string) (status map[string]any) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.answer("slim/"+hub+"/status", "")), &status); err != nil {
		p.t.Fatal(err)
	}
	return status
}

func (p probe) wantStatus(hub, field string, want any) {
	p.t.Helper()
	if got := p.status(hub)[field]; fmt.Sprint(got) != fmt.Sprint(want) {
		p.t.Fatalf("%s of %s is %v, want %v", field, hub, got, want)
	}
}

func (p probe) awaitStatus(hub, field string, want any) {
	p.t.Helper()
	hubproc.Eventually(p.t, fmt.Sprint(field, " of ", hub, " to be ", want), func() bool {
		return len(p.get("slim/"+hub+"/status", "")) == 1 && fmt.Sprint(p.status(hub)[field]) == fmt.Sprint(want)
	})
}

// A probeInbox keeps what a subscription has heard.
type probeInbox struct {
	t *testing.T
	*zen.Declaration
	mu    sync.Mutex
	heard []zen.Reply
}

func (p probe) listen(key string) *probeInbox {
	p.t.Helper()
	in := &probeInbox{t: p.t}
	var err error
	in.Declaration, err = p.Subscribe(key, func(s zen.Sample) {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.heard = append(in.heard, zen.Reply{Key: string(s.Key), Payload: bytes.Clone(s.Payload), Attachment: bytes.Clone(s.Attachment)})
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return in
}

func (in *probeInbox) all() []zen.Reply {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.heard)
}

// await waits for count messages in all, and returns every one so far.
func (in *probeInbox) await(count int) []zen.Reply {
	in.t.Helper()
	hubproc.Eventually(in.t, fmt.Sprint(count, " messages"), func() bool { return len(in.all()) >= count })
	return in.all()
}

// awaitMessage waits for a message on key whose payload holds text.
func (in *probeInbox) awaitMessage(key, text string) (found zen.Reply) {
	in.t.Helper()
	hubproc.Eventually(in.t, fmt.Sprintf("%.60q on %s", text, key), func() bool {
		return slices.ContainsFunc(in.all(), func(m zen.Reply) bool {
			found = m
			return m.Key == key && strings.Contains(string(m.Payload), text)
		})
	})
	return found
}

// probePayloads joins the payloads with spaces.
func probePayloads(messages []zen.Reply) string {
	var payloads []string
	for _, m := range messages {
		payloads = append(payloads, string(m.Payload))
	}
	return strings.Join(payloads, " ")
}
