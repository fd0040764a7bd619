// What only the Go engine does: the bounds on a peer. Package conformance tests what both engines share.

package session

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/link"
)

const patience = 20 * time.Second

type node struct {
	*Session
	t    *testing.T
	path string

	logMu sync.Mutex
	log   bytes.Buffer
}

func (n *node) Write(line []byte) (int, error) {
	n.logMu.Lock()
	defer n.logMu.Unlock()
	return n.log.Write(line)
}

func (n *node) logged(text string) int {
	n.logMu.Lock()
	defer n.logMu.Unlock()
	return strings.Count(n.log.String(), text)
}

func start(t *testing.T, o api.Options) *node {
	n := &node{t: t, path: t.TempDir() + "/s"}
	o.Listen, o.Log = []string{"unixsock-stream/" + n.path}, slog.New(slog.NewTextHandler(n, nil))
	n.Session = must(Open(o))
	t.Cleanup(func() { _ = n.Close() })
	must(n.Serve("ping", func(q api.Query) {
		asker := q.Keep()
		_ = asker.Reply(q.Key, nil, nil)
		asker.Finish()
	}))
	return n
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (n *node) dial() (*Session, error) {
	s, err := Open(api.Options{Mode: "client", Connect: []string{"unixsock-stream/" + n.path}})
	if err == nil {
		n.t.Cleanup(func() { _ = s.Close() })
	}
	return s, err
}

// ping also shows that the node has read all that the client sent before.
func (n *node) ping(client *Session) {
	n.t.Helper()
	replies := 0
	if err := client.Get(n.t.Context(), api.Request{Key: "ping"}, func(r api.Reply) { replies += len(r.Key) / 4 }); err != nil || replies != 1 {
		n.t.Fatalf("%d replies, %v", replies, err)
	}
}

// raw is a client that says whatever it is told to.
func (n *node) raw(messages ...codec.Message) {
	l := must(link.Dial(must(net.Dial("unix", n.path)), link.Options{
		Role: codec.Client, ID: randomID(), Lease: patience, Timeout: patience, BatchBytes: 65535,
		Memory: link.NewMemory(1<<20, 1<<20), Admit: func(link.Remote) error { return nil },
	}))
	n.t.Cleanup(func() { l.Abort(link.ErrClosed) })
	for _, m := range messages {
		head, tail := m.AppendHead(nil)
		_ = l.Send(codec.Data, head, tail, link.Wait, false) // it may be cut off at any time
	}
}

func (n *node) eventually(what string, holds func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("never: %s", what)
		}
	}
}

func many(count int, m codec.Message) (all []codec.Message) {
	for i := range count {
		m.ID, m.Key = uint32(i+1), fmt.Appendf(nil, "key/%d", i)
		all = append(all, m)
	}
	return all
}

func TestAPeerPastABoundLosesItsLinkAndLeavesNothingBehind(t *testing.T) {
	for _, c := range []struct {
		cause    string
		messages []codec.Message
	}{
		{"too many declarations", many(5000, codec.Message{Kind: codec.Declare, Subject: codec.Subscriber})},
		{"too many declarations", many(5000, codec.Message{Kind: codec.Declare, Subject: codec.Scope})},
		{"too many declarations", many(5000, codec.Message{Kind: codec.Interest, Future: true, Wants: 1 << codec.Subscriber})},
		{"the limit is 1024", []codec.Message{{Kind: codec.Push, Key: bytes.Repeat([]byte("k"), keyBytesMax+1)}}},
		{"not a valid Zenoh key", []codec.Message{{Kind: codec.Push, Key: []byte("a//b")}}},
	} {
		n := start(t, api.Options{})
		good := must(n.dial())
		n.raw(c.messages...)
		n.eventually(c.cause, func() bool { return n.logged(c.cause) == 1 })
		n.ping(good)
		n.mu.RLock()
		if held := n.declaredBytes + len(n.interests) + len(n.routes[codec.Subscriber].byKey); held != 0 {
			t.Errorf("%s: %d is left", c.cause, held)
		}
		n.mu.RUnlock()
		if got := n.Network(); got.Connections != 1 || got.BrokenLinks != 1 {
			t.Errorf("%s: %+v", c.cause, got)
		}
	}
}

