package nhsp

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestCheck(t *testing.T) {
	token := writeFile(t, testToken)
	for _, c := range []struct {
		options Options
		problem string
	}{
		{Options{Addr: "127.0.0.1:1"}, ""},
		{Options{Addr: "[::1]:1"}, ""},
		{Options{Addr: "LocalHost:1"}, ""},
		{Options{Addr: ":1", TokenFile: token}, ""},
		{Options{Addr: ":1"}, "not a loopback address"},
		{Options{Addr: "0.0.0.0:1"}, "not a loopback address"},
		{Options{Addr: "edge.example:1"}, "not a loopback address"},
		{Options{Addr: "7448"}, "missing port"},
		{Options{Addr: "127.0.0.1:1", TokenFile: writeFile(t, "\r\n")}, "is empty"},
		{Options{Addr: "127.0.0.1:1", CertFile: token}, "required with a certificate"},
		{Options{Addr: "127.0.0.1:1", CertFile: token, KeyFile: token}, "PEM"},
	} {
		if err := Check(c.options); (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%+v gave %v, want %q", c.options, err, c.problem)
		}
	}
}

func TestTakenPortIsNamed(t *testing.T) {
	f := newFixture(t)
	if _, err := Start(f.hub, Options{Addr: f.Addr().String()}); err == nil || !strings.Contains(err.Error(), "already in use") {
		t.Errorf("got %v", err)
	}
}

func TestTLS(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})

	f := newFixture(t, func(s *setup) {
		s.node.CertFile = writeFile(t, string(certificatePEM))
		s.node.KeyFile = writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	})
	if plain, err := f.client.Get(f.url + "/sync/events"); err == nil && plain.StatusCode != 400 {
		t.Errorf("plain HTTP got %s", plain.Status)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificatePEM)
	f.url, f.client.Transport = "https://"+f.Addr().String(), &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true}
	f.store(1, 100<<10)
	if page := f.ok("GET /sync/events"); len(page.Events) != 1 {
		t.Errorf("got %.100s", page.body)
	}
}
