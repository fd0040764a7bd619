// These tests load settings as an operator gives them: real files, variables and flags.

package settings

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"slimhub/internal/testing/manual"
)

func load(t *testing.T, environ []string, args ...string) (*Settings, Mistakes) {
	t.Helper()
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags := AddFlags(set)
	if err := set.Parse(JoinSwitches(set, args)); err != nil || set.NArg() > 0 {
		t.Fatalf("parse %q: %v, operands %q", args, err, set.Args())
	}
	return Load(flags, append([]string{"HOME=/home/op"}, environ...))
}

func mustLoad(t *testing.T, environ []string, args ...string) *Settings {
	t.Helper()
	s, mistakes := load(t, environ, args...)
	if mistakes != nil {
		t.Fatal(mistakes)
	}
	return s
}

func file(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "hub.toml")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func projectFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../../../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// values leaves out where the settings came from.
func values(s *Settings) Settings {
	bare := *s
	bare.Warnings, bare.sources = nil, nil
	return bare
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestFlagBeatsVariableBeatsFileBeatsDefault(t *testing.T) {
	name := file(t, "[delivery]\nwindow = 1\nwindow_bytes = '2MiB'\nredeliver_after = '3s'\n[zenoh]\nlisten = ['tcp/a:1']")
	s := mustLoad(t, []string{"SLIMHUB_CONFIG=" + name, "SLIMHUB_WINDOW=4", "SLIMHUB_WINDOW_BYTES=5MiB", "SLIMHUB_REDELIVER_AFTER="},
		"--window", "6", "--listen", "tcp/b:2", "--listen", "tcp/c:3", "--shared-key", "off", "--drain")
	wantEqual(t, "flag", s.Hub.WindowChunks, 6)
	wantEqual(t, "variable", s.Hub.WindowBytes, 5<<20)
	wantEqual(t, "file, under an empty variable", s.Hub.RedeliverAfter, 3*time.Second)
	wantEqual(t, "default", s.Hub.TTL, 7*24*time.Hour)
	wantEqual(t, "a list is replaced whole", s.Listen, []string{"tcp/b:2", "tcp/c:3"})
	wantEqual(t, "switches", []bool{s.SharedKey, s.Hub.Drain}, []bool{false, true})
}

func TestEverySettingHasItsOwnFieldAndThreeSpellings(t *testing.T) {
	texts := map[string]string{
		"hub-id": "x", "log-level": "warn", "log-format": "json", "data-dir": "/d", "capacity": "1GiB", "segment-size": "4MiB", "smallest-chunk": "256B",
		"max-chunk": "3KiB", "ttl": "1h", "ack-slots": "4096", "ack-ttl": "90m", "on-full": "reject", "low-mark": "50",
		"high-mark": "70", "critical-mark": "91", "exit-mark": "99", "min-free": "0", "drain": "on", "require-ring": "on", "window": "7",
		"window-bytes": "9MiB", "redeliver-after": "2s", "mode": "router", "listen": "tcp/a:1", "connect": "tcp/b:2",
		"uplink-rate": "9KiB", "scouting": "on", "shared-key": "off", "zenoh-config": "/z", "max-connections": "77", "frame-format": "postcard", "http": ":1", "nhsp": ":2",
		"nhsp-token-file": "/t", "nhsp-cert": "/c", "nhsp-key": "/k", "creds": "/e",
	}
	plain := mustLoad(t, nil)
	for _, def := range table {
		text := texts[def.flag]
		byFlag := mustLoad(t, nil, "--"+def.flag+"="+text)
		wantEqual(t, def.variable(), values(mustLoad(t, []string{def.variable() + "=" + text})), values(byFlag))
		wantEqual(t, def.key, values(mustLoad(t, nil, "-c", file(t, def.key+"='"+text+"'"))), values(byFlag))
		wantEqual(t, "printed and read back", values(mustLoad(t, nil, "-c", file(t, byFlag.TOML()))), values(byFlag))
		for _, other := range table {
			if changed := other.field(byFlag).toml() != other.field(plain).toml(); changed != (other == def) {
				t.Errorf("--%s: %s changed: %v", def.flag, other.flag, changed)
			}
		}
	}
}

func TestRustFileLoadsAsItIs(t *testing.T) {
	s := mustLoad(t, nil, "-c", "testdata/rust.toml")
	dir, _ := filepath.Abs("testdata/data/hub")
	wantEqual(t, "db_path is relative to the file", s.Hub.Dir, dir)
	wantEqual(t, "general", []string{s.HubID, s.LogLevel}, []string{"edge-hub-01", "debug"})
	wantEqual(t, "capacity", s.Hub.CapacityBytes, 20<<30)
	wantEqual(t, "marks", []int{s.Hub.LowMarkPct, s.Hub.HighMarkPct, s.Hub.CriticalMarkPct, s.Hub.ExitMarkPct}, []int{70, 92, 90, 95})
	wantEqual(t, "listen", s.Listen, []string{"tcp/127.0.0.1:7448"})
}

func TestFileAsPeopleTypeIt(t *testing.T) {
	clean := mustLoad(t, nil, "-c", file(t, "[storage]\ncapacity='1536MiB'\nttl='36h'\non_full='reject'\nhigh_mark=75\ndrain=true"))
	for _, text := range []string{
		"\ufeff[Storage]\r\n\r\nCapacity = ' 1.5 GB '\r\nTTL = '1D 12H'\r\non-full = 'Reject'\r\nhigh_mark = '75 %'\r\ndrain = 'Yes'\r\n",
		"storage = {disk_capacity_gb = 1.5, ttl = '1.5d', on_full = 'REJECT', high_watermark_pct = 75.0, drain = 1}",
		"[general]\nhub_id=''\n[storage]\ncapacity='1.5Gi'\nttl='2160m'\non_full='reject'\nhigh_mark='75'\ndrain='on'",
	} {
		wantEqual(t, text, values(mustLoad(t, nil, "-c", file(t, text))), values(clean))
	}
}

func TestAllMistakesComeAtOnceWithTheirSources(t *testing.T) {
	name := file(t, "ttl='1d'\n[storage]\ncapacty='1G'\ndb_path='/a'\ndata_dir='/b'\nlow_mark=0.6\ndrain=[]\n[delivery]\nwindow=0")
	_, mistakes := load(t, []string{"SLIMHUB_ON_FUL=reject", "SLIMHUB_ACK_TTL=60", "SLIMHUB_TEST_BIN=x", "SLIMHUB_PORT_7447_TCP=x"},
		"-c", name, "--hub-id", "status", "--mode", "client")
	wants := []string{
		name + ": storage.capacty: unknown key; did you mean storage.capacity?",
		name + ": storage.db_path: sets the same thing as storage.data_dir",
		name + ": storage.drain: has the wrong type",
		name + `: storage.low_mark: "0.6" is not a percentage`,
		name + ": ttl: unknown key; did you mean storage.ttl?",
		`SLIMHUB_ACK_TTL: "60" is not a time`,
		"SLIMHUB_ON_FUL: unknown variable; did you mean SLIMHUB_ON_FULL?",
		"--hub-id: ",
		`--mode: "client" is not one of [peer router]`,
		name + ": delivery.window: ",
	}
	if !slices.EqualFunc(mistakes, wants, func(m Mistake, want string) bool { return strings.HasPrefix(m.String(), want) }) {
		t.Errorf("got:\n%v\nwant:\n%s", mistakes, strings.Join(wants, "\n"))
	}
}

func TestAmbiguousAndAbsurdValuesAreRefused(t *testing.T) {
	for arg, want := range map[string]string{
		"--capacity=1,5G":             "not a size",
		"--capacity=nan G":            "not a size",
		"--capacity=-1G":              "not a size",
		"--capacity=99999999999999T":  "more than 1PiB",
		"--capacity=0":                "cannot be 0",
		"--min-free=0.5":              "add a unit",
		"--ttl=1M":                    "minutes or months",
		"--ttl=-1h":                   "not a time",
		"--ack-slots=1.048.576":       "not a whole number",
		"--data-dir=":                 "empty",
		"--data-dir=C:\ttemp":         "control character",
		"--http=9447":                 "HOST:PORT",
		"--http=http://localhost:1":   "HOST:PORT",
		"--listen=127.0.0.1:7447":     "PROTOCOL/HOST:PORT",
		"--connect=tcp://router:7447": "PROTOCOL/HOST:PORT",
		"--connect=tcp/router":        "PROTOCOL/HOST:PORT",
		"--config=/nowhere/hub.toml":  "no such file",
	} {
		flag, _, _ := strings.Cut(arg, "=")
		_, mistakes := load(t, nil, arg)
		if len(mistakes) != 1 || mistakes[0].Source != flag || !strings.Contains(mistakes[0].Problem, want) {
			t.Errorf("%s: got %q, want one mistake with %q", arg, mistakes, want)
		}
	}
}

func TestBrokenFileNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"[storage]\n\ncapacity = 10GiB":              "line 3: not valid TOML",
		"[storage]\non_full = reject":                "go in quotes",
		"\xff\xfe[\x00s\x00":                         "UTF-16",
		strings.Repeat("\n", fileBytesMax+1):         "larger than 64KiB",
		strings.Repeat("a.", 30000) + "a=1":          "not nested",
		strings.Repeat("a={\n", 15000):               "not nested",
		"a=" + strings.Repeat("{a.a.a.a.a=[\n", 200): "not nested",
	} {
		if _, mistakes := load(t, nil, "-c", file(t, text)); len(mistakes) != 1 || !strings.Contains(mistakes.Error(), want) {
			t.Errorf("%.40q: got %q, want %q", text, mistakes, want)
		}
	}
}

