// Certificates, passwords and uplinks that are wrong: nothing crashes, and each is named.

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/testcert"
	"slimhub/internal/zen"
)

func TestNetworkAClientCertificateWithNoCommonNameCrashesNothing(t *testing.T) {
	t.Parallel()
	ca := testcert.New(t)
	h := networkTLSHub(t, ca.ZenohFile(ca.Issue("hub"), true))
	if output := networkCheckConfig(t, h); strings.Contains(output, "no common name") == hubproc.SingleFile {
		t.Errorf("check-config says:\n%s", output)
	}
	h.Start()
	// The full edition's hub would not survive it, so its programs refuse to show it.
	status, output := networkSend(t, h, ca.ZenohFile(ca.Issue(""), true))
	if refused := status == 2 && strings.Contains(output, "no common name"); hubproc.SingleFile && status != 0 || !hubproc.SingleFile && !refused {
		t.Errorf("send exits with %d:\n%s", status, output)
	}
	h.Stop()
}

func TestNetworkAHubCertificateWithNoCommonNameCrashesNothing(t *testing.T) {
	t.Parallel()
	ca := testcert.New(t)
	h, sender := networkTLSHub(t, ca.ZenohFile(ca.Issue(""), true)), ca.ZenohFile(ca.Issue("sender"), true)
	h.Start()
	networkAwaitLog(t, h, "listen_certificate", "no common name")
	status, output := networkRun(t, "status", "--connect", h.Endpoint, "--zenoh-config", sender)
	if refused := status > 0 && strings.Contains(output, "no common name"); hubproc.SingleFile && status != 0 || !hubproc.SingleFile && !refused {
		t.Errorf("status exits with %d:\n%s", status, output)
	}
}

func TestNetworkAnExpiredCertificateOfItsOwnIsNamed(t *testing.T) {
	t.Parallel()
	ca := testcert.New(t)
	expired := ca.IssueUntil("hub", time.Now().Add(-time.Hour))
	file, want := ca.ZenohFile(expired, true), expired.CertificateFile+" expired on"
	h := networkTLSHub(t, file)
	if output := networkCheckConfig(t, h); !strings.Contains(output, want) {
		t.Errorf("check-config says:\n%s", output)
	}
	h.Start()
	networkAwaitLog(t, h, "WARN", want)
	if status, output := networkSend(t, h, file); status == 0 || !strings.Contains(output, want) {
		t.Errorf("send exits with %d:\n%s", status, output)
	}
}

func TestNetworkAnUplinkThatFailsItsCertificateCheckIsLoggedAndShown(t *testing.T) {
	t.Parallel()
	ca, other := testcert.New(t), testcert.New(t)
	router := networkTLSHub(t, other.ZenohFile(other.Issue("router"), false))
	router.Start()
	own := ca.Issue("hub")
	h := hubproc.Start(t, "hub-b", "--connect", router.Endpoint, "--zenoh-config", ca.ZenohFile(own, true))
	networkAwaitLog(t, h, "uplink is down", router.Endpoint, "unknown authority")
	status := h.WaitFor("the cause", func(s client.HubStatus) bool { return strings.Contains(s.UplinkProblem, "unknown authority") })
	if status.Uplinks != 1 || status.UplinksUp != 0 || status.CertificateExpiresAtS != own.Expiry.Unix() {
		t.Errorf("the status is %+v", status)
	}
}

func TestNetworkAnUplinkThatDiesIsLoggedAndShown(t *testing.T) {
	t.Parallel()
	router := hubproc.Start(t, "hub-r", "--mode=router")
	h := hubproc.Start(t, "hub-a", "--connect", router.Endpoint)
	p := newProbe(t, h.Endpoint)
	awaitUplinks := func(up int) (status client.HubStatus) {
		hubproc.Eventually(t, fmt.Sprint(up, " uplinks to be up"), func() bool {
			// The first reply is enough. On libzenohc 1.7 a get ends only by its timeout while the router is away.
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_ = p.Get(ctx, zen.Request{Key: "slim/hub-a/status"}, func(r zen.Reply) {
				status = client.HubStatus{}
				_ = json.Unmarshal(r.Payload, &status)
				cancel()
			})
			return status.Uplinks == 1 && status.UplinksUp == up
		})
		return status
	}
	awaitUplinks(1)
	networkAwaitLog(t, h, "uplink is up", router.Endpoint)
	router.Kill()
	networkAwaitLog(t, h, "uplink is down", router.Endpoint, "cause=")
	if problem := awaitUplinks(0).UplinkProblem; !strings.Contains(problem, router.Endpoint) {
		t.Errorf("the problem is %q", problem)
	}
	router.Start()
	awaitUplinks(1)
}

func TestNetworkADictionaryWithAnUplinkIsWarnedOf(t *testing.T) {
	t.Parallel()
	const want = "is asked for no password"
	file := testcert.File(t, fmt.Sprintf("{transport: {auth: {usrpwd: {dictionary_file: %q}}}}", testcert.File(t, "sender:secret")))
	h := hubproc.New(t, "hub-a", "--zenoh-config", file)
	if output := networkCheckConfig(t, h); strings.Contains(output, want) {
		t.Errorf("with no uplink, check-config says:\n%s", output)
	}
	h.Flags = append(h.Flags, "--connect", "tcp/"+hubproc.FreeAddress(t))
	if output := networkCheckConfig(t, h); !strings.Contains(output, want) {
		t.Errorf("check-config says:\n%s", output)
	}
	h.Start()
	networkAwaitLog(t, h, "WARN", want)
}
