// Which certificates get in, and under which name. With libzenohc in the test, real Zenoh is the judge.

package conformance

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"strings"
	"testing"

	"slimhub/internal/testing/testcert"
	"slimhub/internal/zen/api"
)

func TestAnUnfitCertificateIsRefusedOnEitherSide(t *testing.T) {
	ca := testcert.New(t)
	sound := ca.Issue("sound")
	unfit := map[string]testcert.Identity{
		"authority": ca.IssueOdd(nil, func(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true }),
		"any_usage": ca.IssueOdd(nil, func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageAny} }),
		"short_key": ca.IssueOdd(must(rsa.GenerateKey(rand.Reader, 1024)), func(*x509.Certificate) {}),
	}
	eachEngine(t, func(t *testing.T, judge engine) {
		shower := engines[0] // libzenohc would not even load the short key
		for name, own := range unfit {
			for _, c := range []struct {
				side              string
				listener, dialler engine
				listens, dials    testcert.Identity
			}{{"dials", judge, shower, sound, own}, {"listens", shower, judge, own, sound}} {
				run(t, name+"_"+c.side, func(t *testing.T) {
					endpoint := endpointOf(t, "tls")
					c.listener.open(t, api.Options{Listen: endpoint, File: ca.ZenohFile(c.listens, true)})
					if _, err := c.dialler.try(api.Options{Mode: "client", Connect: endpoint, File: ca.ZenohFile(c.dials, true)}); !errors.Is(err, api.ErrTurnedAway) {
						t.Errorf("got %v", err)
					}
				})
			}
		}
	})
}

func TestCBCIsRefused(t *testing.T) {
	ca := testcert.New(t)
	eachEngine(t, func(t *testing.T, e engine) {
		endpoint := endpointOf(t, "tls")
		e.open(t, api.Options{Listen: endpoint, File: ca.ZenohFile(ca.Issue("hub"), false)})
		for suite, accepted := range map[uint16]bool{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256: true, tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA: false} {
			conn, err := tls.Dial("tcp", strings.TrimPrefix(endpoint[0], "tls/"), &tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{suite}})
			if (err == nil) != accepted {
				t.Errorf("%s: got %v", tls.CipherSuiteName(suite), err)
			}
			if err == nil {
				_ = conn.Close()
			}
		}
	})
}

func TestTheFirstOfTwoCommonNamesIsTheRole(t *testing.T) {
	ca := testcert.New(t)
	twice := ca.IssueOdd(nil, func(c *x509.Certificate) {
		commonName := func(name string) []pkix.AttributeTypeAndValue {
			return []pkix.AttributeTypeAndValue{{Type: []int{2, 5, 4, 3}, Value: name}}
		}
		c.Subject = pkix.Name{ExtraNames: append(commonName("first"), commonName("last")...)}
	})
	var rules, subjects, policies string
	for _, name := range []string{"first", "last"} {
		rules += fmt.Sprintf(`{id: %q, permission: "allow", key_exprs: [%[1]q], messages: ["query", "reply", "declare_queryable"]},`, name)
		subjects += fmt.Sprintf(`{id: %q, cert_common_names: [%[1]q]},`, name)
		policies += fmt.Sprintf(`{rules: [%q], subjects: [%[1]q]},`, name)
	}
	file := testcert.File(t, fmt.Sprintf(`{transport: {%s}, access_control: {enabled: true, rules: [%s], subjects: [%s], policies: [%s]}}`,
		ca.Link(ca.Issue("hub"), true), rules, subjects, policies))
	eachEngine(t, func(t *testing.T, e engine) {
		endpoint := endpointOf(t, "tls")
		must(e.open(t, api.Options{Listen: endpoint, File: file}).Serve("*", answer("yes")))
		client := engines[0].open(t, api.Options{Mode: "client", Connect: endpoint, File: ca.ZenohFile(twice, true)})
		if first, last := get(t, client, api.Request{Key: "first"}), get(t, client, api.Request{Key: "last"}); len(first) != 1 || len(last) != 0 {
			t.Errorf("as the first it gets %q, and as the last %q", first, last)
		}
	})
}
