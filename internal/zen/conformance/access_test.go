// Access rules. Each engine, as the hub, must pass exactly the messages that package access allows,
// so with libzenohc in the test both engines agree with each other and with real Zenoh.

package conformance

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/testcert"
	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/config"
	"slimhub/internal/zen/keyexpr"
)

var roles = []string{"sender", "consumer", "stranger"}

const loopback = "lo"

// A trial has a hub and one client for each role send every kind of message on every key.
type trial struct {
	file     string // the hub's
	protocol string // tcp, where roles are users, or tls, where they are common names
	ca       testcert.Authority
	keys     []string
	declared [][]string // for each role, where it subscribes and serves
}

type party struct {
	api.Session
	name     string
	policy   *access.Policy // the hub's for it; nil for the hub itself
	declared []string
}

func (tr trial) parties(t *testing.T, hubEngine engine) []party {
	o := api.Options{Listen: endpointOf(t, tr.protocol), File: tr.file}
	hub := must(config.Load(o))
	parties := []party{{Session: hubEngine.open(t, o), name: "hub", declared: []string{"**", "@v/**"}}}
	for i, role := range roles {
		peer, proof := access.Peer{Protocol: tr.protocol, ZID: fmt.Sprint("a0", i), Interfaces: []string{loopback}, User: role}, login(role, "secret")
		if tr.protocol == "tls" {
			peer.User, peer.CommonName, proof = "", role, tr.ca.Link(tr.ca.Issue(role), true)
		} else if hub.Passwords == nil {
			peer.User, proof = "", ""
		}
		file := testcert.File(t, fmt.Sprintf("{id: %q, transport: {%s}}", peer.ZID, proof))
		client := engines[i%len(engines)].open(t, api.Options{Mode: "client", Connect: o.Listen, File: file})
		parties = append(parties, party{client, role, hub.Access.For(peer), tr.declared[i]})
	}
	return parties
}

func (p party) allows(flow access.Flow, message access.Message, key string) bool {
	return p.policy.Allows(flow, message, []byte(key))
}

// passes is what the rules say of a message on its way through the hub.
func passes(from, to party, message access.Message, key string) bool {
	return from.name != to.name && from.allows(access.Ingress, message, key) && to.allows(access.Egress, message, key)
}

func (p party) isKnown(declaration access.Message, key string) bool {
	return slices.ContainsFunc(p.declared, func(declared string) bool {
		return keyexpr.Intersects(declared, key) && p.allows(access.Ingress, declaration, declared)
	})
}

func (tr trial) predict(parties []party) map[string]bool {
	want := map[string]bool{}
	for _, from := range parties {
		for _, to := range parties {
			for _, key := range tr.keys {
				subscribed := to.isKnown(access.DeclareSubscriber, key)
				asked := to.isKnown(access.DeclareQueryable, key) && passes(from, to, access.Query, key)
				answered := asked && passes(to, from, access.Reply, key)
				want[event("put", key, from.name, to.name)] = subscribed && passes(from, to, access.Put, key)
				want[event("delete", key, "", to.name)] = want[event("delete", key, "", to.name)] || subscribed && passes(from, to, access.Delete, key)
				want[event("get", key, from.name, to.name)] = asked
				want[event("reply", key, to.name, from.name)] = answered
				want[event("error", key, to.name, from.name)] = answered
			}
		}
	}
	return want
}

func event(kind, key, from, to string) string {
	return fmt.Sprintf("%s on %s from %q to %s", kind, key, from, to)
}

func (tr trial) observe(t *testing.T, parties []party) *sync.Map {
	var got sync.Map
	// A get always ends, allowed or not, and it follows what its link carried before, both ways.
	settle := func() {
		for _, p := range parties[1:] {
			get(t, p, api.Request{Key: "@settle"})
		}
	}
	for _, p := range parties {
		for _, key := range p.declared {
			must(p.Subscribe(key, func(s api.Sample) {
				got.Store(event(map[bool]string{false: "put", true: "delete"}[s.Delete], string(s.Key), string(s.Payload), p.name), true)
			}))
			must(p.Serve(key, func(q api.Query) {
				got.Store(event("get", string(q.Key), string(q.Payload), p.name), true)
				asker := q.Keep()
				defer asker.Finish()
				_ = asker.Reply(q.Key, []byte(p.name), nil)
				_ = asker.Refuse(p.name)
			}))
		}
	}
	settle()
	for _, p := range parties {
		for _, key := range tr.keys {
			check(t, p.Put([]byte(key), []byte(p.name), nil, api.QoS{Block: true}))
			check(t, p.Delete([]byte(key)))
			check(t, p.Get(t.Context(), api.Request{Key: key, Payload: []byte(p.name)}, func(r api.Reply) {
				got.Store(event(map[bool]string{false: "reply", true: "error"}[r.IsError], key, string(r.Payload), p.name), true)
			}))
		}
	}
	settle() // the hub has heard everyone
	settle() // and everyone has heard the hub
	return &got
}

