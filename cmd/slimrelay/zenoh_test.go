// Zenoh traffic, between two sessions that know nothing of slimhub.

package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

// A site is a session that listens, and what it has heard.
type site struct {
	*zen.Session
	tb       testing.TB
	endpoint string

	mu    sync.Mutex
	heard []string
}

func newSite(tb testing.TB) *site {
	s := &site{tb: tb, endpoint: "tcp/" + hubproc.FreeAddress(tb)}
	var err error
	s.Session, err = zen.Open(zen.Options{Listen: []string{s.endpoint}})
	must(tb, err)
	tb.Cleanup(func() { _ = s.Close() })
	return s
}

func describeSample(key string, payload, attachment []byte, deleted bool) string {
	return fmt.Sprintf("%s %s %s %v", key, payload, attachment, deleted)
}

func (s *site) subscribe(keys string) {
	_, err := s.Subscribe(keys, func(m zen.Sample) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.heard = append(s.heard, describeSample(string(m.Key), m.Payload, m.Attachment, m.Delete))
	})
	must(s.tb, err)
}

func (s *site) want(want []string) {
	s.tb.Helper()
	var heard []string
	hubproc.Eventually(s.tb, "the samples", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		heard = slices.Clone(s.heard)
		return len(heard) >= len(want)
	})
	if !slices.Equal(heard, want) {
		s.tb.Fatalf("heard %.40q, want %.40q", heard, want)
	}
}

func (s *site) awaitSubscriber(key string) {
	matched := make(chan bool, 16)
	watch, err := s.WatchSubscribers(key, func(matching bool) { matched <- matching })
	must(s.tb, err)
	hubproc.Eventually(s.tb, "a subscriber", func() bool { return len(matched) > 0 && <-matched })
	watch.Close()
}

func TestSamplesAreHeldForASubscriberAndPublishedInOrder(t *testing.T) {
	t.Parallel()
	r, near, far := newRig(t, 2), newSite(t), newSite(t)
	sender := r.start("send", "--subscribe=a/**", "--subscribe=*/x", "--subscribe=slim/**", "--subscribe=last", "--local-connect", near.endpoint)
	near.awaitSubscriber("last")
	put := func(key string, payload []byte, attachment string) string {
		must(t, near.Put([]byte(key), payload, []byte(attachment), zen.QoS{Block: true}))
		return describeSample(key, payload, []byte(attachment), false)
	}
	want := []string{put("a/x", []byte("same"), "note"), put("a/x", []byte("same"), "note"), put("a/empty", nil, "")}
	put("b/x", []byte("outside --publish"), "")
	put("slim/hub-0/consumed", randomBytes(16), "")
	must(t, near.Delete([]byte("a/x")))
	want = append(want, describeSample("a/x", nil, nil, true), put("last", []byte("held"), ""), put("a/large", randomBytes(1100<<10), "note"))
	hubproc.Eventually(t, "the large sample", func() bool {
		return r.hubs[0].Status().PendingBytes+r.hubs[1].Status().PendingBytes > 1100<<10
	})
	sender.Stop()

	args := []string{"recv", "--publish=a/**", "--publish=last", "--publish=slim/**", "--local-connect", far.endpoint}
	receiver := r.start(args...)
	r.awaitLog(receiver, "holding a stream until someone subscribes")
	far.subscribe("a/**")
	far.subscribe("b/**")
	far.want(want[:4])
	r.awaitLog(receiver, "key=last")
	r.awaitConfirmed(r.hubs[0])
	r.awaitConfirmed(r.hubs[1])
	receiver.Signal(syscall.SIGTERM)
	r.wantExit(receiver, 1, `the key "b/x" is outside --publish`)

	far.subscribe("last")
	r.run(r.command(append(args, "--until-drained")...), 0)
	far.want(want)
}

func TestASampleThatLostAPieceIsReportedAndNotPublished(t *testing.T) {
	t.Parallel()
	r, far := newRig(t, 1), newSite(t)
	far.subscribe("a")
	encode := func(text string) string {
		return string(format.Sample{Key: []byte("a"), Payload: []byte(text)}.Append(nil))
	}
	split := encode("in three pieces")
	var chunks []client.Chunk
	for i, piece := range lines("stream", 1, encode("first"), split[:9], split[9:18], split[18:], encode("last")) {
		piece.Kind = format.Samples
		if i >= 1 && i <= 3 {
			piece.Fragment, piece.Fragments = uint16(i-1), 3
		}
		if i != 2 {
			chunks = append(chunks, r.seal(piece))
		}
	}
	r.put(r.hubs[0], chunks...)
	r.run(r.command("recv", "--publish=a", "--local-connect", far.endpoint, "--until-drained"), 1,
		fmt.Sprintf("%d bytes from byte %d are lost", len(split), len(encode("first"))))
	far.want([]string{"a first  false", "a last  false"})
}

func TestASampleOverTheLimitIsReportedAtBothEnds(t *testing.T) {
	t.Parallel()
	r, near, far := newRig(t, 1), newSite(t), newSite(t)
	sender := r.start("send", "--subscribe=a", "--local-connect", near.endpoint)
	near.awaitSubscriber("a")
	must(t, near.Put([]byte("a"), make([]byte, format.SampleBytesMax), nil, zen.QoS{Block: true}))
	r.awaitLog(sender, "it is over 8 MiB")
	sender.Signal(syscall.SIGTERM)
	r.wantExit(sender, 1, "1 samples were dropped")
	r.run(r.command("recv", "--publish=a", "--local-connect", far.endpoint, "--until-drained"), 1, "from byte 0 are lost")
}

func TestSamplesThatOverflowWithNoHubAreReportedAtBothEnds(t *testing.T) {
	t.Parallel()
	r, near, far := newRig(t, 1), newSite(t), newSite(t)
	r.hubs[0].Kill()
	sender := r.start("send", "--subscribe=a", "--queue=1MiB", "--local-connect", near.endpoint)
	near.awaitSubscriber("a")
	for range 12 { // the default queue would hold them
		must(t, near.Put([]byte("a"), randomBytes(1<<20), nil, zen.QoS{Block: true}))
	}
	r.awaitLog(sender, "the queue is full")
	r.hubs[0].Start()
	far.subscribe("a")
	receiver := r.start("recv", "--publish=a", "--local-connect", far.endpoint)
	hubproc.Eventually(t, "the gap, which a later sample shows", func() bool {
		must(t, near.Put([]byte("a"), []byte("later"), nil, zen.QoS{Block: true}))
		return strings.Contains(receiver.Log(), "are lost")
	})
	sender.Signal(syscall.SIGTERM)
	r.wantExit(sender, 1, "samples were dropped", "publishers had to wait")
}
