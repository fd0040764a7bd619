// Gets that wait for neighbours' replies: this session's own, and those that it passed on.

package session

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"
	"unicode/utf8"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/link"
)

const (
	defaultTimeout = 10 * time.Second
	// Once a reply has begun to arrive, its get outlives its time for as long as each arrivalGrace brings arrivalBytes.
	arrivalGrace = 10 * time.Second
	arrivalBytes = 1 << 10
)

// A get is over when every neighbour that it went to has sent its final response, or gone, or time is up.
type get struct {
	// from is the neighbour that asked, or nil for this session.
	from *neighbour
	// reply and done are called under mu, so done comes last. A nil message means that time is up.
	reply func(*codec.Message)
	done  func()

	mu sync.Mutex
	// open counts the neighbours that may still reply, and one more while the get is being sent.
	open  int
	legs  []leg
	timer *time.Timer
	// arriving is the link on which a large reply last began, and arrived that link's count at the last look.
	arriving *link.Link
	arrived  int64
}

type leg struct {
	to *neighbour
	id uint32
}

// Ask implements [api.Session].
func (s *Session) Ask(r api.Request, handle func(api.Reply), done func()) error {
	if s.closed.Load() {
		return api.ErrClosed
	}
	if err := checkOwnKey(r.Key); err != nil {
		return fmt.Errorf("get %q: %w", r.Key, err)
	}
	if len(r.Parameters) > math.MaxUint16 || !utf8.ValidString(r.Parameters) {
		return fmt.Errorf("get %q: the parameters are too long, or are not UTF-8", r.Key)
	}
	timeout := cmp.Or(max(r.Timeout, 0), defaultTimeout)
	m := codec.Message{
		Kind: codec.Request, QoS: wireQoS(api.QoS{Priority: r.Priority, Block: true}), Target: codec.All,
		Key: []byte(r.Key), Parameters: []byte(r.Parameters), Payload: r.Payload,
		TimeoutMs: uint64((timeout + time.Millisecond - 1).Milliseconds()),
	}
	_, remote := s.destinations(codec.Queryable, m.Key, nil, everyGateway, nil, nil)
	borrow := r.Borrow
	g := &get{done: done, reply: func(m *codec.Message) { handle(newReply(m, borrow)) }}
	g.send(&m, remote, timeout, link.Wait)
	return nil
}

// Get implements [api.Session].
func (s *Session) Get(ctx context.Context, r api.Request, handle func(api.Reply)) error {
	return api.Get(ctx, s, r, handle)
}

func newReply(m *codec.Message, borrow bool) api.Reply {
	if m == nil {
		return api.Reply{Payload: []byte("Timeout"), IsError: true} // as Zenoh says it
	}
	reply := api.Reply{Payload: m.Payload, Attachment: m.Attachment, IsError: m.Error}
	if !m.Error {
		reply.Key = string(m.Key)
	}
	if !borrow {
		reply.Payload, reply.Attachment = bytes.Clone(m.Payload), bytes.Clone(m.Attachment)
	}
	return reply
}

// send changes m.ID, since each link has ids of its own.
func (g *get) send(m *codec.Message, remote []*neighbour, timeout time.Duration, wait link.WhenFull) {
	var legs []leg
	g.mu.Lock()
	for _, to := range remote {
		if !to.allows(access.Egress, access.Query, m.Key) {
			continue
		}
		id, ok := to.addAsked(g)
		if ok {
			legs = append(legs, leg{to, id})
		}
	}
	g.legs, g.open = legs, len(legs)+1
	g.timer = time.AfterFunc(timeout, g.expire)
	g.mu.Unlock()
	for _, l := range legs {
		m.ID = l.id
		_ = l.to.send(m, wait, true) // if the link has ended, so does this leg
	}
	g.endLegs(1)
}

func (g *get) expire() {
	g.mu.Lock()
	onItsWay := g.open > 0 && g.arriving != nil && g.arriving.ArrivedBytes()-g.arrived >= arrivalBytes
	if onItsWay {
		g.arrived = g.arriving.ArrivedBytes()
		g.timer.Reset(arrivalGrace)
	}
	g.mu.Unlock()
	if !onItsWay {
		g.abandon()
	}
}