func TestEmptinessThatFallsBackToDefaultsIsWarnedOf(t *testing.T) {
	for text, want := range map[string]int{"": 1, "zenoh.listen = []": 1, "# all defaults": 0} {
		wantEqual(t, text, len(mustLoad(t, nil, "-s", "ring", "-c", file(t, text)).Warnings), want)
	}
}

// The unit sets STATE_DIRECTORY, and the shell in which an operator checks the unit's file does not.
func TestFileThatLeavesTheFolderToTheUserIsWarnedOf(t *testing.T) {
	warnings := mustLoad(t, []string{"HOME=/home/op"}, "-c", file(t, "# all defaults")).Warnings
	if len(warnings) != 1 || !regexp.MustCompile(`/home/op/.local/state/slimhub.*/var/lib/slimhub`).MatchString(warnings[0].Problem) {
		t.Errorf("got %q", warnings)
	}
	wantEqual(t, "under the unit", len(mustLoad(t, []string{"STATE_DIRECTORY=/var/lib/slimhub"}, "-c", file(t, "#")).Warnings), 0)
	wantEqual(t, "with no file", len(mustLoad(t, nil).Warnings), 0)
}

func TestDataDirNeverDependsOnTheWorkingDirectory(t *testing.T) {
	for want, environ := range map[string][]string{
		"/var/lib/a":                    {"STATE_DIRECTORY=/var/lib/a:/var/lib/b", "XDG_STATE_HOME=/x"},
		"/x/slimhub":                    {"XDG_STATE_HOME=/x"},
		"/home/op/.local/state/slimhub": {"XDG_STATE_HOME=relative"},
		"/home/op/ring":                 {"SLIMHUB_DB_PATH=~/ring", "STATE_DIRECTORY=/var/lib/a"},
	} {
		wantEqual(t, strings.Join(environ, " "), mustLoad(t, environ).Hub.Dir, want)
	}
	wantEqual(t, "--db-path", mustLoad(t, nil, "--db-path", "/d").Hub.Dir, "/d")
}

