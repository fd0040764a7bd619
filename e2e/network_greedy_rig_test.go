// A seeded generator of legal but greedy traffic, for a hub of the test's own under the password example.

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/link"
)

// The hub's dictionary has these beside the example's. The first has a sender's role, and the second none.
const greedyUser, strangerUser, greedyPassword = "greedy", "stranger", "secret"

// A greed is one way to lean on a hub. A round of it has a link of its own, which the hub may close.
type greed struct {
	name, user string
	role       codec.Role
	// readPause and writePause slow each 4 KiB down.
	readPause, writePause time.Duration
	round                 func(*greedyLink)
}

var greeds = []greed{
	{"interests", strangerUser, codec.Peer, 0, 0, (*greedyLink).stateInterests},
	{"unread gets", strangerUser, codec.Client, time.Second, 0, (*greedyLink).askForStatus},
	{"unread interests", strangerUser, codec.Client, time.Second, 0, (*greedyLink).stateInterests},
	{"slow puts", strangerUser, codec.Client, 0, time.Millisecond, (*greedyLink).putOnEveryPriority},
	{"interests", greedyUser, codec.Peer, 0, 0, (*greedyLink).stateInterests},
	{"declarations", greedyUser, codec.Peer, 0, 0, (*greedyLink).declareAllItMay},
	{"unread gets", greedyUser, codec.Client, 100 * time.Millisecond, 0, (*greedyLink).askForStatus},
	{"slow puts", greedyUser, codec.Client, 0, time.Millisecond, (*greedyLink).putOnEveryPriority},
}

type greedyLink struct {
	*link.Link
	random *rand.Rand
	// scale is how many of each thing a round sends.
	scale  int
	lastID uint32
	// finals counts the gets that the hub has ended.
	finals atomic.Int64
	ended  chan struct{}
}

type pausingConn struct {
	net.Conn
	readPause, writePause atomic.Int64
}

func (c *pausingConn) Read(into []byte) (int, error) {
	if pause := time.Duration(c.readPause.Load()); pause > 0 {
		time.Sleep(pause)
		into = into[:min(len(into), 4096)]
	}
	return c.Conn.Read(into)
}

func (c *pausingConn) Write(bytes []byte) (written int, err error) {
	pause := time.Duration(c.writePause.Load())
	for pause > 0 && len(bytes)-written > 4096 && err == nil {
		var n int
		n, err = c.Conn.Write(bytes[written:][:4096])
		written += n
		time.Sleep(pause)
	}
	if err != nil {
		return written, err
	}
	n, err := c.Conn.Write(bytes[written:])
	return written + n, err
}

func (g greed) open(conn net.Conn, id uint64) (*greedyLink, error) {
	opened, err := link.Dial(conn, link.Options{
		Role: g.role, ID: fmt.Appendf(nil, "%016x", id), User: g.user, Password: greedyPassword,
		Lease: hubproc.Patience, Timeout: hubproc.Patience, WireBatchBytes: 65535, Priorities: true, Admit: func(link.Remote) error { return nil },
	})
	if err != nil {
		return nil, err
	}
	opened.Start(link.NewMemory(1<<20, 1<<20, 32<<20))
	l := &greedyLink{Link: opened, ended: make(chan struct{})}
	go func() {
		defer close(l.ended)
		_ = l.Receive(l) // the hub may close it
	}()
	return l, nil
}

// run makes one round, unless ctx ends first.
func (g greed) run(ctx context.Context, tb testing.TB, h *hubproc.Hub, random *rand.Rand, scale int) {
	plain, err := net.Dial("tcp", networkAddress(h))
	if err != nil {
		tb.Error(err)
		return
	}
	conn := &pausingConn{Conn: plain}
	l, err := g.open(conn, random.Uint64())
	if err != nil {
		tb.Errorf("%s as %s: %v", g.name, g.user, err)
		return
	}
	defer l.Abort(link.ErrClosed)
	defer context.AfterFunc(ctx, func() { l.Abort(link.ErrClosed) })()
	conn.readPause.Store(int64(g.readPause))
	conn.writePause.Store(int64(g.writePause))
	l.random, l.scale = random, scale
	g.round(l)
	if g.readPause == 0 {
		l.awaitHub()
		return
	}
	select { // the hub needs time to fill its queue
	case <-l.ended:
	case <-time.After(time.Duration(scale) * 100 * time.Microsecond):
	}
}

