// Who is let in, and what is let through. These tests use real sockets.

package session

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/config"
)

const patience = 20 * time.Second

func start(t *testing.T, o api.Options) *node {
	path := t.TempDir() + "/s"
	o.Listen = []string{"unixsock-stream/" + path}
	n := open(t, o)
	n.path = path
	return n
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

func (n *node) eventually(what string, holds func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("never: %s", what)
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

// A queuedListener accepts the connections that it is sent.
type queuedListener struct {
	net.Listener
	queue chan net.Conn
}

func (l queuedListener) Accept() (net.Conn, error) {
	if conn := <-l.queue; conn != nil {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestSilentConnectionsGiveWayToARealOne(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		listener, began := queuedListener{queue: make(chan net.Conn)}, time.Now()
		go n.accept(listener, config.Endpoint{})
		for range handshakesMax() + 20 {
			silent, _ := net.Pipe()
			listener.queue <- silent
		}
		near, far := net.Pipe()
		listener.queue <- near
		n.puppetOn(far, codec.Client, randomID()).wantServed(t)
		if waited := time.Since(began); waited > silentGrace+time.Second || n.logged("others were waiting") == 0 {
			t.Errorf("it waited for %v, and the log is:\n%s", waited, &n.log)
		}
		close(listener.queue)
		time.Sleep(time.Second) // it is looking for a free place
		synctest.Wait()
	})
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
