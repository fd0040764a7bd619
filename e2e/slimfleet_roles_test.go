// Every role tries every message on every key, with a bare Zenoh session.

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

// rolesKeys has each key of the contract for both edges and for any hub, and some that are wider or foreign.
func rolesKeys() (keys []string) {
	for _, hub := range []string{"edge-1", "edge-2", "*"} {
		for _, key := range []string{"status", "losses", "consumed", "replay", "sync/take", "sync/pending", "sync/chunks/1", "in/1", "in/batch/r1", "other"} {
			keys = append(keys, "slim/"+hub+"/"+key)
		}
		keys = append(keys, "slim/"+hub+"/**", "slim/hub/backpressure/"+hub)
	}
	keys[slices.Index(keys, "slim/*/**")] = "slim/**"
	return append(keys, "slim/sync/chunks/1", "slim/sync/ack/1", "slim/sync/ack/r1", "slim/sync/nack/1", "slim/sync/**", "**", "other/key")
}

// rolesAllowed is all that may pass, written out apart from the table of roles. A message is its kind,
// its sender, its receiver and its key. A reply also has the key of its get.
func rolesAllowed() map[string]bool {
	allowed := map[string]bool{}
	allow := func(words ...string) { allowed[strings.Join(words, " ")] = true }
	for _, edge := range []string{"edge-1", "edge-2"} {
		own := "slim/" + edge + "/"
		asks := func(asker string, keys ...string) {
			for _, key := range keys {
				for _, asked := range []string{own + key, "slim/*/" + key} {
					allow("get", asker, edge, asked)
					allow("reply", edge, asker, own+key, "to", asked)
				}
			}
		}
		asks("screen", "status", "losses", "sync/pending")
		for _, consumer := range []string{"office", "standby"} {
			asks(consumer, "status", "losses", "sync/take", "sync/pending", "sync/chunks/1")
			allow("get", consumer, edge, own+"consumed")
			allow("reply", edge, consumer, own+"consumed", "to", own+"consumed")
			for _, key := range []string{own + "consumed", own + "replay", "slim/*/replay"} {
				allow("put", consumer, edge, key)
			}
			for _, key := range []string{"sync/take", "sync/pending", "sync/chunks/1"} {
				allow("put", edge, consumer, own+key)
			}
		}
	}
	return allowed
}

func TestSlimfleetLetsEachRoleSayAndHearOnlyItsOwn(t *testing.T) {
	t.Parallel()
	testEveryRole(t, (*slimfleet).serve)
}

func testEveryRole(t *testing.T, serve func(*slimfleet)) {
	f := newSlimfleet(t, "edge-1", "edge-2")
	f.run("add", "standby", "--role", "consumer")
	serve(f)

	var mu sync.Mutex
	passed := map[string]bool{}
	note := func(format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		passed[fmt.Sprintf(format, args...)] = true
	}
	keys, members := rolesKeys(), map[string]probe{}
	// Each listens on every key, and answers a get on every key that it can, in anyone's name.
	for _, name := range []string{"edge-1", "edge-2", "office", "standby", "screen"} {
		p := openProbe(t, f.bare(f.creds(name)))
		members[name] = p
		for _, key := range keys {
			_, subscribeErr := p.Subscribe(key, func(s zen.Sample) {
				if s.Delete {
					note("delete %s %s", name, s.Key)
				} else if from := string(s.Payload); from != name {
					note("put %s %s %s", from, name, s.Key)
				}
			})
			_, serveErr := p.Serve(key, func(q zen.Query) {
				byRouter := len(q.Payload) == 0 && string(q.Key) == "slim/"+name+"/status" // for its page
				if from := string(q.Payload); from != name && !byRouter {
					note("get %s %s %s", from, name, q.Key)
					asker := q.Keep()
					defer asker.Finish()
					if !strings.Contains(key, "*") {
						_ = asker.Reply([]byte(key), []byte(name), nil) // what passes is noted by the asker
					}
				}
			})
			if subscribeErr != nil || serveErr != nil {
				t.Fatal(subscribeErr, serveErr)
			}
		}
	}
	// The end of a get comes after all that its asker sent before it, and all that was on its way there.
	settle := func() {
		for name, p := range members {
			p.get("other/key", name)
		}
	}
	settle()
	for name, p := range members {
		for _, key := range keys {
			p.put(key, name)
			if err := p.Delete([]byte(key)); err != nil {
				t.Fatal(err)
			}
			for _, reply := range p.get(key, name) {
				note("reply %s %s %s to %s", reply.Payload, name, reply.Key, key)
			}
		}
	}
	settle()

	mu.Lock()
	defer mu.Unlock()
	allowed := rolesAllowed()
	for _, message := range slices.Sorted(maps.Keys(passed)) {
		if !allowed[message] {
			t.Errorf("passed, and must not: %s", message)
		}
	}
	for _, message := range slices.Sorted(maps.Keys(allowed)) {
		if !passed[message] {
			t.Errorf("did not pass: %s", message)
		}
	}
}

func TestSlimfleetTurnsAwayAllButItsMembers(t *testing.T) {
	t.Parallel()
	f, other := newSlimfleet(t, "edge-1"), newSlimfleet(t, "edge-1")
	f.serve()
	own, foreign := f.creds("edge-1"), other.creds("edge-1")
	trusting := "tls/" + f.address + "#root_ca_certificate_file=" + own
	showing := func(file string) string {
		return trusting + ";enable_mtls=true;connect_certificate_file=" + file + ";connect_private_key_file=" + file
	}
	for who, endpoint := range map[string]string{
		"one without TLS":         "tcp/" + f.address,
		"one with no certificate": trusting,
		"another fleet's edge-1":  showing(foreign),
		"the router's own file":   showing(f.dir + "/router/router.creds"),
		"the authority itself":    showing(f.dir + "/authority.pem"),
	} {
		if session, err := zen.Open(zen.Options{Mode: "client", Connect: []string{endpoint}}); err == nil {
			t.Errorf("%s was let in", who)
			_ = session.Close()
		}
	}
	openProbe(t, zen.Options{Mode: "client", Connect: []string{showing(own)}})
	hubproc.Eventually(t, "each refusal to be counted", func() bool { return f.metric("slimfleet_refused_link_total") >= 5 }) // libzenohc tries more than once
}
