// The command line itself: help, wrong usage, check-config and status.

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

func TestCLIEveryVerbHasHelpWhoseExamplesParse(t *testing.T) {
	t.Parallel()
	_, list, _ := strings.Cut(cliRun(t, "--help").want(0).stdout, "Verbs:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	for _, verb := range strings.Fields("serve status send recv pending drop losses verify inspect check-config") {
		if !strings.Contains(list, "  "+verb+" ") {
			t.Errorf("the overview lacks %s:\n%s", verb, list)
		}
	}
	for line := range strings.Lines(list) {
		verb := strings.Fields(line)[0]
		examples := regexp.MustCompile(`(?m)^  slimhub (`+verb+` ?[^|<>\n]*)`).FindAllStringSubmatch(cliRun(t, "help", verb).want(0).stdout, -1)
		if len(examples) == 0 {
			t.Errorf("the help of %s has no example", verb)
		}
		for _, example := range examples {
			cliRun(t, append(strings.Fields(example[1]), "--help")...).want(0) // flags are parsed before --help is heeded
		}
	}
	if help := cliRun(t, "send", "-h").stdout; !strings.Contains(help, "does not encrypt") {
		t.Errorf("send's help:\n%s", help)
	}
	if out := cliRun(t, "--version").want(0).stdout; !regexp.MustCompile(`^slimhub \S+.*\n$`).MatchString(out) {
		t.Errorf("--version printed %q", out)
	}
}

func TestCLIWrongUsageExitsWith2(t *testing.T) {
	t.Parallel()
	for line, phrase := range map[string]string{
		"staus":                                 "did you mean status?",
		"serve --capacty 1G":                    "did you mean --capacity?",
		"--drain status":                        "goes first",
		"send":                                  "needs a FILE",
		"recv a b":                              "takes one DIR",
		"status --connect 127.0.0.1:1":          "PROTOCOL/HOST:PORT",
		"status --hub a/b":                      "--hub",
		"status --zenoh-config /nowhere/z.json": "/nowhere/z.json",
		"status --watch --check":                "choose one",
		"status --timeout 0":                    "--timeout",
		"recv -":                                "slimrelay recv -",
		"recv in --shared --no-confirm":         "cannot go with",
		"send - a -":                            "only once",
		"status --watch --interval 0":           "--interval",
	} {
		cliRun(t, strings.Fields(line)...).want(2, phrase)
	}
}

func TestCLIWrongSettingsAreAllNamedBeforeTheDiskIsTouched(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := cliWrite(t, dir+"/hub.toml", []byte("[storage]\ndb_path='ring'\ncapacty='1G'\n[zenoh]\nconfig='z.json5'\n[nhsp]\nlisten='127.0.0.1:0'\ntoken_file='token'"))
	before := cliFiles(t, dir)
	for _, verb := range []string{"serve", "check-config"} {
		cmd := exec.Command(hubproc.Program(t), verb, "--window", "0")
		cmd.Env = []string{"SLIMHUB_CONFIG=" + file, "SLIMHUB_TTL=soon"}
		r := cliRunCommand(t, cmd).want(2, file+": storage.capacty", file+": zenoh.config", file+": nhsp.token_file", "SLIMHUB_TTL", "--window")
		if lines := strings.Count(r.stderr, "\n"); lines != 5 || r.stdout != "" {
			t.Errorf("%s printed %d lines for 5 mistakes:\n%s%s", verb, lines, r.stdout, r.stderr)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != len(before) {
		t.Errorf("the folder now holds %v", entries)
	}
}

func TestCLICheckConfigShowsWhatZenohsFileSupplies(t *testing.T) {
	t.Parallel()
	file := cliWrite(t, t.TempDir()+"/z.json5", []byte(`{mode: "router", listen: {endpoints: ["tcp/127.0.0.1:1"]}}`))
	const cost = "holds up to 24034669 chunks, whose index takes 109.7 MB of memory"
	if out := cliRun(t, "check-config", "--smallest-chunk", "256").want(0).stdout; !strings.Contains(out, cost) {
		t.Errorf("check-config does not say %q:\n%s", cost, out)
	}
	out := cliRun(t, "check-config", "--zenoh-config", file, "--capacity", "2g").want(0).stdout
	for _, line := range []string{`mode = "router"`, `listen = \["tcp/127.0.0.1:1"\]`, `capacity = "2GiB" +# --capacity`} {
		if !regexp.MustCompile(`(?m)^` + line + `$`).MatchString(out) {
			t.Errorf("no line %s in:\n%s", line, out)
		}
	}
}

func TestCLIStatusShowsEveryHub(t *testing.T) {
	t.Parallel()
	a, b := hubproc.Start(t, "hub-a"), hubproc.Start(t, "hub-b", "--drain")
	_, files := cliOutbox(t, 3, 1024)
	cliSend(t, a, files...).want(0)
	both := []string{"status", "--connect", b.Endpoint, "--connect", a.Endpoint}

	table := cliRun(t, both...).want(0).stdout
	if !regexp.MustCompile(`^HUB .*\nhub-a +Normal +\d+% +64MiB +3 +3KiB +\S+ +no +0 .*\nhub-b +Draining .*\n\nhub-b: is draining.*\n$`).MatchString(table) {
		t.Errorf("the table is:\n%s", table)
	}
	var hubs []wire.Status
	if err := json.Unmarshal([]byte(cliRun(t, append(both, "--json", "--hub", "hub-a")...).want(0).stdout), &hubs); err != nil || len(hubs) != 1 || hubs[0].PendingBytes != 3072 {
		t.Errorf("--json gave %+v, %v", hubs, err)
	}
}

func TestCLIWatchGivesRatesAndOutlivesTheHub(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	watch := hubproc.Spawn(t, exec.Command(hubproc.Program(t), "status", "--watch", "--interval=50ms", "--connect", h.Endpoint))
	shows := func(what, pattern string) {
		t.Helper()
		hubproc.Eventually(t, what, func() bool { return regexp.MustCompile(pattern).MatchString(watch.Log()) })
	}
	shows("an idle hub", `(?m)^hub-a .* 0 +0$`)
	_, files := cliOutbox(t, 50, 100)
	cliSend(t, h, files...).want(0)
	shows("a rate of intake", `(?m)^hub-a .* [1-9]\d* +0$`)
	h.Stop()
	shows("the hub's absence", "no hub")
	watch.Stop()
	if strings.Contains(watch.Log(), "\x1b") {
		t.Error("escape codes went to a file")
	}
}

func TestCLIWithNoHubSaysWhereItLooked(t *testing.T) {
	t.Parallel()
	nobody := "tcp/" + hubproc.FreeAddress(t)
	_, files := cliOutbox(t, 1, 1)
	for _, args := range [][]string{{"status"}, {"send", files[0]}, {"recv", "--until-drained", filepath.Join(t.TempDir(), "in")}} {
		if out := cliRun(t, append(args, "--connect", nobody)...).want(1, "no hub", nobody).stdout; out != "" {
			t.Errorf("%s printed %q", args[0], out)
		}
	}
}
