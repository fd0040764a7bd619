// A session with neighbours that say whatever they are told to. Their links are pipes, so time can be synctest's.

package session

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/internal/testing/testcert"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/config"
	"slimhub/internal/zen/link"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type node struct {
	*Session
	t *testing.T
	// path is that of its socket, if it listens.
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

// open starts a session that answers gets on "ping".
func open(t *testing.T, o api.Options) *node {
	n := &node{t: t}
	o.Log = slog.New(slog.NewTextHandler(n, nil))
	n.Session = must(Open(o))
	t.Cleanup(func() { _ = n.Close() })
	must(n.Serve("ping", func(q api.Query) {
		asker := q.Keep()
		_ = asker.Reply(q.Key, bytes.Repeat([]byte("p"), 1000), nil)
		asker.Finish()
	}))
	return n
}

// oneRole gives a role to the node whose id is 1, and none to any other.
const oneRole = `access_control: {enabled: true, subjects: [{id: "s", zids: ["1"]}], policies: [{rules: ["r"], subjects: ["s"]}],
	rules: [{id: "r", permission: "allow", key_exprs: ["ping", "a/**"], messages: ["put", "query", "reply", "declare_subscriber"]}]}`

// inBubble runs test on a hub that listens nowhere. settings are more of its Zenoh file.
func inBubble(t *testing.T, settings string, test func(*testing.T, *node)) {
	t.Helper()
	file := testcert.File(t, "{listen: {endpoints: []}, "+settings+"}")
	synctest.Test(t, func(t *testing.T) { test(t, open(t, api.Options{Hub: true, File: file})) })
}

// A puppet is the far end of one of the node's links.
type puppet struct {
	link *link.Link
	conn *valve

	mu       sync.Mutex
	heard    []codec.Message
	declared map[uint32]string
	ended    bool
}

// A valve is a connection that can be made to stop reading, or writing.
type valve struct {
	net.Conn
	closed chan struct{}
	close  sync.Once

	mu sync.Mutex
	// deaf is open while nothing is read.
	deaf chan struct{}
	// bytesLeft, if positive, is how much is written before it stalls for good.
	bytesLeft int
}

func (v *valve) Read(into []byte) (int, error) {
	v.mu.Lock()
	deaf := v.deaf
	v.mu.Unlock()
	if deaf != nil {
		select {
		case <-deaf:
		case <-v.closed:
		}
	}
	return v.Conn.Read(into)
}

func (v *valve) Write(bytes []byte) (int, error) {
	v.mu.Lock()
	left := v.bytesLeft
	v.bytesLeft -= len(bytes)
	v.mu.Unlock()
	if 0 < left && left <= len(bytes) {
		_, _ = v.Conn.Write(bytes[:left])
		<-v.closed
	}
	return v.Conn.Write(bytes)
}

func (v *valve) Close() error {
	v.close.Do(func() { close(v.closed) })
	return v.Conn.Close()
}

// freeze makes the puppet stop reading, after the read that it is in.
func (p *puppet) freeze() (thaw func()) {
	p.conn.mu.Lock()
	defer p.conn.mu.Unlock()
	deaf := make(chan struct{})
	p.conn.deaf = deaf
	return func() { close(deaf) }
}

// stallIn has the puppet begin a large message, and never finish it.
func (p *puppet) stallIn(m codec.Message) {
	p.conn.mu.Lock()
	p.conn.bytesLeft = 10_000
	p.conn.mu.Unlock()
	head, tail := m.AppendHead(nil)
	_ = p.link.Send(codec.Data, head, tail, link.Drop, false)
	synctest.Wait()
}

func (n *node) join(role codec.Role) *puppet { return n.joinAs(role, randomID(), false) }

// joinWithRole adds a client that has a role under oneRole.
func (n *node) joinWithRole() *puppet { return n.joinAs(codec.Client, []byte{1}, false) }

// joinAs adds a neighbour, which the node takes to be one that it dialled or one that dialled it.
func (n *node) joinAs(role codec.Role, id []byte, dialled bool) *puppet {
	near, far := net.Pipe()
	go n.greet(near, config.Endpoint{})
	p := n.puppetOn(far, role, id)
	n.mu.Lock()
	defer n.mu.Unlock()
	for joined := range n.neighbours {
		joined.dialled = joined.dialled || dialled && joined.serial == n.lastSerial
	}
	return p
}

func (n *node) puppetOn(conn net.Conn, role codec.Role, id []byte) *puppet {
	p := &puppet{conn: &valve{Conn: conn, closed: make(chan struct{})}, declared: map[uint32]string{}}
	p.link = must(link.Dial(p.conn, link.Options{
		Role: role, ID: id, Lease: time.Hour, Timeout: time.Minute, WireBatchBytes: 65535, Priorities: true,
		Admit: func(link.Remote) error { return nil },
	}))
	p.link.Start(link.NewMemory(24<<20, 40<<20, 64<<20))
	n.t.Cleanup(func() { p.link.Abort(link.ErrClosed) })
	go func() {
		_ = p.link.Receive(p)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ended = true
	}()
	synctest.Wait()
	return p
}

func (p *puppet) Handle(m *codec.Message, _ bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m.Kind {
	case codec.Declare:
		if m.Subject == codec.Subscriber {
			p.declared[m.ID] = string(m.Key)
		}
	case codec.Undeclare:
		delete(p.declared, m.ID)
	default:
		kept := *m
		kept.Key, kept.Payload, kept.Body = bytes.Clone(m.Key), bytes.Clone(m.Payload[:min(len(m.Payload), 8)]), nil
		p.heard = append(p.heard, kept)
	}
	return nil
}
func (*puppet) Holds(*codec.Message, int) bool { return true }
func (*puppet) Dropped(cause string)           { panic(cause) }

// send returns once the messages are queued.
func (p *puppet) send(messages ...codec.Message) {
	for _, m := range messages {
		head, tail := m.AppendHead(nil)
		_ = p.link.Send(codec.Data, head, tail, link.Wait, false) // it may be cut off at any time
	}
}

// say returns once the node has done all that it can about the messages.
func (p *puppet) say(messages ...codec.Message) {
	p.send(messages...)
	synctest.Wait()
}

// take returns what it has heard of one kind, and forgets all that it has heard.
func (p *puppet) take(kind codec.Kind) []codec.Message {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	heard := slices.DeleteFunc(p.heard, func(m codec.Message) bool { return m.Kind != kind })
	p.heard = nil
	return heard
}

// subscribers lists, in order, the keys that it has been told of.
func (p *puppet) subscribers() []string {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Values(p.declared))
}

