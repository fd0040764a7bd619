// The example settings in examples/access, tested as they are shipped.

package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

func accessWrite(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// accessInstall does what docs/reference/certificates.md says, with a new folder for /etc/slimhub and new secrets.
func accessInstall(t *testing.T, scheme string) (etc string) {
	etc, password := filepath.Join(t.TempDir(), "etc"), rand.Text()
	if output, err := exec.Command("../examples/access/mtls/make-certs.sh", etc, "IP:127.0.0.1").CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	accessWrite(t, etc+"/users", fmt.Sprintf("sender:%s\r\nconsumer:%[1]s\r\n", password))
	for _, name := range []string{"hub.json5", "sender.json5", "consumer.json5"} {
		text, err := os.ReadFile(filepath.Join("../examples/access", scheme, name))
		if err != nil {
			t.Fatal(err)
		}
		accessWrite(t, filepath.Join(etc, name), strings.NewReplacer("/etc/slimhub", etc, "PASSWORD", password).Replace(string(text)))
	}
	return etc
}

// A guardedHub is hub-a under one of the examples.
type guardedHub struct {
	*hubproc.Hub
	scheme, etc string
}

func underEachExample(t *testing.T, test func(*testing.T, guardedHub)) {
	t.Parallel()
	for scheme, protocol := range map[string]string{"mtls": "tls/", "passwords": "tcp/"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			etc := accessInstall(t, scheme)
			h := hubproc.New(t, "hub-a", "--zenoh-config", etc+"/hub.json5")
			h.Endpoint = strings.Replace(h.Endpoint, "tcp/", protocol, 1)
			h.Start()
			test(t, guardedHub{h, scheme, etc})
		})
	}
}

func (h guardedHub) as(role, mode string) zen.Options {
	return zen.Options{Mode: mode, Connect: []string{h.Endpoint}, File: h.etc + "/" + role + ".json5"}
}

func TestAccessEachRoleDoesItsJobWithTheProgram(t *testing.T) {
	underEachExample(t, func(t *testing.T, h guardedHub) {
		run := func(role string, args ...string) {
			args = append(args, "--connect", h.Endpoint, "--zenoh-config", h.etc+"/"+role+".json5")
			if p := hubproc.Spawn(t, exec.Command(hubproc.Program(t), args...)); p.Wait() != 0 {
				t.Fatalf("%s as %s:\n%s", args[0], role, p.Log())
			}
		}
		file, out := filepath.Join(t.TempDir(), probeID(1)), t.TempDir()
		accessWrite(t, file, "guarded")
		run("sender", "send", file)
		run("sender", "status")
		run("consumer", "recv", "--until-drained", out)
		if got, err := os.ReadFile(filepath.Join(out, probeID(1))); string(got) != "guarded" {
			t.Errorf("received %q, %v", got, err)
		}
	})
}

func TestAccessAStrangerCannotConnect(t *testing.T) {
	underEachExample(t, func(t *testing.T, h guardedHub) {
		// The same names, under another authority and password. It trusts the hub, so that the refusal is the hub's.
		other := accessInstall(t, h.scheme)
		authority, err := os.ReadFile(h.etc + "/ca.pem")
		if err != nil {
			t.Fatal(err)
		}
		accessWrite(t, other+"/ca.pem", string(authority))
		accessWrite(t, other+"/anonymous.json5", fmt.Sprintf(`{transport: {link: {tls: {root_ca_certificate: %q}}}}`, h.etc+"/ca.pem"))
		for name, o := range map[string]zen.Options{
			"no settings":       {Connect: []string{"tcp/" + h.Endpoint[len("tls/"):]}},
			"no credentials":    {Connect: []string{h.Endpoint}, File: other + "/anonymous.json5"},
			"wrong credentials": {Connect: []string{h.Endpoint}, File: other + "/consumer.json5"},
		} {
			o.Mode = "client"
			if session, err := zen.Open(o); err == nil {
				t.Errorf("connected with %s", name)
				_ = session.Close()
			}
		}
		openProbe(t, h.as("consumer", "client")).wantStatus("hub-a", "pending_chunks", 0)
	})
}

