//go:build cgo && !purego && !goengine

package zenohc

import (
	"strings"
	"testing"

	"slimhub/internal/testing/testcert"
	"slimhub/internal/zen/api"
)

func TestWhatZenohIsGiven(t *testing.T) {
	windows := testcert.File(t, "\ufeff// saved on Windows\r\n{scouting: {delay: 1}}\r\n")
	own := testcert.File(t, `{scouting: {multicast: {enabled: true}},
		transport: {unicast: {max_sessions: 7}, link: {tx: {queue: {congestion_control: {block: {wait_before_close: 9}}}}}}}`)
	const sessions, scouts = "transport/unicast/max_sessions", "scouting/multicast/enabled"
	for _, c := range []struct {
		o    api.Options
		want map[string]string
	}{
		{api.Options{File: windows, MaxPayloadBytes: 4096}, map[string]string{
			scouts: "false", "scouting/gossip/enabled": "false", "scouting/delay": "1", "listen/endpoints": "[]",
			"transport/link/rx/max_message_size": "3149824", putDeadlineKey: "30000000", sessions: "16384",
			"transport/unicast/accept_pending": "4096", "transport/link/tx/queue/size/data": "16", "transport/shared_memory/enabled": "false",
		}},
		{api.Options{Paced: true, Scouting: true}, map[string]string{putDeadlineKey: "3000000", scouts: "true", "connect/endpoints": "[]"}},
		{api.Options{Paced: true, File: own}, map[string]string{putDeadlineKey: "9", sessions: "7", scouts: "true", "connect/endpoints": "[]"}},
		{api.Options{MaxConnections: 3, File: own}, map[string]string{sessions: "3"}},
	} {
		_, z, err := configure(c.o)
		if err != nil {
			t.Fatal(err)
		}
		for key, want := range c.want {
			if got := valueAt(z, key); got != want {
				t.Errorf("%+v: %s is %s, want %s", c.o, key, got, want)
			}
		}
	}
}

func TestZenohsOwnRefusalsAreNamedWithNoSecret(t *testing.T) {
	for want, text := range map[string]string{
		"lisen":         `{lisen: {}, transport: {auth: {usrpwd: {user: "a", password: "hunter2"}}}}`,
		"not supported": `{qos: {publication: [{key_exprs: ["a"], config: {congestion_control: "block_first"}}]}}`,
	} {
		_, err := Check(api.Options{File: testcert.File(t, text)})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestWhatOnlyTheFullEditionCanDoIsAccepted(t *testing.T) {
	file := testcert.File(t, `{namespace: "site", adminspace: {enabled: true}}`)
	if _, err := Check(api.Options{File: file, Listen: []string{"udp/127.0.0.1:1?rel=0", "ws/127.0.0.1:1", "tcp/127.0.0.1:1#iface=lo"}}); err != nil {
		t.Error(err)
	}
}
