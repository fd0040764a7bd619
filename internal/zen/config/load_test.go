// What the Go engine honours, accepts and refuses.

package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slimhub/internal/zen/api"
)

func TestTuningIsHonoured(t *testing.T) {
	show := func(c *Config) string {
		return fmt.Sprintln(fmt.Sprintf("%d", c.ID), c.Lease, c.OpenTimeout, c.AcceptTimeout, c.RetryMin, c.RetryMax, c.MaxConnections, c.MaxPayloadBytes, c.WireBatchBytes, c.QoS, c.Access)
	}
	if got := show(must(Load(api.Options{}))); got != "[] 10s 10s 10s 100ms 2s 16384 1073741824 65535 true <nil>\n" {
		t.Errorf("the defaults are %s", got)
	}
	path := file(t, `{id: "a0102", connect: {retry: {period_init_ms: {peer: 5}, period_max_ms: 6}}, access_control: {enabled: false},
		transport: {unicast: {open_timeout: 2, accept_timeout: 3, max_sessions: 7, qos: {enabled: false}},
			link: {tx: {lease: 1000, batch_size: 900}, rx: {max_message_size: 800}}}}`)
	if got := show(must(Load(api.Options{File: path, MaxPayloadBytes: 5000}))); got != "[2 1 10] 1s 2ms 3ms 5ms 6ms 7 800 900 false <nil>\n" {
		t.Errorf("the file gives %s", got)
	}
	if c := must(Load(api.Options{File: path, MaxPayloadBytes: 50, MaxConnections: 2})); c.MaxPayloadBytes != 50 || c.MaxConnections != 2 || c.Lease != time.Second {
		t.Errorf("with options it gives %s", show(c))
	}
}

// nested spells "a/b" and a value as {a: {b: value}}.
func nested(path, value string) string {
	return "{" + strings.ReplaceAll(path, "/", ": {") + ": " + value + strings.Repeat("}", 1+strings.Count(path, "/"))
}

func TestWhatNeedsTheFullEditionIsRefusedByNameUnlessItIsOff(t *testing.T) {
	for path, values := range map[string][2]string{
		"scouting/multicast/enabled":            {"false", "true"},
		"scouting/gossip/enabled":               {"false", "true"},
		"adminspace/enabled":                    {"false", "true"},
		"transport/unicast/lowlatency":          {"false", "true"},
		"connect/exit_on_failure":               {"false", "true"},
		"timestamping/drop_future_timestamp":    {"false", "true"},
		"transport/auth/pubkey/known_keys_file": {"null", `"keys"`},
		"transport/auth/pubkey/private_key_pem": {"null", `"hunter2"`},
		"namespace":                             {"null", `"site"`},
		"region_name":                           {"null", `"north"`},
		"routing/peer/mode":                     {`"peer_to_peer"`, `"linkstate"`},
		"gateway/south":                         {`"auto"`, "[{}]"},
		"low_pass_filter":                       {"[]", "[{size_limit: 1}]"},
		"downsampling":                          {"[]", "[{}]"},
		"qos/network":                           {"[]", "[{}]"},
		"plugins":                               {"{}", "{rest: {}}"},
	} {
		if _, err := Load(api.Options{File: file(t, nested(path, values[0]))}); err != nil {
			t.Error(err)
		}
		_, err := Load(api.Options{File: file(t, nested(path, values[1]))})
		wantError(t, err, path+": ")
		wantError(t, err, needsFullEdition)
	}
	for endpoint, want := range map[string]string{
		"quic/localhost:1":                 "quic " + needsFullEdition,
		"udp/localhost:1":                  "udp " + needsFullEdition,
		"ws/localhost:1":                   "ws " + needsFullEdition,
		"tcp/localhost:1#iface=lo":         "iface " + needsFullEdition,
		"tcp/localhost:1?prio=1-2":         `"prio" ` + needsFullEdition,
		"tcp/localhost:1#enable_mtls=true": "would protect nothing",
		"tls/localhost:1#mtls=hunter2":     `unknown option "mtls"`,
	} {
		_, err := Load(api.Options{Listen: []string{endpoint}})
		wantError(t, err, want)
	}
	_, err := Load(api.Options{Scouting: true})
	wantError(t, err, needsFullEdition)
}

func TestAnUnknownKeyIsRefusedInEveryObject(t *testing.T) {
	for _, row := range knownKeys {
		_, err := Load(api.Options{File: file(t, nested(row.path+"mistyped", `"hunter2"`))})
		wantError(t, err, row.path+`"mistyped": unknown key`)
	}
	_, err := Load(api.Options{File: file(t, `{"transport/auth": {}}`)})
	wantError(t, err, "unknown key")
}

func TestMistakesInAccessRulesAreNamed(t *testing.T) {
	const sound = `{access_control: {enabled: true, default_permission: "allow",
		rules: [{id: "r", permission: "deny", flows: ["ingress"], messages: ["put"], key_exprs: ["a/**"]}],
		subjects: [{id: "s", usernames: ["ann"]}], policies: [{rules: ["r"], subjects: ["s"]}]}}`
	if c := must(Load(api.Options{File: file(t, sound)})); len(c.Access.Subjects[0].Rules) != 1 {
		t.Errorf("the rules are %+v", c.Access)
	}
	for _, c := range [][3]string{
		{"true", `"true"`, "enabled: want true or false"},
		{`"allow"`, `"Deny"`, `default_permission: want "allow" or "deny"`},
		{`permission: "deny",`, "", "rules/0/permission"},
		{`"ingress"`, "", "flows: want a list that is not empty"},
		{`"put"`, `"push"`, `unknown "push"`},
		{"a/**", "a/**/*", "canonical"},
		{"usernames", "username", `subjects/0/"username": unknown key`},
		{`["ann"]`, "[]", "usernames: want a list that is not empty"},
		{`"ann"`, `" "`, "none of them blank"},
		{"usernames", "zids", "zids: want up to 32 digits"},
		{"usernames", "link_protocols", `unknown "ann"`},
		{`{id: "s", `, `{id: "s"}, {id: "s", `, `"s" is repeated`},
		{`["r"]`, `["x"]`, `no rule has the id "x"`},
		{`["s"]`, `["x"]`, `no subject has the id "x"`},
		{`, policies: [{rules: ["r"], subjects: ["s"]}]`, "", "policies: missing"},
		{`["r"], subjects: ["s"]`, "[" + strings.Repeat(`"r",`, 1100) + "], subjects: [" + strings.Repeat(`"s",`, 1100) + "]", "over the limit"},
	} {
		_, err := Load(api.Options{File: file(t, strings.Replace(sound, c[0], c[1], 1))})
		wantError(t, err, c[2])
	}
}
