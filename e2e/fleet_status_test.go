// The status verb as a check on a fleet.

package e2e

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

func fleetWantLines(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(text) {
			t.Errorf("no line matches %s in:\n%s", pattern, text)
		}
	}
}

func fleetDecode[T any](t *testing.T, r cliResult) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, r.stdout)
	}
	return value
}

func TestFleetStatusGivesARowAndAReasonForWhatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	h, dead := hubproc.Start(t, "hub-a"), "tcp/"+hubproc.FreeAddress(t)
	status := func(args ...string) cliResult {
		return cliRun(t, append([]string{"status", "--timeout=1m", "--connect", h.Endpoint}, args...)...)
	}
	status("--check").want(0)

	fleetWantLines(t, status("--connect", dead).want(0).stdout, `hub-a +Normal`, dead+` +Absent +.*nothing listens`)
	fleetWantLines(t, status("--connect", dead, "--check").want(1, "the check failed for "+dead+"\n").stdout, `hub-a +Normal`, dead+` +Absent`)
	fleetWantLines(t, status("--hub=hub-a,hub-z").want(0).stdout, `hub-a +Normal`, `hub-z +Absent +.*not in reach`)
	status("--hub=hub-a,hub-z", "--check").want(1, "the check failed for hub-z\n")

	if hubs := fleetDecode[[]wire.Status](t, status("--connect", dead, "--json").want(0, dead)); len(hubs) != 1 || hubs[0].HubID != "hub-a" {
		t.Errorf("--json lists %+v", hubs)
	}
	findings := fleetDecode[[]struct {
		wire.Status
		Endpoint string
		Problems []string
	}](t, status("--connect", dead, "--json", "--check").want(1))
	if len(findings) != 2 || findings[0].HubID != "hub-a" || findings[0].Level != wire.Normal || len(findings[0].Problems) != 0 ||
		findings[1].Endpoint != dead || len(findings[1].Problems) != 1 {
		t.Errorf("--json --check lists %+v", findings)
	}

	h.Signal(syscall.SIGSTOP)
	fleetWantLines(t, status("--check", "--timeout=300ms").want(1).stdout, h.Endpoint+` +Absent +no answer within 300ms`)
}

func TestFleetCheckFailsOnAHubThatAnswersAndIsUnwell(t *testing.T) {
	t.Parallel()
	nobody := "tcp/" + hubproc.FreeAddress(t)
	full := hubproc.Start(t, "full", "--on-full=reject", "--capacity=2MiB", "--max-chunk=32KiB")
	_, files := cliOutbox(t, 64, 32<<10)
	sender := hubproc.Spawn(t, exec.Command(hubproc.Program(t), append([]string{"send", "--connect", full.Endpoint}, files...)...))
	endpoints := hubproc.Endpoints(full, hubproc.Start(t, "draining", "--drain"), hubproc.Start(t, "cut-off", "--connect", nobody),
		hubproc.Start(t, "same"), hubproc.Start(t, "same"), hubproc.Start(t, "well"))
	full.WaitFor("Critical", func(s wire.Status) bool { return s.Level == wire.Critical })
	sender.Kill()

	args := []string{"status", "--timeout=1m", "--connect", strings.Join(endpoints, ",")}
	oneLink := regexp.MustCompile(`(?m)^well +Normal .* 1 +- +-$`)
	hubproc.Eventually(t, "the count of links, which lags, to be the asker's one", func() bool {
		return oneLink.MatchString(cliRun(t, args...).want(0).stdout)
	})
	table := cliRun(t, append(args, "--check")...).want(1, "the check failed for cut-off, draining, full, same\n").stdout
	fleetWantLines(t, table, `full +Critical`, `draining +Draining`, `cut-off +Normal .* 0/1 +-$`, `well +Normal .* - +-$`,
		`cut-off: an uplink is down: .*`+nobody, `same: two hubs have this id`)
}

func TestFleetStatusShowsTheRealAgeBesideTheRunningAge(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	_, files := cliOutbox(t, 1, 10)
	cliSend(t, h, files...).want(0)
	h.Stop()
	time.Sleep(2 * time.Second) // the outage that the two ages differ by
	h.Start()
	fleetWantLines(t, cliRun(t, "status", "--connect", h.Endpoint).want(0).stdout, `hub-a .* \d+s\(([2-9]|\d\d)s\) `)
}

func TestFleetWatchFits80ColumnsAndKeepsARowForAHubThatHasGone(t *testing.T) {
	t.Parallel()
	longName := strings.Repeat("long-", 12) + "name"
	router := hubproc.Start(t, longName, "--mode=router", "--drain")
	behind := hubproc.Start(t, "hub-b", "--connect", router.Endpoint)
	watch := hubproc.Spawn(t, exec.Command(hubproc.Program(t), "status", "--watch", "--interval=50ms",
		"--connect", router.Endpoint, "--connect", "tcp/"+hubproc.FreeAddress(t)))
	for _, pattern := range []string{`hub-b +Normal`, `hub-b +Absent`} {
		hubproc.Eventually(t, pattern, func() bool { return regexp.MustCompile(pattern).MatchString(watch.Log()) })
		behind.Kill()
	}
	watch.Stop()
	fleetWantLines(t, watch.Log(), longName+`\n +Draining`)
	for line := range strings.SplitSeq(watch.Log(), "\n") {
		if len(line) > 80 {
			t.Fatalf("a line has %d columns:\n%s", len(line), line)
		}
	}
}