func TestTheLimitOfConnectionsIsToldToBothSidesAtABoundedRate(t *testing.T) {
	n := start(t, api.Options{MaxConnections: 1})
	first := must(n.dial())
	n.ping(first)
	for range 3 * linesPerPeriod {
		if _, err := n.dial(); !errors.Is(err, api.ErrTurnedAway) || !errors.Is(err, codec.TooManySessions) {
			t.Fatalf("got %v", err)
		}
	}
	n.eventually("all are counted", func() bool { return n.Network().RefusedLinks == 3*linesPerPeriod })
	if lines := n.logged("--max-connections"); lines == 0 || lines > 2*linesPerPeriod {
		t.Errorf("%d lines", lines)
	}
	_ = first.Close()
	n.eventually("the place is free", func() bool { return n.Network().Connections == 0 })
	n.ping(must(n.dial()))
}

// pausedConn stops its link between the handshake's last answer and attach, which asks for its address.
type pausedConn struct {
	*net.UnixConn
	paused chan<- struct{}
	resume <-chan struct{}
}

func (c pausedConn) LocalAddr() net.Addr {
	close(c.paused)
	<-c.resume
	return c.UnixConn.LocalAddr()
}

func TestAClientThatWasLetInKeepsItsPlaceFromALaterOne(t *testing.T) {
	n := start(t, api.Options{MaxConnections: 1})
	side := &node{t: t, path: t.TempDir() + "/s"}
	listener := must(net.ListenUnix("unix", &net.UnixAddr{Name: side.path}))
	defer func() { _ = listener.Close() }()
	paused, resume := make(chan struct{}), make(chan struct{})
	go func() { n.greet(pausedConn{must(listener.AcceptUnix()), paused, resume}, n.config.Listeners[0]) }()
	first := must(side.dial())
	<-paused
	_, err := n.dial()
	close(resume)
	if !errors.Is(err, codec.TooManySessions) {
		t.Fatalf("the later one got %v", err)
	}
	n.ping(first)
}

func TestALinkThatFailsAfterItWasLetInGivesItsPlaceBack(t *testing.T) {
	// A peer that dials takes its place before the other side has its last word.
	full := start(t, api.Options{MaxConnections: 1})
	must(full.dial())
	n := start(t, api.Options{MaxConnections: 1, Connect: []string{"unixsock-stream/" + full.path}})
	n.eventually("it is refused", func() bool { return full.Network().RefusedLinks > 0 })
	n.eventually("a client gets in", func() bool {
		_, err := n.dial()
		return err == nil
	})
}

func TestSilentConnectionsGiveWayToARealOne(t *testing.T) {
	n := start(t, api.Options{})
	for range handshakesMax() + 20 {
		conn := must(net.Dial("unix", n.path))
		defer func() { _ = conn.Close() }()
	}
	n.ping(must(n.dial()))
	n.eventually("the cause is logged", func() bool { return n.logged("others were waiting") > 0 })
}

func TestAGetBeyondThoseThatMayBeOpenIsRefused(t *testing.T) {
	n := start(t, api.Options{})
	must(n.Serve("key/*", func(q api.Query) { q.Keep() }))
	n.raw(many(openGetsMax+3, codec.Message{Kind: codec.Request})...)
	n.eventually("three are refused", func() bool { return n.Network().UnsentMessages == 3 })
	n.ping(must(n.dial()))
}

func TestAnOversizedPayloadIsLeftOutButALargerOneIsStillRelayed(t *testing.T) {
	n := start(t, api.Options{MaxPayloadBytes: 1000})
	sender, receiver := must(n.dial()), must(n.dial())
	heard := make(chan string, 8)
	note := func(s api.Sample) { heard <- fmt.Sprintf("%s %d %v", s.Key, len(s.Payload), s.Oversized) }
	must(n.Subscribe("in/*", note))
	must(receiver.Subscribe("through", note))
	n.ping(receiver)
	for _, c := range []struct {
		key  string
		size int
		want string
	}{
		{"in/a", 1000, "in/a 1000 false"}, {"in/b", 1001, "in/b 0 true"}, {"in/c", 20 << 20, "in/c 0 true"},
		{"through", 2 << 20, "through 2097152 false"},
	} {
		if err := sender.Put([]byte(c.key), make([]byte, c.size), nil, api.QoS{Block: true}); err != nil {
			t.Fatal(err)
		}
		if got := <-heard; got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