func TestAnyHostNameGivesAHubID(t *testing.T) {
	for host, want := range map[string]string{
		"edge-1.example": "edge-1.example", "hub": "host-hub", "": "host", "café *": "caf---", strings.Repeat("a", 70): strings.Repeat("a", 64),
	} {
		wantEqual(t, host, hubIDFor(host), want)
	}
}

func TestLoggerFollowsLevelAndFormat(t *testing.T) {
	var out strings.Builder
	log := mustLoad(t, nil, "--log-level=WARNING", "--log-format=json").Logger(&out)
	log.Info("quiet")
	log.Warn("loud", slog.Int("n", 1))
	if !regexp.MustCompile(`^\{.*"msg":"loud","n":1\}\n$`).MatchString(out.String()) {
		t.Errorf("logged %q", out.String())
	}
}

func TestExampleFileShowsEverySettingAtItsDefault(t *testing.T) {
	example := projectFile(t, "packaging/slimhub.toml")
	wantEqual(t, "as shipped", values(mustLoad(t, nil, "-c", file(t, example))), values(mustLoad(t, nil)))

	s := mustLoad(t, nil, "-c", file(t, regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(example, "$1")))
	wantEqual(t, "uncommented", values(s), values(mustLoad(t, nil, "--hub-id=hub-a", "-s", "/var/lib/slimhub")))
	for _, def := range table {
		if !s.IsSet(def.flag) {
			t.Errorf("the example lacks %s", def.key)
		}
	}
}

func TestManualTableOfSettings(t *testing.T) {
	rows := [][]string{{"Flag", "Key in the file", "Default", "Meaning"}}
	for _, def := range table {
		fallback := strings.Trim(def.field(defaults()).toml(), `"[]`)
		if fallback != "" {
			fallback = "`" + fallback + "`"
		}
		rows = append(rows, []string{"`--" + def.flag + "`", "`" + def.key + "`", fallback, def.help})
	}
	manual.Table(t, "reference/settings.md", "settings", rows)
}