func (l *greedyLink) Handle(m *codec.Message, _ bool) error {
	if m.Kind == codec.ResponseFinal {
		l.finals.Add(1)
	}
	return nil
}
func (*greedyLink) Holds(*codec.Message, int) bool { return true }
func (*greedyLink) Dropped(string)                 {}

func (l *greedyLink) send(priority codec.Priority, m codec.Message) {
	head, tail := m.AppendHead(nil)
	_ = l.Send(priority, head, tail, link.Wait, false) // the hub may have closed it
}

// sendNew gives the message an id of its own.
func (l *greedyLink) sendNew(m codec.Message, key string, args ...any) {
	l.lastID++
	m.ID, m.Key = l.lastID, fmt.Appendf(nil, key, args...)
	l.send(codec.Data, m)
}

// awaitHub returns once the hub has read all that was sent, or the link has ended.
func (l *greedyLink) awaitHub() {
	before := l.finals.Load()
	l.sendNew(codec.Message{Kind: codec.Request}, "nobody")
	for l.finals.Load() == before {
		select {
		case <-l.ended:
			return
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (l *greedyLink) stateInterests() {
	interest := codec.Message{Kind: codec.Interest, Wants: 1<<codec.Subscriber | 1<<codec.Queryable, Current: true, Future: true}
	for n := range l.scale {
		interest.Aggregate = l.random.IntN(4) > 0
		key := []string{"slim/sync/chunks/%d", "slim/sync/ack/%d", "slim/hub-a/in/%d"}[l.random.IntN(3)]
		if n%200 == 0 {
			key = "slim/**/%d"
		}
		l.sendNew(interest, key, n)
	}
	for range l.scale {
		l.send(codec.Data, codec.Message{Kind: codec.Interest, ID: 1 + l.random.Uint32N(l.lastID)})
	}
}

// declareAllItMay puts as many wildcards as it may in the way of each ACK, and has the hub compare long keys.
func (l *greedyLink) declareAllItMay() {
	subscriber, long := codec.Message{Kind: codec.Declare, Subject: codec.Subscriber}, strings.Repeat("a/", 240)
	for n := range 250 {
		l.sendNew(subscriber, "slim/sync/ack/**/%s%d", long[:2*l.random.IntN(240)], n)
	}
	for n := range l.scale {
		l.sendNew(subscriber, "slim/sync/ack/%d/%s", n, []string{"x", "*", "**/x"}[l.random.IntN(3)])
		if n%1000 == 0 {
			l.sendNew(codec.Message{Kind: codec.Interest, Wants: 1 << codec.Subscriber, Current: true}, "slim/sync/ack/*/%s%sb", long, long)
			l.sendNew(codec.Message{Kind: codec.Push}, "slim/hub-a/in/**/%sb", long)
		}
	}
	for range l.scale {
		l.send(codec.Data, codec.Message{Kind: codec.Undeclare, Subject: codec.Subscriber, ID: 1 + l.random.Uint32N(l.lastID)})
	}
}

// askForStatus hears everyone's ACKs too, if it may.
func (l *greedyLink) askForStatus() {
	l.sendNew(codec.Message{Kind: codec.Declare, Subject: codec.Subscriber}, "slim/sync/ack/**")
	for range 4 * l.scale {
		l.sendNew(codec.Message{Kind: codec.Request}, "slim/hub-a/status")
	}
}

// putOnEveryPriority begins with the lowest, so that each message overtakes those before it halfway.
func (l *greedyLink) putOnEveryPriority() {
	var sending sync.WaitGroup
	defer sending.Wait()
	for priority := codec.Priority(codec.Priorities - 1); priority > 0; priority-- {
		size := min(100*l.scale, 1<<20) - l.random.IntN(1000)
		sending.Go(func() {
			l.send(priority, codec.Message{Kind: codec.Push, Key: []byte("slim/hub-a/in/no-id"), Payload: make([]byte, size)})
		})
		time.Sleep(time.Duration(size>>13) * time.Millisecond)
	}
}