// abandon ends a get that has been sent, without waiting for its neighbours.
func (g *get) abandon() {
	waiting := 0
	for _, l := range g.legs {
		if l.to.takeAsked(l.id, g) != nil {
			waiting++
		}
	}
	if waiting > 0 {
		g.deliver(nil)
		g.endLegs(waiting)
	}
}

func (g *get) deliver(m *codec.Message) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open > 0 {
		g.reply(m)
	}
}

func (g *get) endLegs(count int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open -= count
	if g.open == 0 {
		g.timer.Stop()
		g.done()
	}
}

// addAsked gives a get an id on this link. It fails if the link has ended, or has no id left.
func (n *neighbour) addAsked(g *get) (id uint32, ok bool) {
	n.askedMu.Lock()
	defer n.askedMu.Unlock()
	if n.asked == nil {
		return 0, false
	}
	if len(n.asked) > int(n.link.RequestIDMax) {
		n.session.events.drop(n, "all the ids that it allows for gets are in use")
		return 0, false
	}
	for {
		n.lastAsked = (n.lastAsked + 1) & n.link.RequestIDMax
		if n.asked[n.lastAsked] == nil {
			n.asked[n.lastAsked] = g
			if g.from != nil {
				put(&n.askedBy, g.from, n.askedBy[g.from]+1)
			}
			return n.lastAsked, true
		}
	}
}

// takeAsked removes and returns the get with this id, unless only is set and is another.
func (n *neighbour) takeAsked(id uint32, only *get) *get {
	n.askedMu.Lock()
	defer n.askedMu.Unlock()
	g := n.asked[id]
	if only != nil && g != only {
		return nil
	}
	delete(n.asked, id)
	if g != nil && g.from != nil {
		if n.askedBy[g.from]--; n.askedBy[g.from] == 0 {
			delete(n.askedBy, g.from)
		}
	}
	return g
}

// hasRoomFor reports whether another neighbour may pass it one more get. It is for the goroutine that reads that one.
func (n *neighbour) hasRoomFor(from *neighbour) bool {
	n.askedMu.Lock()
	defer n.askedMu.Unlock()
	return n.askedBy[from] < from.getsMax
}

func (n *neighbour) askedGet(id uint32) *get {
	n.askedMu.Lock()
	defer n.askedMu.Unlock()
	return n.asked[id]
}

// noteArriving is for the first fragment of a reply.
func (n *neighbour) noteArriving(id uint32) {
	if g := n.askedGet(id); g != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.arriving, g.arrived = n.link, n.link.ArrivedBytes()-arrivalBytes // that fragment earns the first grace
	}
}

// noteRelayed keeps track of the neighbour's gets that went on to others.
func (n *neighbour) noteRelayed(g *get, open bool) {
	n.askedMu.Lock()
	defer n.askedMu.Unlock()
	if open {
		put(&n.relayed, g, struct{}{})
	} else {
		delete(n.relayed, g)
	}
}

func (n *neighbour) onResponse(m *codec.Message, oversized bool) {
	switch g := n.askedGet(m.ID); {
	case g == nil: // it has timed out
	case oversized:
		n.session.events.drop(n, "it is a reply that is too large")
	case len(m.Key) == 0 && n.policy != nil: // a router's own word that time is up, which no rule can cover
	case n.allows(access.Ingress, access.Reply, m.Key):
		g.deliver(m)
	}
}

func (n *neighbour) endAsked(id uint32) {
	g := n.takeAsked(id, nil)
	if g != nil {
		g.endLegs(1)
	}
}

// endGets ends the gets that wait for the neighbour, and those that it waits for, which could last for hours.
func (n *neighbour) endGets() {
	n.askedMu.Lock()
	asked, relayed := n.asked, n.relayed
	n.asked, n.askedBy, n.relayed = nil, nil, nil
	n.askedMu.Unlock()
	for _, g := range asked {
		g.endLegs(1)
	}
	for g := range relayed {
		g.abandon()
	}
}
