//go:build cgo && !purego

package zenohc

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"slimhub/internal/zen/api"
)

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func withDictionary(t *testing.T, text string) string {
	return file(t, fmt.Sprintf(`{transport: {auth: {usrpwd: {dictionary_file: %q}}}}`, file(t, text)))
}

func TestEveryDefaultAppliesUnderAFileThatIsSilentOnIt(t *testing.T) {
	c := must(newConfig(api.Options{File: file(t, "\ufeff// saved on Windows\r\n{scouting: {delay: 1}}\r\n"), MaxPayloadBytes: 4096}))
	for key := range defaults {
		if !c.inFile(key) {
			t.Errorf("%s is still Zenoh's %s", key, c.text(key))
		}
	}
	for key, want := range map[string]string{
		"scouting/multicast/enabled": "false", "scouting/gossip/enabled": "false", "scouting/delay": "1",
		"transport/link/rx/max_message_size": "3149824", "listen/endpoints": "[]",
	} {
		if got := c.text(key); got != want {
			t.Errorf("%s is %s, want %s", key, got, want)
		}
	}
}

func TestScoutingIsOnOnlyWhenAsked(t *testing.T) {
	for _, o := range []api.Options{{Scouting: true}, {File: file(t, `{scouting: {multicast: {enabled: true}}}`)}} {
		if c := must(newConfig(o)); c.text("scouting/multicast/enabled") != "true" || len(c.Connect) > 0 {
			t.Errorf("%+v does not scout, or connects to %q", o, c.Connect)
		}
	}
}

func TestOptionsWinOverTheFileAndTheFileOverDefaults(t *testing.T) {
	a, b, none, standard := []string{"tcp/127.0.0.1:1"}, []string{"tcp/127.0.0.1:2"}, []string{}, []string{api.DefaultEndpoint}
	router := file(t, `{mode: "router", listen: {endpoints: ["tcp/127.0.0.1:1"]}, connect: {endpoints: {router: ["tcp/127.0.0.1:2"]}}}`)
	for _, c := range []struct {
		o    api.Options
		want api.Settings
	}{
		{api.Options{}, api.Settings{Mode: "peer", Listen: none, Connect: standard}},
		{api.Options{Hub: true}, api.Settings{Mode: "peer", Listen: standard, Connect: none}},
		{api.Options{Hub: true, File: file(t, `{listen: {endpoints: []}}`)}, api.Settings{Mode: "peer", Listen: none, Connect: none}},
		{api.Options{Hub: true, File: router}, api.Settings{Mode: "router", Listen: a, Connect: b}},
		{api.Options{Hub: true, File: router, Mode: "peer", Listen: b}, api.Settings{Mode: "peer", Listen: b, Connect: none}},
	} {
		if got, err := Check(c.o); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v gives %+v, %v", c.o, got, err)
		}
	}
}

func TestUnprotectedEndpoints(t *testing.T) {
	local := []string{"tcp/127.0.0.9:1", "tcp/[::1]:1", "tcp/LocalHost:1", "unixsock-stream//run/s"}
	exposed := []string{"tcp/0.0.0.0:1", "tls/[::]:1#enable_mtls=false", "tls/hub.example:1"}
	for path, want := range map[string][]string{
		"": exposed,
		file(t, `{transport: {link: {tls: {enable_mtls: true}}}}`): exposed[:2],
		withDictionary(t, "\r\nuser:secret\r\n"):                   nil,
	} {
		if got := must(Check(api.Options{Listen: slices.Concat(local, exposed), File: path})); !slices.Equal(got.Unprotected, want) {
			t.Errorf("got %q, want %q", got.Unprotected, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, o := range map[string]api.Options{
		`mode "hub"`:         {Mode: "hub"},
		"PROTOCOL/HOST:PORT": {Listen: []string{"127.0.0.1:7447"}},
		"missing port":       {Connect: []string{"tcp/localhost"}},
		"up to 65535":        {Listen: []string{"tcp/localhost:70000"}},
		"no such file":       {File: filepath.Join(t.TempDir(), "absent")},
		"lisen":              {File: file(t, `{lisen: {}}`)},
		"expected":           {File: file(t, `{mode: `)},
		"is empty":           {File: withDictionary(t, " \r\n\n")},
		"line 2":             {File: withDictionary(t, "a:b\nhunter2\n")},
		"byte order mark":    {File: withDictionary(t, "\ufeffa:b\n")},
		"listen_private_key": {File: file(t, `{transport: {link: {tls: {listen_private_key: "absent.pem"}}}}`)},
		"not supported":      {File: file(t, `{qos: {publication: [{key_exprs: ["a"], config: {congestion_control: "block_first"}}]}}`)},
	} {
		_, err := Check(o)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestPacedShortensThePutDeadlineUnlessTheFileSetsIt(t *testing.T) {
	const key = "transport/link/tx/queue/congestion_control/block/wait_before_close"
	own := file(t, `{transport: {link: {tx: {queue: {congestion_control: {block: {wait_before_close: 9}}}}}}}`)
	for want, o := range map[string]api.Options{"30000000": {}, "3000000": {Paced: true}, "9": {Paced: true, File: own}} {
		if got := must(newConfig(o)).text(key); got != want {
			t.Errorf("%+v gives %s, want %s", o, got, want)
		}
	}
}
