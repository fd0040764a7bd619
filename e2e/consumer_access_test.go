// A client that is kept out says what it can know.

package e2e

import (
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

func reachingAs(hub *hubproc.Hub, zenohFile string) client.Options {
	return client.Options{Connect: []string{hub.Endpoint}, ZenohConfigFile: zenohFile}
}

func TestAClientThatIsKeptOutSaysWhy(t *testing.T) {
	t.Parallel()
	hub, etc := releasedRulesHub(t, "passwords")
	hub.Start()
	copyReplacing(t, etc+"/consumer.json5", etc+"/mistyped.json5", `password: "`, `password: "x`)
	revoking, revokingEtc := releasedRulesHub(t, "mtls")
	copyReplacing(t, revokingEtc+"/hub.json5", revokingEtc+"/hub.json5", `["consumer"]`, `["someone-else"]`)
	revoking.Start()

	for want, options := range map[string]client.Options{
		"nothing listens":             {Connect: []string{"tcp/" + hubproc.FreeAddress(t)}},
		"turned this connection away": reachingAs(hub, etc+"/mistyped.json5"),
		"do not let this name ask":    reachingAs(revoking, revokingEtc+"/consumer.json5"),
	} {
		if _, err := client.Status(t.Context(), options); !errors.Is(err, client.ErrNoHub) || !strings.Contains(err.Error(), want) {
			t.Errorf("Status: got %v, want %q", err, want)
		}
	}
	// A revoked name looks like a router whose hubs are yet to come, so the consumer says so and waits.
	l, log := newLedger(t, 10, 0), &clientLog{}
	l.options = reachingAs(revoking, revokingEtc+"/consumer.json5")
	l.options.Log = log.logger()
	stop := l.startConsumerWith(client.ConsumerOptions{UntilDrained: true}, l.handle)
	hubproc.Eventually(t, "the cause in the log", func() bool { return log.has("do not let this name ask") })
	stop()
}