func (p *puppet) isCutOff() bool {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ended
}

// wantServed requires an answer with no time passing.
func (p *puppet) wantServed(t *testing.T) {
	t.Helper()
	p.say(codec.Message{Kind: codec.Request, Key: []byte("ping")})
	if replies := p.take(codec.Response); len(replies) != 1 || replies[0].Error {
		t.Fatalf("an honest get has the replies %+v", replies)
	}
}

func subscriber(id uint32, key string) codec.Message {
	return codec.Message{Kind: codec.Declare, Subject: codec.Subscriber, ID: id, Key: []byte(key)}
}

func unsubscriber(id uint32) codec.Message {
	return codec.Message{Kind: codec.Undeclare, Subject: codec.Subscriber, ID: id}
}

func publisher(id uint32, key string, aggregate bool) codec.Message {
	return codec.Message{Kind: codec.Interest, ID: id, Key: []byte(key), Wants: 1 << codec.Subscriber, Current: true, Future: true, Aggregate: aggregate}
}

func withdrawal(id uint32) codec.Message { return codec.Message{Kind: codec.Interest, ID: id} }

// many numbers copies of m from 1, and puts that number in place of a %d in its key.
func many(count int, m codec.Message) (all []codec.Message) {
	before, after, numbered := strings.Cut(string(m.Key), "%d")
	for i := range count {
		m.ID = uint32(i + 1)
		if numbered {
			m.Key = fmt.Append(nil, before, m.ID, after)
		}
		all = append(all, m)
	}
	return all
}
