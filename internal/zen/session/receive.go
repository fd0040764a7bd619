// What a neighbour sends: each message's key is spelled out and checked, and it goes to its handler.

package session

import (
	"time"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/keyexpr"
	"slimhub/internal/zen/link"
)

const (
	keyBytesMax = 1024
	// headBytesMax is what a message may have beside its payload, before it counts as too large.
	headBytesMax = 64 << 10
	// relayExtraBytes lets a message that is only passed on, or a reply, be larger than one for this session.
	relayExtraBytes = 3 << 20
)

// Handle implements [link.Handler].
func (n *neighbour) Handle(m *codec.Message, unheld bool) error {
	n.pace.rest()
	switch {
	case m.Kind == codec.Ignored:
		return nil
	case m.Kind == codec.ResponseFinal:
		n.endAsked(m.ID)
		return nil
	case m.Kind == codec.DeclareFinal:
		n.onDeclareFinal(m)
		return nil
	case unheld && !m.Kind.HasPayload() && n.kind == client:
		return link.Broken("a declaration is too large")
	case unheld && !m.Kind.HasPayload():
		n.Dropped("it is a declaration that is too large")
		return nil
	}
	usable, err := n.check(m)
	if !usable {
		if m.Kind == codec.Request {
			n.sendFinal(m.ID, replyQoS(m))
		}
		return err
	}
	switch m.Kind {
	case codec.Push:
		n.onPush(m, unheld)
	case codec.Request:
		n.onRequest(m, unheld)
	case codec.Response:
		n.onResponse(m, unheld)
	default:
		n.onChange(m)
	}
	return nil
}

func (n *neighbour) onChange(m *codec.Message) {
	began := time.Now()
	if m.Kind == codec.Interest {
		n.onInterest(m)
	} else {
		n.onDeclaration(m)
	}
	n.pace.owe(time.Since(began))
	if n.overflowed { // this is logged here, where the session's lock is not held
		n.overflowed = false
		n.Dropped("too many of its link's keys are the same up to their first wildcard")
	}
	n.keepToUplinksPace()
}

// check makes m.Key whole. An error ends the link, and without one an unusable message is dropped.
func (n *neighbour) check(m *codec.Message) (usable bool, err error) {
	if !n.spellKey(m) {
		// This is no fault: the end of a scope travels at a higher priority than the messages that use it.
		n.session.events.drop(n, "its key begins with a number that is not declared")
		return false, nil
	}
	switch {
	case m.SharedMemory: // a router passes the flag on, so it is not this link's fault
		n.session.events.drop(n, "it says that its payload is in shared memory")
		return false, nil
	case len(m.Key) > keyBytesMax && n.kind == client:
		return false, link.Broken("a key has %d bytes, and the limit is %d", len(m.Key), keyBytesMax)
	case len(m.Key) > keyBytesMax: // others depend on this link, and it may only have passed the key on
		n.session.events.drop(n, "its key is too long")
		return false, nil
	case len(m.Key) == 0 && (m.Kind == codec.Undeclare || m.Kind == codec.Interest || m.Error):
		return true, nil
	case len(m.Key) == 0:
		n.session.events.drop(n, "it has no key")
		return false, nil
	case m.Kind == codec.Declare && m.Subject == codec.Scope: // only the start of a key
		return true, nil
	case keyexpr.Check(m.Key) != nil:
		return false, link.Broken("a key is not a valid Zenoh key")
	}
	return true, nil
}

// spellKey puts what the message's scope stands for before its key.
func (n *neighbour) spellKey(m *codec.Message) bool {
	if m.Scope == 0 {
		return true
	}
	start, known := n.scopes[m.Scope]
	if !known || !m.SendersScope { // this session declares no scopes
		return false
	}
	n.key = append(append(n.key[:0], start...), m.Key[:min(len(m.Key), keyBytesMax+1)]...)
	m.Key, m.Scope = n.key, 0
	return true
}

// Holds implements [link.Handler]. A large message is judged by its key, before any memory is set aside for it.
func (n *neighbour) Holds(m *codec.Message, size int) bool {
	s := n.session
	if m.Kind == codec.Response {
		n.noteArriving(m.ID)
	}
	over := int64(size) - s.config.MaxPayloadBytes - headBytesMax
	switch {
	case size <= headBytesMax: // its key may not have come yet
		return true
	case !m.Kind.HasPayload() || m.SharedMemory || over > relayExtraBytes:
		return false
	case !n.spellKey(m) || len(m.Key) > keyBytesMax || !n.policy.Allows(access.Ingress, ruleMessage(m), m.Key):
		return false
	case over <= 0 || m.Kind == codec.Response:
		return true
	case keyexpr.Check(m.Key) != nil:
		return false
	}
	subject := codec.Subscriber
	if m.Kind == codec.Request {
		subject = codec.Queryable
	}
	// A gateway is sent whatever comes, so it is no reason to hold what is meant for this session.
	local, remote := s.destinations(subject, m.Key, n, everyGateway, nil, nil)
	return len(local) == 0 && len(remote) > 0
}

// ruleMessage is what the access rules call a message that has a payload.
func ruleMessage(m *codec.Message) access.Message {
	switch {
	case m.Kind == codec.Request:
		return access.Query
	case m.Kind == codec.Response:
		return access.Reply
	case m.Delete:
		return access.Delete
	}
	return access.Put
}

// Dropped implements [link.Handler].
func (n *neighbour) Dropped(cause string) { n.session.events.drop(n, cause) }
