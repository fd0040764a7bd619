// What each role may say and hear. The router, the configuration for zenohd and an edge's own uplink all
// follow this one table.

package creds

import (
	"strings"

	"slimhub/internal/zen/access"
)

// The flows are seen from the router. Whatever no row allows is denied.
const (
	says  = access.Ingress
	hears = access.Egress
)

const (
	offers     = access.DeclareQueryable | access.Reply
	subscribes = access.DeclareSubscriber
)

// No row has slim/{hub}/in/ or slim/sync/, where chunks are sent and ACKed: a rule that allowed a sender its
// own random token would allow the wildcard too, and so everyone's. Nobody may confirm on slim/*/consumed
// itself, since two nodes can hold one id with different bytes.
var table = []struct {
	role     Role
	flow     access.Flow
	messages access.Message
	keys     string
}{
	{Edge, says, offers, "slim/{name}/status slim/{name}/losses slim/{name}/sync/** slim/{name}/consumed"},
	{Edge, says, subscribes, "slim/{name}/consumed slim/{name}/replay"},
	{Edge, says, access.Put, "slim/{name}/sync/**"},
	// A key with * must be allowed as it is. An edge still gets only what matches its own declarations.
	{Edge, hears, access.Query, "slim/*/status slim/*/losses slim/*/sync/** slim/{name}/consumed"},
	{Edge, hears, access.Put, "slim/*/replay slim/{name}/consumed"},
	{Edge, hears, subscribes, "slim/*/sync/**"},

	{Consumer, says, access.Query, "slim/*/status slim/*/losses slim/*/sync/** slim/*/consumed"},
	{Consumer, says, access.Put, "slim/*/consumed slim/*/replay"},
	{Consumer, says, subscribes, "slim/*/sync/**"},
	{Consumer, hears, offers, "slim/*/status slim/*/losses slim/*/sync/** slim/*/consumed"},
	{Consumer, hears, access.Put, "slim/*/sync/**"},
	{Consumer, hears, subscribes, "slim/*/consumed slim/*/replay"},

	{Monitor, says, access.Query, "slim/*/status slim/*/losses slim/*/sync/pending"},
	{Monitor, hears, access.Reply, "slim/*/status slim/*/losses slim/*/sync/pending"},
	{Monitor, hears, access.DeclareQueryable, "slim/*/status slim/*/losses slim/*/sync/**"},
}

// Rules returns all that a router allows m, with its name filled in.
func (m Member) Rules() (rules []*access.Rule) {
	for _, row := range table {
		if row.role == m.Role {
			keys := strings.Fields(strings.ReplaceAll(row.keys, "{name}", m.Name))
			rules = append(rules, &access.Rule{Allow: true, Flows: row.flow, Messages: row.messages, Keys: keys})
		}
	}
	return rules
}

// Policy is what a router holds m's link to.
func (m Member) Policy() *access.Policy { return policyOf(m.Rules()) }

// ownPolicy is the same, seen from m's end of the link.
func (m Member) ownPolicy() *access.Policy {
	rules := m.Rules()
	for _, rule := range rules {
		rule.Flows ^= says | hears
	}
	return policyOf(rules)
}

func policyOf(rules []*access.Rule) *access.Policy {
	return (&access.Rules{Subjects: []access.Subject{{Rules: rules}}}).For(access.Peer{})
}
