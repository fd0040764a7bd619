// A neighbour's get: answering it here, passing it on, and ending it with exactly one final response.

package session

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/keyexpr"
	"slimhub/internal/zen/link"
)

const (
	// A get is refused as busy if its neighbour has openGetsMax open. So is one to pass on while Session.relayedGetsMax
	// are being passed on, unless its neighbour has no more than openGetsMin.
	// Whoever keeps a get for this session has bounds of its own.
	openGetsMin = 16
	openGetsMax = 16384
	// A hub's memory is scarce, and a fleet's router holds the waiting gets of each worker at each node.
	hubRelayedGetsMax, otherRelayedGetsMax = 16384, 65536
	// shortReplyBytes is the largest first reply that never waits for the asker's link.
	shortReplyBytes = 60 << 10
	// relayGrace keeps a get that is passed on open until after its asker gives up, so that it never looks complete.
	relayGrace      = time.Second
	relayTimeoutMax = 24 * time.Hour
)

// replyQoS is for the replies to a get and for their end alike, which keeps them in order. They have the
// get's priority, as in Zenoh 1.9, so that an urgent answer passes a backlog. Control is for declarations alone.
func replyQoS(get *codec.Message) codec.QoS {
	return codec.QoS(max(get.QoS.Priority(), codec.Control+1)) | codec.Block
}

var errOtherKey = errors.New("the reply's key does not match the get's")

// A request is a neighbour's get. It implements [api.Keeper] and [api.Asker].
type request struct {
	from *neighbour
	id   uint32
	key  []byte
	qos  codec.QoS
	// open counts those who may still reply.
	open atomic.Int32
	// answered is set by the first reply, and refused if there was no room for that.
	answered, refused atomic.Bool
}

func (n *neighbour) onRequest(m *codec.Message, oversized bool) {
	if !n.allows(access.Ingress, access.Query, m.Key) {
		n.sendFinal(m.ID, replyQoS(m))
		return
	}
	s, r := n.session, &request{from: n, id: m.ID, key: bytes.Clone(m.Key), qos: replyQoS(m)}
	r.open.Store(1)
	defer r.Finish()
	open := int(n.openGets.Add(1))
	if open > openGetsMax {
		r.refuseAsBusy()
		return
	}
	local, remote := s.destinations(codec.Queryable, m.Key, n, everyGateway, nil, nil)
	query := api.Query{Key: m.Key, Parameters: m.Parameters, Payload: m.Payload, OpenGets: open, Keeper: r}
	if oversized || int64(len(m.Payload)) > s.config.MaxPayloadBytes {
		query.Payload, query.Oversized = nil, true
	}
	for _, c := range local {
		// No queryable here claims to hold all the data under its key.
		if m.Target != codec.AllComplete && c.running.TryRLock() {
			c.query(query)
			c.running.RUnlock()
		}
	}
	if oversized && len(local) == 0 {
		s.events.drop(n, "it is too large to pass on")
	} else if !oversized && len(remote) > 0 {
		r.relay(m, remote)
	}
}

func (r *request) relay(m *codec.Message, remote []*neighbour) {
	s, targets := r.from.session, len(remote)
	// It still goes to the others, so that one neighbour which never answers hides no other from a wildcard.
	remote = slices.DeleteFunc(remote, func(to *neighbour) bool { return !to.hasRoomFor(r.from) })
	if len(remote) < targets {
		r.refuseAsBusy()
	}
	if len(remote) == 0 {
		return
	}
	if s.relayedGets.Add(1) > s.relayedGetsMax && r.from.openGets.Load() > openGetsMin {
		s.relayedGets.Add(-1)
		r.refuseAsBusy()
		return
	}
	r.open.Add(1)
	g := &get{from: r.from, reply: func(reply *codec.Message) {
		if reply != nil && len(reply.Key) > 0 {
			_ = r.send(reply, link.Relay) // the asker has gone
		}
	}}
	g.done = func() {
		s.relayedGets.Add(-1)
		r.from.noteRelayed(g, false)
		r.Finish()
	}
	r.from.noteRelayed(g, true)
	m.TimeoutMs = min(m.TimeoutMs, uint64(relayTimeoutMax.Milliseconds()))
	timeout := time.Duration(m.TimeoutMs) * time.Millisecond
	g.send(m, remote, cmp.Or(timeout, defaultTimeout)+relayGrace, link.Relay)
}

func (r *request) refuseAsBusy() {
	r.from.session.events.drop(r.from, "it is a get, and too many are open")
	r.from.pace.owe(deniedCost)
	_ = r.Refuse("busy") // the asker has gone
}

func (r *request) Keep() api.Asker {
	r.open.Add(1)
	return r
}

func (r *request) Reply(key, payload, attachment []byte) error {
	if err := checkOwnKey(key); err != nil {
		return err
	}
	if !keyexpr.Intersects(key, r.key) {
		return errOtherKey
	}
	return r.send(&codec.Message{Kind: codec.Response, Key: key, Payload: payload, Attachment: attachment}, link.Wait)
}

func (r *request) Refuse(reason string) error {
	return r.send(&codec.Message{Kind: codec.Response, Key: r.key, Payload: []byte(reason), Error: true}, link.Wait)
}

// send waits for the asker's link only for a long reply, or for one of several. So a link that asks and
// does not read holds none of the goroutines that give short answers to others.
func (r *request) send(m *codec.Message, wait link.WhenFull) error {
	if !r.from.allows(access.Egress, access.Reply, m.Key) {
		return nil
	}
	if r.refused.Load() {
		return link.ErrFull
	}
	m.ID, m.QoS = r.id, r.qos
	if r.answered.Swap(true) || len(m.Payload)+len(m.Attachment) > shortReplyBytes {
		return r.from.send(m, wait, false)
	}
	err := r.from.send(m, link.Drop, false)
	if errors.Is(err, link.ErrFull) {
		r.refused.Store(true)
		r.from.pace.owe(unreadCost)
		busy := codec.Message{Kind: codec.Response, ID: r.id, QoS: r.qos, Key: r.key, Payload: []byte("busy"), Error: true}
		_ = r.from.send(&busy, link.Force, false) // the asker has gone
	}
	return err
}

func (r *request) Finish() {
	if r.open.Add(-1) == 0 {
		r.from.openGets.Add(-1)
		r.from.sendFinal(r.id, r.qos)
	}
}

func (r *request) FinishThen(left func(ok bool)) {
	r.Finish()
	r.from.link.AfterDelivery(r.qos.Priority(), left)
}

func (n *neighbour) sendFinal(id uint32, qos codec.QoS) {
	_ = n.send(&codec.Message{Kind: codec.ResponseFinal, ID: id, QoS: qos}, link.Force, true) // the asker has gone
}