func (tr trial) run(t *testing.T) {
	for _, e := range engines {
		run(t, e.name, func(t *testing.T) {
			parties := tr.parties(t, e)
			got := tr.observe(t, parties)
			var wrong []string
			for what, want := range tr.predict(parties) {
				if _, happened := got.Load(what); happened != want {
					wrong = append(wrong, fmt.Sprintf("%s: passed is %v", what, happened))
				}
			}
			slices.Sort(wrong)
			if len(wrong) > 0 {
				t.Errorf("%d differences, with declarations %q:\n%s\nunder %s",
					len(wrong), tr.declared, strings.Join(wrong[:min(len(wrong), 8)], "\n"), must(os.ReadFile(tr.file)))
			}
		})
	}
}

func users(t *testing.T) string {
	return testcert.File(t, strings.Join(roles, ":secret\n")+":secret\n")
}

func TestTheShippedRulesPassTheSameMessagesOnEachEngine(t *testing.T) {
	t.Parallel()
	keys := []string{
		"slim/sync/chunks/1", "slim/sync/ack/1", "slim/sync/nack/1", "slim/hub/backpressure/a", "slim/a/in/1", "slim/a/in/batch/r1",
		"slim/a/sync/chunks/1", "slim/a/sync/take", "slim/*/sync/chunks/*", "slim/a/consumed", "slim/*/status", "slim/a/replay",
		"slim/**", "slim/sync/*/1", "slim/a/$*n$*/**",
	}
	declared := []string{"slim/sync/ack/*", "slim/*/sync/**", "slim/sync/chunks/**", "slim/hub/backpressure/*", "slim/a/status", "**"}
	ca := testcert.New(t)
	hub := ca.Issue("hub")
	paths := strings.NewReplacer("/etc/slimhub/ca.pem", ca.CertificateFile, "/etc/slimhub/hub.pem", hub.CertificateFile,
		"/etc/slimhub/hub.key", hub.KeyFile, "/etc/slimhub/users", users(t))
	for name, protocol := range map[string]string{"access/mtls/hub": "tls", "access/passwords/hub": "tcp", "two-sites/router": "tcp"} {
		text := paths.Replace(string(must(os.ReadFile("../../../examples/" + name + ".json5"))))
		run(t, name, trial{testcert.File(t, text), protocol, ca, keys, [][]string{declared, declared, declared}}.run)
	}
}

func TestRandomRulesPassTheSameMessagesOnEachEngine(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(hubproc.Seed(t), 0))
	some := func(most int, from ...string) (chosen []string) {
		for _, i := range random.Perm(len(from))[:1+random.IntN(most)] {
			chosen = append(chosen, from[i])
		}
		return chosen
	}
	keys := []string{"a", "a/b", "a/bc/d", "b/b", "a/*", "a/**", "*/b", "a/b$*/**", "**/d", "**", "@v/b"}
	ids, ca := []string{"0", "1", "2", "3", "4", "5"}, testcert.New(t)
	for i := range 12 {
		var rules, subjects, policies []map[string]any
		for _, id := range ids {
			rule := map[string]any{
				"id": id, "permission": some(1, "allow", "allow", "deny")[0],
				"key_exprs": some(3, append(keys, "**", "@v/**")...), "messages": some(9, access.MessageNames...),
			}
			if random.IntN(2) == 0 {
				rule["flows"] = some(2, access.FlowNames...)
			}
			subject := map[string]any{"id": id}
			for _, name := range some(2, "usernames", "cert_common_names", "zids", "link_protocols", "interfaces", "none") {
				values := map[string][]string{"zids": {"a00", "a01", "a02"}, "link_protocols": {"tcp", "tls"}, "interfaces": {loopback, "other0"}}[name]
				if values == nil {
					values = roles
				}
				subject[name] = some(2, values...)
			}
			delete(subject, "none")
			rules, subjects = append(rules, rule), append(subjects, subject)
			policies = append(policies, map[string]any{"rules": some(4, ids...), "subjects": some(3, ids...)})
		}
		tr, guard := trial{protocol: "tcp", ca: ca, keys: keys}, fmt.Sprintf("auth: {usrpwd: {dictionary_file: %q}}", users(t))
		if i%2 == 0 {
			tr.protocol, guard = "tls", ca.Link(ca.Issue("hub"), true)
		}
		tr.file = testcert.File(t, fmt.Sprintf("{transport: {%s}, access_control: %s}", guard, must(json.Marshal(map[string]any{
			"enabled": true, "default_permission": some(1, "allow", "deny")[0], "rules": rules, "subjects": subjects, "policies": policies,
		}))))
		for range roles {
			tr.declared = append(tr.declared, some(4, keys...))
		}
		run(t, fmt.Sprint(i), tr.run)
	}
}
