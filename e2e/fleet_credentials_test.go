// Adding, revoking and rotating credentials, by the steps in docs/reference/certificates.md.

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
)

// A credentialsSite is a hub under mutual TLS, installed as the manual says.
type credentialsSite struct {
	*manualShell
	hub *hubproc.Hub
}

func newCredentialsSite(t *testing.T) credentialsSite {
	h := hubproc.New(t, "hub-a")
	h.Endpoint = strings.Replace(h.Endpoint, "tcp/", "tls/", 1)
	s := newManualShell(t, "tls/hub.example:7447", h.Endpoint, "IP:192.0.2.7", "IP:127.0.0.1")
	s.run(manualBlocks(t, certificatesPage, "Mutual TLS")[0])
	s.run("cp certs/*.pem certs/hub.key certs/sender.key certs/consumer.key examples/access/mtls/*.json5 etc/")
	h.Flags = append(h.Flags, "--zenoh-config", s.etc+"/hub.json5")
	h.Start()
	s.restart = func() {
		h.Stop()
		h.Start()
	}
	return credentialsSite{s, h}
}

// as runs a verb with the credentials in etc/{name}.json5.
func (s credentialsSite) as(name, verb string) cliResult {
	s.t.Helper()
	return s.try(fmt.Sprintf("slimhub %s --zenoh-config etc/%s.json5 --connect %s", verb, name, s.hub.Endpoint))
}

func (s credentialsSite) sendAs(name string) cliResult {
	s.t.Helper()
	s.run(fmt.Sprintf("echo %d > chunk", time.Now().UnixNano()))
	return s.as(name, "send chunk")
}

func TestFleetAMachineIsAddedAndRevokedByTheManual(t *testing.T) {
	t.Parallel()
	s := newCredentialsSite(t)
	s.run(manualBlocks(t, certificatesPage, "Adding a machine")[0])
	s.sendAs("sender-2").want(0)
	s.run(strings.ReplaceAll(manualBlocks(t, certificatesPage, "Adding a machine")[0], "sender", "consumer"))
	if listed := s.as("consumer-2", "recv in --until-drained").want(0).stdout; strings.Count(listed, "\n") != 1 {
		t.Errorf("the new consumer received %q", listed)
	}

	s.run(manualBlocks(t, certificatesPage, "Revoking a machine")[0])
	s.sendAs("sender-2").want(1, "no hub")
	s.as("sender-2", "status").want(1, "no role")
	s.sendAs("sender").want(0)
}

func TestFleetACertificateAndItsAuthorityAreRotatedByTheManual(t *testing.T) {
	t.Parallel()
	s := newCredentialsSite(t)
	renewal := manualBlocks(t, certificatesPage, "Renewing a certificate")[0]
	s.run("export DAYS=3\n" + renewal)
	if table := s.as("sender", "status --check").want(0).stdout; !strings.Contains(table, "hub-a: its certificate expires in 2d23h") {
		t.Errorf("three days before the expiry, status shows:\n%s", table)
	}
	s.run(renewal)
	if table := s.as("sender", "status").want(0).stdout; !strings.HasSuffix(table, " 824d23h\n") {
		t.Errorf("after the renewal, status shows:\n%s", table)
	}

	// This sender trusts both authorities, and never gets a new certificate.
	s.run(`cp certs/sender.pem etc/left.pem; cp certs/sender.key etc/left.key
		sed 's/sender\./left./; s/ca\.pem/both.pem/' etc/sender.json5 > etc/left.json5`)
	for step, block := range manualBlocks(t, certificatesPage, "Rotating the authority") {
		s.run(block + "\ncat certs/ca.pem new-certs/ca.pem > etc/both.pem")
		s.sendAs("sender").want(0)
		s.sendAs("left").want([]int{0, 0, 1}[step])
	}
	if listed := s.as("consumer", "recv in --until-drained").want(0).stdout; strings.Count(listed, "\n") != 5 {
		t.Errorf("of 5 chunks, the consumer received %q", listed)
	}
}

func TestFleetTheCertificateScriptRefusesWhatWouldDoHarm(t *testing.T) {
	t.Parallel()
	s := newManualShell(t)
	const script = "examples/access/mtls/make-certs.sh "
	s.run(script + "certs IP:127.0.0.1")
	before := cliFiles(t, s.dir+"/certs")
	for args, phrase := range map[string]string{
		"certs IP:127.0.0.1":            "exists",
		"--add certs sender":            "use --renew",
		"--add certs ../sender":         "is not a name",
		"--add certs 'a/O=b'":           "is not a name",
		"--add certs hub-b hub.example": "is not a list of hosts",
		"--add certs hub-b IP:300":      "cannot make hub-b's certificate",
		"--add bin sender":              "has no ca.key",
		"--renew certs ca":              "the authority's name",
		"--renew certs nobody":          "use --add",
	} {
		s.try(script+args).want(1, phrase)
	}
	s.try("DAYS=soon "+script+"--renew certs hub").want(1, "cannot make hub's certificate")
	s.try(script+"--add certs").want(2, "usage")
	cliWantFiles(t, s.dir+"/certs", before)
}