func TestAccessASenderCanOnlySend(t *testing.T) {
	underEachExample(t, func(t *testing.T, h guardedHub) {
		id := probeID(1)
		honest, consumer := openProbe(t, h.as("sender", "client")), openProbe(t, h.as("consumer", "client"))
		acks, frames, deliveries := honest.listen("slim/sync/ack/*"), honest.listen("slim/hub/backpressure/*"), consumer.listen("slim/*/sync/**")
		nacks := honest.listen("slim/sync/nack/*")
		consumer.awaitStatus("hub-a", "consumer_matched", true)
		honest.store("hub-a", 1, "secret")
		deliveries.await(1)

		wide := []string{"**", "slim/**", "slim/*/**", "slim/hub-a/**", "slim/*/*", "slim/*/*/*", "slim/*/*/*/*", "slim/**/" + id, "slim/hub-a/$*n$*/**"}
		var overheard []*probeInbox
		for _, mode := range []string{"client", "peer", "router"} {
			sender := openProbe(t, h.as("sender", mode))
			for _, key := range append(wide, "slim/*/sync/**", "slim/hub-a/sync/chunks/*", "slim/hub-a/sync/chunks/"+id, "slim/sync/chunks/**", "slim/*/in/**") {
				overheard = append(overheard, sender.listen(key))
				if _, err := sender.Serve(key, func(q zen.Query) { t.Errorf("a %s sender was asked %s", mode, q.Key) }); err != nil {
					t.Fatal(err)
				}
			}
			sender.awaitStatus("hub-a", "pending_chunks", 1)
			for _, key := range append(wide, "slim/hub-a/sync/chunks/*", "slim/*/sync/chunks/*", "slim/hub-a/sync/chunks/"+id, "slim/hub-a/consumed", "slim/*/consumed") {
				if replies := sender.get(key, probeRawIDs(1)); len(replies) > 0 {
					t.Errorf("a %s sender's get on %s is answered %q", mode, key, probePayloads(replies))
				}
				sender.put(key, probeRawIDs(1))
			}
			for _, key := range append(wide, "slim/sync/ack/"+id, "slim/sync/*/"+id, "slim/sync/nack/"+id, "slim/hub-a/sync/chunks/"+id, "slim/hub/backpressure/hub-a", "slim/hub-a/replay") {
				sender.put(key, "forged")
			}
			sender.wantStatus("hub-a", "malformed_total", 0)
		}

		// What is allowed still flows, and follows on the same links whatever slipped through above.
		honest.put("slim/sync/chunks/"+probeID(2), "secret")
		acks.awaitMessage("slim/sync/ack/"+probeID(2), "OK")
		deliveries.awaitMessage("slim/hub-a/sync/chunks/"+probeID(2), "secret")
		consumer.wantAnswer("slim/hub-a/sync/chunks/"+id, "", "secret")
		consumer.wantAnswer("slim/hub-a/consumed", probeRawIDs(1), `{"confirmed":1,"unknown":0}`)
		honest.wantStatus("hub-a", "delivered_total", 2)
		h.Stop()
		frames.await(1)

		if got := probePayloads(deliveries.all()) + "|" + probePayloads(acks.all()) + "|" + probePayloads(nacks.all()); got != "secret secret|OK|" {
			t.Errorf("deliveries, ACKs and NACKs: %q", got)
		}
		for _, frame := range frames.all() {
			if !strings.HasPrefix(string(frame.Payload), `{"hub_id"`) {
				t.Errorf("a frame says %q", frame.Payload)
			}
		}
		for _, in := range overheard {
			if got := probePayloads(in.all()); strings.Contains(got, "secret") {
				t.Errorf("a sender overheard %q", got)
			}
		}
	})
}

func TestAccessAConsumerCannotSendOrForge(t *testing.T) {
	underEachExample(t, func(t *testing.T, h guardedHub) {
		sender, consumer := openProbe(t, h.as("sender", "client")), openProbe(t, h.as("consumer", "client"))
		acks := sender.listen("slim/sync/ack/*")
		sender.status("hub-a")
		for _, key := range []string{"slim/sync/chunks/", "slim/hub-a/in/", "slim/sync/ack/", "slim/**/"} {
			consumer.put(key+probeID(1), "forged")
		}
		consumer.status("hub-a")
		sender.put("slim/hub-a/in/"+probeID(2), "honest")
		acks.awaitMessage("slim/sync/ack/"+probeID(2), "OK")
		sender.wantStatus("hub-a", "stored_total", 1)
		if len(acks.all()) != 1 {
			t.Errorf("the sender heard %q", probePayloads(acks.all()))
		}
	})
}

func TestAccessAnEmptyDictionaryStopsTheHubFromStarting(t *testing.T) {
	t.Parallel()
	etc := accessInstall(t, "passwords")
	accessWrite(t, etc+"/users", "\r\n")
	p := hubproc.Spawn(t, hubproc.New(t, "hub-a", "--zenoh-config", etc+"/hub.json5").Command())
	if status := p.Wait(); status != 2 || !strings.Contains(p.Log(), "is empty") {
		t.Errorf("exit status %d:\n%s", status, p.Log())
	}
}
