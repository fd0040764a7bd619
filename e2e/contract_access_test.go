// The newer keys under the access files of the first release, which hubs in the field still run.

package e2e

import (
	"os"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

// underReleasedRules runs test under each released hub.json5, as edit leaves it.
func underReleasedRules(t *testing.T, edit *strings.Replacer, test func(t *testing.T, sender, consumer probe)) {
	t.Parallel()
	for scheme, protocol := range map[string]string{"mtls": "tls/", "passwords": "tcp/"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			etc := accessInstall(t, scheme)
			rules, err := os.ReadFile("testdata/release-access/" + scheme + "/hub.json5")
			if err != nil {
				t.Fatal(err)
			}
			accessWrite(t, etc+"/hub.json5", edit.Replace(strings.ReplaceAll(string(rules), "/etc/slimhub", etc)))
			h := guardedHub{hubproc.New(t, "hub-a", "--zenoh-config", etc+"/hub.json5"), scheme, etc}
			h.Endpoint = strings.Replace(h.Endpoint, "tcp/", protocol, 1)
			h.Start()
			sender := openProbe(t, h.as("sender", "client"))
			sender.wantReceipt(sender.listen(probeReceiptKey), probeBatch(1, "c1", "c2"), probeReceipt(1, 0, 0))
			test(t, sender, openProbe(t, h.as("consumer", "client")))
		})
	}
}

// wantTurnedDown accepts an error reply, or none, as when the rules stop the get.
func (p probe) wantTurnedDown(key, payload string) {
	p.t.Helper()
	for _, r := range p.get(key, payload) {
		if !r.IsError {
			p.t.Errorf("get %s is answered %q", key, r.Payload)
		}
	}
}

func TestContractReleasedRulesGiveEachRoleItsOwnNewKeys(t *testing.T) {
	underReleasedRules(t, strings.NewReplacer(), func(t *testing.T, sender, consumer probe) {
		sender.wantTurnedDown("slim/hub-a/sync/take", "")
		sender.wantTurnedDown("slim/hub-a/sync/pending", "")
		sender.wantTurnedDown("slim/hub-a/consumed", "drop ids"+probeRawIDs(1))
		consumer.put(probeBatchKey, probeBatch(3, "c3"))
		consumer.wantTurnedDown("slim/*/sync/**", "")
		consumer.wantStatus("hub-a", "in_flight_chunks", 0)

		consumer.wantAnswer("slim/hub-a/consumed", "drop ids"+probeRawIDs(2), `{"dropped":1,"unknown":[]}`)
		if page := consumer.pending(""); len(page.Chunks) != 1 {
			t.Errorf("pending: %+v", page)
		}
		consumer.wantTaken("", "c1")
	})
}

func TestContractARoleThatMayReadButNotConfirmCannotDrop(t *testing.T) {
	underReleasedRules(t, strings.NewReplacer(`"hear-chunks", "confirm", `, `"hear-chunks", `), func(t *testing.T, _, reader probe) {
		page := reader.pending("")
		for _, drop := range []string{"drop ids" + probeRawIDs(1), probeDropThrough(page.RingID, page.LastSeq)} {
			reader.wantTurnedDown("slim/hub-a/consumed", drop)
			reader.get("slim/hub-a/sync/pending", drop) // a key that it may use
		}
		reader.wantStatus("hub-a", "pending_chunks", 2)
	})
}
