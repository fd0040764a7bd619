//go:build long

// What a client finds out about the access rules only by waiting. Package client has their twins on simulated time.

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"slimhub/client"
)

func TestLongWaitOfAConsumerThatIsKeptOutEndsWithTheCause(t *testing.T) {
	t.Parallel()
	hub, etc := releasedRulesHub(t, "passwords")
	hub.Start()
	l := newLedger(t, 10, 0, hub.Endpoint)
	l.options.ZenohConfigFile = etc + "/sender.json5"
	l.store(l.newSender(client.SenderOptions{}), 0, 3)
	copyReplacing(t, etc+"/consumer.json5", etc+"/mistyped.json5", `password: "`, `password: "x`)

	readOnly, readOnlyEtc := releasedRulesHub(t, "passwords")
	copyReplacing(t, readOnlyEtc+"/hub.json5", readOnlyEtc+"/hub.json5", `"hear-chunks", "confirm",`, `"hear-chunks",`)
	readOnly.Start()
	l.options = reachingAs(readOnly, readOnlyEtc+"/sender.json5")
	l.store(l.newSender(client.SenderOptions{}), 0, 3)

	asSender := reachingAs(hub, etc+"/sender.json5")
	var cases sync.WaitGroup // all at once, since each only waits
	for name, c := range map[string]struct {
		options client.ConsumerOptions
		want    string
	}{
		"a wrong password":          {client.ConsumerOptions{Options: reachingAs(hub, etc+"/mistyped.json5")}, "turned this connection away"},
		"a role that only reads":    {client.ConsumerOptions{Options: reachingAs(readOnly, readOnlyEtc+"/consumer.json5")}, "do not let this name confirm"},
		"a sender's role":           {client.ConsumerOptions{Options: asSender}, "do not let this name read"},
		"a sender's role, shared":   {client.ConsumerOptions{Options: asSender, Shared: true}, "do not let this name read"},
		"a sender's role, by pulls": {client.ConsumerOptions{Options: asSender, NoConfirm: true}, "do not let this name read"},
	} {
		cases.Go(func() {
			log := &clientLog{}
			c.options.UntilDrained, c.options.Log = true, log.logger()
			if err := client.Consume(l.context(), c.options, l.handle); !strings.Contains(fmt.Sprint(err), c.want) || !log.has(c.want) {
				t.Errorf("with %s: got %v, want %q there and in the log:\n%s", name, err, c.want, log)
			}
		})
	}
	cases.Wait()
}

func TestLongWaitOfASenderEndsInGoingSinglyWhereOnlyThatIsAllowed(t *testing.T) {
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
