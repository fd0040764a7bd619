// A fleet made by the built slimfleet, with its router on loopback.

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

type slimfleet struct {
	t testing.TB
	// address is the router's, and http its page's.
	dir, state, address, http string
	router                    *hubproc.Process
}

// newSlimfleet makes a fleet with these edges, a consumer called office and a monitor called screen.
func newSlimfleet(t testing.TB, edges ...string) *slimfleet {
	t.Helper()
	f := &slimfleet{t: t, dir: filepath.Join(t.TempDir(), "fleet"), state: t.TempDir(), address: hubproc.FreeAddress(t), http: hubproc.FreeAddress(t)}
	f.run("init", "--router", f.address)
	f.run("add", append(edges, "--role", "edge")...)
	f.run("add", "office", "--role", "consumer")
	f.run("add", "screen", "--role", "monitor")
	return f
}

func (f *slimfleet) command(verb string, args ...string) *exec.Cmd {
	return exec.Command(hubproc.Build(f.t, "slimhub/cmd/slimfleet"), append([]string{verb, f.dir}, args...)...)
}

func (f *slimfleet) run(verb string, args ...string) string {
	f.t.Helper()
	printed, err := f.command(verb, args...).CombinedOutput()
	if err != nil {
		f.t.Fatalf("slimfleet %s: %v\n%s", verb, err, printed)
	}
	return string(printed)
}

func (f *slimfleet) creds(name string) string { return filepath.Join(f.dir, name+".creds") }

func (f *slimfleet) serve() {
	f.t.Helper()
	f.router = hubproc.Spawn(f.t, f.command("serve", "--state", f.state, "--http", f.http))
	f.awaitLog("msg=ready")
}

func (f *slimfleet) awaitLog(text string) {
	f.t.Helper()
	hubproc.Eventually(f.t, fmt.Sprintf("the router to log %q", text), func() bool { return strings.Contains(f.router.Log(), text) })
}

// bare is how any Zenoh program would dial the router with a member's file, as plain PEM.
func (f *slimfleet) bare(file string) zen.Options {
	options := "#enable_mtls=true;root_ca_certificate_file=" + file + ";connect_certificate_file=" + file + ";connect_private_key_file=" + file
	return zen.Options{Mode: "client", Connect: []string{"tls/" + f.address + options}}
}

func (f *slimfleet) fetch(path string) string {
	f.t.Helper()
	response, err := http.Get("http://" + f.http + path)
	if err != nil {
		f.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		f.t.Fatalf("GET %s: %s, %v", path, response.Status, err)
	}
	return string(body)
}

// metric returns -1 for a series that is not served.
func (f *slimfleet) metric(series string) float64 {
	f.t.Helper()
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindStringSubmatch(f.fetch("/metrics"))
	if match == nil {
		return -1
	}
	value, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		f.t.Fatal(err)
	}
	return value
}
