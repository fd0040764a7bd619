// Package testcert issues certificates, and writes the Zenoh files that use them.
// Only tests import it. It imports nothing of slimhub, and an Authority does not change once it is made.
package testcert

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// An Authority signs certificates for 127.0.0.1. Its own lasts for a year.
type Authority struct {
	Identity
	tb testing.TB
}

// An Identity is a certificate and its key, as PEM files.
type Identity struct {
	CertificateFile, KeyFile string
	Expiry                   time.Time

	certificate *x509.Certificate
	key         crypto.Signer
}

// New makes an authority whose files end with the test.
func New(tb testing.TB) Authority {
	a := Authority{tb: tb}
	a.Identity = a.sign(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority " + rand.Text()}, NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return a
}

// Issue signs a certificate that lasts for a day. The name may be empty.
func (a Authority) Issue(name string) Identity {
	return a.IssueUntil(name, time.Now().Add(24*time.Hour))
}

// IssueUntil signs a certificate for either side of a link.
func (a Authority) IssueUntil(name string, expiry time.Time) Identity {
	return a.sign(nil, leaf(name, expiry))
}

// IssueOdd signs a certificate that change has been at. A nil key is a new one.
func (a Authority) IssueOdd(key crypto.Signer, change func(*x509.Certificate)) Identity {
	template := leaf("odd", time.Now().Add(24*time.Hour))
	change(template)
	return a.sign(key, template)
}

func leaf(name string, expiry time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{"test"}}, NotAfter: expiry,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
}

func (a Authority) sign(key crypto.Signer, template *x509.Certificate) Identity {
	check := func(err error) {
		if err != nil {
			a.tb.Fatal(err)
		}
	}
	if key == nil {
		var err error
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		check(err)
	}
	template.NotBefore = time.Now().AddDate(0, 0, -7)
	parent, signer := a.certificate, a.key
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	check(err)
	certificate, err := x509.ParseCertificate(der)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	return Identity{
		CertificateFile: File(a.tb, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		KeyFile:         File(a.tb, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))),
		Expiry:          certificate.NotAfter, certificate: certificate, key: key,
	}
}

// Link is the "link: {...}" of a Zenoh file that trusts a, and shows own whether it listens or dials.
func (a Authority) Link(own Identity, mutual bool) string {
	return fmt.Sprintf(`link: {tls: {enable_mtls: %v, root_ca_certificate: %q,
		listen_certificate: %[3]q, listen_private_key: %[4]q, connect_certificate: %[3]q, connect_private_key: %[4]q}}`,
		mutual, a.CertificateFile, own.CertificateFile, own.KeyFile)
}

// ZenohFile writes a Zenoh file that holds only [Authority.Link].
func (a Authority) ZenohFile(own Identity, mutual bool) string {
	return File(a.tb, "{transport: {"+a.Link(own, mutual)+"}}")
}

// File writes text to a new file that ends with the test, and returns its path.
func File(tb testing.TB, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}
