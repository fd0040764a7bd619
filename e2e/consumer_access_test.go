// A client that is kept out says what it can know, and UntilDrained does not wait for ever.

package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

// A clientLog collects what a client says.
type clientLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (c *clientLog) logger() *slog.Logger  { return slog.New(slog.NewTextHandler(c, nil)) }
func (c *clientLog) has(words string) bool { return strings.Contains(c.String(), words) }

func (c *clientLog) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.Write(line)
}

func (c *clientLog) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.String()
}

// releasedRulesHub prepares a hub under the access files of release 94b5d32, which it installs in etc.
func releasedRulesHub(t *testing.T, scheme string) (hub *hubproc.Hub, etc string) {
	etc, password := filepath.Join(t.TempDir(), "etc"), rand.Text()
	if output, err := exec.Command("../examples/access/mtls/make-certs.sh", etc, "IP:127.0.0.1").CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	if err := os.WriteFile(etc+"/users", fmt.Appendf(nil, "sender:%s\nconsumer:%[1]s\n", password), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"hub.json5", "sender.json5", "consumer.json5"} {
		copyReplacing(t, filepath.Join("testdata/release-access", scheme, name), filepath.Join(etc, name), "/etc/slimhub", etc, "PASSWORD", password)
	}
	hub = hubproc.New(t, "a", "--zenoh-config", etc+"/hub.json5")
	if scheme == "mtls" {
		hub.Endpoint = strings.Replace(hub.Endpoint, "tcp/", "tls/", 1)
	}
	return hub, etc
}

func copyReplacing(t *testing.T, from, to string, oldNew ...string) {
	t.Helper()
	text, err := os.ReadFile(from)
	changed := strings.NewReplacer(oldNew...).Replace(string(text))
	if err == nil {
		err = os.WriteFile(to, []byte(changed), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestAConsumerThatIsKeptOutSaysWhyAndEnds(t *testing.T) {
	t.Parallel()
	hub, etc := releasedRulesHub(t, "passwords")
	hub.Start()
	l := newLedger(t, 10, 0, hub.Endpoint)
	l.options.ZenohConfigFile = etc + "/sender.json5"
	l.store(l.newSender(client.SenderOptions{}), 0, 3)
	copyReplacing(t, etc+"/consumer.json5", etc+"/mistyped.json5", `password: "`, `password: "x`)

	revoking, revokingEtc := releasedRulesHub(t, "mtls")
	copyReplacing(t, revokingEtc+"/hub.json5", revokingEtc+"/hub.json5", `["consumer"]`, `["someone-else"]`)
	revoking.Start()

	readOnly, readOnlyEtc := releasedRulesHub(t, "passwords")
	copyReplacing(t, readOnlyEtc+"/hub.json5", readOnlyEtc+"/hub.json5", `"hear-chunks", "confirm",`, `"hear-chunks",`)
	readOnly.Start()
	l.options = client.Options{Connect: []string{readOnly.Endpoint}, ZenohConfigFile: readOnlyEtc + "/sender.json5"}
	l.store(l.newSender(client.SenderOptions{}), 0, 3)

	as := func(hub *hubproc.Hub, file string) client.Options {
		return client.Options{Connect: []string{hub.Endpoint}, ZenohConfigFile: file}
	}
	var cases sync.WaitGroup // all at once, since each only waits
	for name, c := range map[string]struct {
		options client.ConsumerOptions
		want    string
	}{
		"a wrong password":          {client.ConsumerOptions{Options: as(hub, etc+"/mistyped.json5")}, "turned this connection away"},
		"a role that only reads":    {client.ConsumerOptions{Options: as(readOnly, readOnlyEtc+"/consumer.json5")}, "do not let this name confirm"},
		"a sender's role":           {client.ConsumerOptions{Options: as(hub, etc+"/sender.json5")}, "do not let this name read"},
		"a sender's role, shared":   {client.ConsumerOptions{Options: as(hub, etc+"/sender.json5"), Shared: true}, "do not let this name read"},
		"a sender's role, by pulls": {client.ConsumerOptions{Options: as(hub, etc+"/sender.json5"), NoConfirm: true}, "do not let this name read"},
	} {
		cases.Go(func() {
			log := &clientLog{}
			c.options.UntilDrained, c.options.Log = true, log.logger()
			if err := client.Consume(l.context(), c.options, l.handle); !strings.Contains(fmt.Sprint(err), c.want) || !log.has(c.want) {
				t.Errorf("with %s: got %v, want %q there and in the log:\n%s", name, err, c.want, log)
			}
		})
	}
	for want, options := range map[string]client.Options{
		"nothing listens":             {Connect: []string{"tcp/" + hubproc.FreeAddress(t)}},
		"turned this connection away": as(hub, etc+"/mistyped.json5"),
		"do not let this name ask":    as(revoking, revokingEtc+"/consumer.json5"),
	} {
		if _, err := client.Status(t.Context(), options); !errors.Is(err, client.ErrNoHub) || !strings.Contains(err.Error(), want) {
			t.Errorf("Status: got %v, want %q", err, want)
		}
	}
	// A revoked name looks like a router whose hubs are yet to come, so the consumer says so and waits.
	log, revoked := &clientLog{}, client.ConsumerOptions{Options: as(revoking, revokingEtc+"/consumer.json5"), UntilDrained: true}
	revoked.Log = log.logger()
	waiting, stop := context.WithCancel(t.Context())
	cases.Go(func() {
		if err := client.Consume(waiting, revoked, l.handle); !errors.Is(err, context.Canceled) {
			t.Errorf("with a revoked name: got %v", err)
		}
	})
	hubproc.Eventually(t, "the cause in the log", func() bool { return log.has("do not let this name ask") })
	stop()
	cases.Wait()
}

func TestASenderSaysThatItMayNotSendAndGoesSinglyWhereOnlyThatIsAllowed(t *testing.T) {
	t.Parallel()
	hub, etc := releasedRulesHub(t, "passwords")
	copyReplacing(t, etc+"/hub.json5", etc+"/hub.json5", `["put", "query"],
        key_exprs: ["slim/sync/chunks/**", "slim/*/in/**"]`, `["put", "query"], key_exprs: ["slim/*/in/*"]`)
	hub.Start()
	l, log := newLedger(t, 10, 0, hub.Endpoint), &clientLog{}
	l.options.ZenohConfigFile, l.options.Log = etc+"/sender.json5", log.logger()
	sender := l.newSender(client.SenderOptions{})
	l.store(sender, 0, 3)
	l.check(sender.Close())
	if !log.has("do not let this name send") || !log.has("chunks go singly") {
		t.Errorf("the log:\n%s", log)
	}
}
