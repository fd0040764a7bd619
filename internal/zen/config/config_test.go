// What both engines share: precedence, endpoints, passwords and certificates.

package config

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"slimhub/internal/testing/testcert"
	"slimhub/internal/zen/api"
)

var file = testcert.File

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func withDictionary(t *testing.T, text string) string {
	return file(t, fmt.Sprintf(`{transport: {auth: {usrpwd: {dictionary_file: %q}}}}`, file(t, text)))
}

// wantError also checks that the error keeps the secret, which in these tests is always hunter2.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("want %q, got %v", want, err)
	}
}

func TestOptionsWinOverTheFileAndTheFileOverDefaults(t *testing.T) {
	a, b, none, standard := []string{"tcp/127.0.0.1:1"}, []string{"tcp/127.0.0.1:2"}, []string{}, []string{api.DefaultEndpoint}
	router := file(t, `{mode: "router", listen: {endpoints: ["tcp/127.0.0.1:1"]}, connect: {endpoints: {router: ["tcp/127.0.0.1:2"]}}}`)
	sample := file(t, `{listen: {endpoints: {router: ["tcp/[::]:7447"], peer: ["tcp/[::]:0"]}}}`)
	for _, c := range []struct {
		o    api.Options
		want api.Settings
	}{
		{api.Options{}, api.Settings{Mode: "peer", Listen: none, Connect: standard}},
		{api.Options{Scouting: true}, api.Settings{Mode: "peer", Listen: none, Connect: none}},
		{api.Options{Hub: true}, api.Settings{Mode: "peer", Listen: standard, Connect: none}},
		{api.Options{Hub: true, File: sample}, api.Settings{Mode: "peer", Listen: standard, Connect: none}},
		{api.Options{Hub: true, File: file(t, `{listen: {endpoints: []}}`)}, api.Settings{Mode: "peer", Listen: none, Connect: none}},
		{api.Options{Hub: true, File: router}, api.Settings{Mode: "router", Listen: a, Connect: b}},
		{api.Options{Hub: true, File: router, Mode: "peer", Listen: b}, api.Settings{Mode: "peer", Listen: b, Connect: none}},
		{api.Options{Hub: true, File: router, Mode: "client", Connect: b}, api.Settings{Mode: "client", Listen: none, Connect: b}},
	} {
		if got := must(Merge(c.o)).Settings; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v gives %+v", c.o, got)
		}
	}
}

