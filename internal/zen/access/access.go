// Package access decides which messages a link may carry, as Zenoh's access_control does.
// It imports only keyexpr. Nothing changes once it is built, so nothing needs a lock.
//
// A rule covers a key only if one of its key expressions includes it, whether it allows or denies.
// Within a subject a denial wins. Among the subjects that a peer matches, one that allows is enough.
package access

import (
	"slices"

	"slimhub/internal/zen/keyexpr"
)

// A Flow is a direction, seen from the session that holds the rules. A rule's are ORed together.
type Flow uint8

const (
	Ingress Flow = 1 << iota
	Egress
)

// A Message is a kind of message. A rule's are ORed together.
type Message uint16

const (
	Put Message = 1 << iota
	Delete
	DeclareSubscriber
	Query
	DeclareQueryable
	Reply
	LivelinessToken
	DeclareLivelinessSubscriber
	LivelinessQuery
)

// FlowNames and MessageNames are Zenoh's, in the order of the bits.
var (
	FlowNames    = []string{"ingress", "egress"}
	MessageNames = []string{
		"put", "delete", "declare_subscriber", "query", "declare_queryable", "reply",
		"liveliness_token", "declare_liveliness_subscriber", "liveliness_query",
	}
)

func (f Flow) String() string    { return nameOf(FlowNames, uint(f)) }
func (m Message) String() string { return nameOf(MessageNames, uint(m)) }

func nameOf(names []string, bit uint) string {
	for i, name := range names {
		if bit == 1<<i {
			return name
		}
	}
	return "several"
}

// Rules are a file's access rules. A nil *Rules allows everything.
type Rules struct {
	AllowByDefault bool
	Subjects       []Subject
}

// A Subject is the peers that match all of its lists. An empty list matches anyone.
type Subject struct {
	Users, CommonNames, Protocols, ZIDs, Interfaces []string

	Rules []*Rule
}

// A Rule allows or denies some messages on some keys.
type Rule struct {
	Allow    bool
	Flows    Flow
	Messages Message
	Keys     []string
}

// A Peer is the other end of a link. What is not known of it is empty.
type Peer struct {
	// User is proved by a password, so it is known only on an accepted link.
	User string
	// CommonName is that of its verified certificate.
	CommonName string
	// Protocol is spelled as in an endpoint.
	Protocol string
	// ZID is its id in lower-case hex, with no leading zero.
	ZID string
	// Interfaces are those that hold the link's local address.
	Interfaces []string
}

// NeedsInterfaces reports whether For reads Peer.Interfaces, which is costly to fill in.
func (r *Rules) NeedsInterfaces() bool {
	return r != nil && slices.ContainsFunc(r.Subjects, func(s Subject) bool { return len(s.Interfaces) > 0 })
}

// A Policy is the rules that apply to one peer. A nil *Policy allows everything.
type Policy struct {
	allowByDefault bool
	identities     []identity
}

// An identity is one way in which a peer matched. Zenoh pools the rules of subjects that
// match by the same facts, so a denial in one of them outweighs what another allows.
type identity struct {
	// facts are the user, common name, protocol, id and interface. Each is empty where the subject takes any.
	facts [5]string
	rules []*Rule
}

// For picks the rules that apply to peer.
func (r *Rules) For(peer Peer) *Policy {
	if r == nil {
		return nil
	}
	p := &Policy{allowByDefault: r.AllowByDefault}
	for _, s := range r.Subjects {
		matches := true
		fact := func(list []string, value string) string {
			if len(list) == 0 {
				return ""
			}
			matches = matches && slices.Contains(list, value)
			return value
		}
		facts := [...]string{fact(s.Users, peer.User), fact(s.CommonNames, peer.CommonName), fact(s.Protocols, peer.Protocol), fact(s.ZIDs, peer.ZID), ""}
		if !matches {
			continue
		}
		if len(s.Interfaces) == 0 {
			p.add(facts, s.Rules)
		}
		for _, name := range peer.Interfaces {
			if slices.Contains(s.Interfaces, name) {
				facts[len(facts)-1] = name
				p.add(facts, s.Rules)
			}
		}
	}
	return p
}

func (p *Policy) add(facts [5]string, rules []*Rule) {
	for i := range p.identities {
		if known := &p.identities[i]; known.facts == facts {
			known.rules = slices.Concat(known.rules, rules)
			return
		}
	}
	p.identities = append(p.identities, identity{facts, rules})
}

// AllowsNothing reports whether the peer has no role: no message of any kind may pass, either way.
func (p *Policy) AllowsNothing() bool {
	allowsSome := func(i identity) bool { return slices.ContainsFunc(i.rules, func(r *Rule) bool { return r.Allow }) }
	return p != nil && !p.allowByDefault && !slices.ContainsFunc(p.identities, allowsSome)
}

// Allows reports whether the link may carry one message on key, which must be canonical.
func (p *Policy) Allows(flow Flow, message Message, key []byte) bool {
	if p == nil {
		return true
	}
	for i := range p.identities {
		rules := p.identities[i].rules
		if (p.allowByDefault || covered(rules, true, flow, message, key)) && !covered(rules, false, flow, message, key) {
			return true
		}
	}
	return p.allowByDefault && len(p.identities) == 0
}

func covered(rules []*Rule, allow bool, flow Flow, message Message, key []byte) bool {
	for _, rule := range rules {
		if rule.Allow != allow || rule.Flows&flow == 0 || rule.Messages&message == 0 {
			continue
		}
		for _, outer := range rule.Keys {
			if keyexpr.Includes(outer, key) {
				return true
			}
		}
	}
	return false
}