func TestUnprotectedEndpoints(t *testing.T) {
	ca := testcert.New(t)
	hub := ca.Issue("hub")
	local := []string{"tcp/127.0.0.9:1", "tcp/[::1]:1", "tcp/LocalHost:1", "unixsock-stream//run/s"}
	exposed := []string{"tcp/0.0.0.0:1", "tls/[::]:1#enable_mtls=false", "tls/hub.example:1"}
	for path, want := range map[string][]string{
		ca.ZenohFile(hub, false): exposed,
		ca.ZenohFile(hub, true):  exposed[:2],
		file(t, fmt.Sprintf(`{transport: {%s, auth: {usrpwd: {dictionary_file: %q}}}}`, ca.Link(hub, false), file(t, "\r\nuser:secret\r\n"))): nil,
	} {
		if got := must(Merge(api.Options{Listen: slices.Concat(local, exposed), File: path})); !slices.Equal(got.Unprotected, want) {
			t.Errorf("got %q, want %q", got.Unprotected, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	ca, secured := testcert.New(t), []string{"tls/127.0.0.1:1"}
	mismatched := ca.Issue("hub")
	mismatched.KeyFile = ca.KeyFile
	for want, o := range map[string]api.Options{
		`mode "hub"`:                              {Mode: "hub"},
		"PROTOCOL/HOST:PORT":                      {Listen: []string{"127.0.0.1:7447#listen_private_key_raw=hunter2"}},
		"missing port":                            {Connect: []string{"tcp/localhost"}},
		"up to 65535":                             {Listen: []string{"tcp/localhost:70000"}},
		`"enable_mtls" is repeated`:               {Listen: []string{"tls/localhost:1#enable_mtls=true;enable_mtls=false"}},
		"enable_mtls: want true":                  {Listen: []string{"tls/localhost:1#enable_mtls=yes"}},
		"needs root_ca_certificate":               {Hub: true, Listen: []string{"tls/localhost:1#enable_mtls=true"}},
		"needs listen_certificate":                {Hub: true, Listen: secured},
		"does not match":                          {Listen: secured, File: ca.ZenohFile(mismatched, false)},
		"holds no certificate":                    {Connect: []string{"tls/localhost:1#root_ca_certificate_raw=hunter2"}},
		"root_ca_certificate: /dev/null is empty": {Connect: []string{"tls/localhost:1#root_ca_certificate_file=/dev/null"}},
		"expired on":                              {Connect: secured, File: ca.ZenohFile(ca.IssueUntil("sender", time.Now().Add(-time.Hour)), true)},
		"does not allow tcp":                      {Hub: true, File: file(t, `{transport: {link: {protocols: ["tls"]}}}`)},
		"no such file":                            {File: filepath.Join(t.TempDir(), "absent")},
		"is a directory":                          {File: t.TempDir()},
		"over the limit":                          {File: "/dev/zero"},
		"is empty":                                {File: withDictionary(t, " \r\n\n")},
		"line 2: want USER":                       {File: withDictionary(t, "a:b\nhunter2\n")},
		"byte order mark":                         {File: withDictionary(t, "\ufeffa:b\n")},
	} {
		_, err := Merge(o)
		wantError(t, err, want)
	}
	for text, want := range map[string]string{
		"":                                  "not JSON5",
		"{mode: ":                           "line 1: not JSON5",
		"{\n\npassword: hunter2}":           "line 3: not JSON5",
		"{} /* open":                        "not JSON5",
		"[]":                                "want an object",
		"\xff\xfe{\x00}\x00":                "UTF-8",
		strings.Repeat("[", 1e6):            "nested over 32",
		"{transport: {},\n'transport': {}}": `line 2: the key "transport" is repeated`,
		`{transport: {auth: "hunter2"}}`:    "transport/auth: want an object",
		`{listen: {endpoints: "tcp/localhost:1"}}`:                               "listen/endpoints: want a list",
		`{listen: {endpoints: {pear: []}}}`:                                      `"pear": unknown key`,
		`{transport: {link: {tls: {enable_mtls: "true"}}}}`:                      "enable_mtls: want true or false",
		`{transport: {link: {tls: {listen_private_key: "absent.pem"}}}}`:         "listen_private_key: open absent.pem",
		`{transport: {auth: {usrpwd: {password: "hunter2"}}}}`:                   "both a user and a password",
		`{transport: {link: {tls: {listen_private_key: "-----BEGIN hunter2"}}}}`: "not its text",
	} {
		_, err := Merge(api.Options{File: file(t, text)})
		wantError(t, err, want)
	}
}

func TestEachOfAHubsFlagsPassesByItself(t *testing.T) {
	secured := []string{"tls/127.0.0.1:1#enable_mtls=true"}
	onlyTLS := file(t, `{transport: {link: {protocols: ["tls"]}}}`)
	for _, o := range []api.Options{{Listen: secured}, {Connect: secured}, {File: onlyTLS}} {
		c := must(Load(o))
		if len(c.Connect) != len(o.Connect) {
			t.Errorf("%+v connects to %q", o, c.Connect)
		}
		for _, e := range c.Listeners {
			_, err := e.TLS.GetConfigForClient(nil)
			wantError(t, err, "needs root_ca_certificate")
		}
	}
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{
		"\ufeff// saved on Windows\r\n{\r\n\tmode: 'router', // it's {mine}: \"\r\n}\r\n",
		"/* a: [ */{\u00a0\"mode\" /**/ : \"router\", metadata: {a: 'x//y', b: {a: '\\':'}, c: [0x10, .5,],}} // no line end",
	} {
		if c, err := Load(api.Options{File: file(t, text)}); err != nil || c.Mode != "router" {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	ca, secured := testcert.New(t), []string{"tls/127.0.0.1:1"}
	expired, empty := ca.IssueUntil("hub", time.Now().Add(-time.Hour)), file(t, "")
	for want, o := range map[string]api.Options{
		"":                                      {Listen: secured, File: ca.ZenohFile(ca.Issue("hub"), true)},
		expired.CertificateFile + " expired on": {Listen: secured, File: ca.ZenohFile(expired, true)},
		"no common name":                        {Listen: secured, File: ca.ZenohFile(ca.Issue(""), true)},
		"by --connect":                          {Connect: []string{"tcp/127.0.0.1:1"}, File: withDictionary(t, "a:b")},
		"by scouting":                           {Scouting: true, File: withDictionary(t, "a:b")},
		"line 2: the user is repeated":          {File: withDictionary(t, "a:b\na:c")},
		"pass for the other side":               {Connect: []string{secured[0] + "#verify_name_on_connect=false"}},
		"root_ca_certificate: " + empty + " is empty": {File: file(t, nested("transport/link/tls/root_ca_certificate", strconv.Quote(empty)))},
		"counts as not given":                         {File: file(t, nested("transport/link/tls/root_ca_certificate", `""`))},
		"lacks enabled: true":                         {File: file(t, `{access_control: {rules: []}}`)},
		"refused by the other side":                   {Listen: secured, File: ca.ZenohFile(ca.Identity, true)},
		"let no one in":                               {File: file(t, `{transport: {auth: {usrpwd: {user: "a", password: "b"}}}}`)},
	} {
		o.Hub = true
		if got := must(Merge(o)).Warnings; len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}

func TestAKeyInAnEndpointIsUsedAndNotShown(t *testing.T) {
	hub := testcert.New(t).Issue("hub")
	key := base64.StdEncoding.EncodeToString(must(os.ReadFile(hub.KeyFile)))
	c := must(Load(api.Options{Hub: true, Listen: []string{"tls/0.0.0.0:1#listen_certificate_file=" + hub.CertificateFile + ";listen_private_key_base64=" + key}}))
	if shown := fmt.Sprint(c.Settings, c.Listeners[0].Name); strings.Contains(shown, key[40:80]) || len(c.Unprotected) != 1 {
		t.Errorf("the settings are %s", shown)
	}
	if len(c.Listeners[0].TLS.Certificates) != 1 || !c.CertificateExpiry.Equal(hub.Expiry) {
		t.Errorf("the certificate expires at %v", c.CertificateExpiry)
	}
}
