// Package authority makes the files that package creds reads. It touches no disk, and keeps no state.
//
// Certificates are valid from 1970, and for ever unless asked otherwise, because unattended nodes boot with
// no clock and cannot be visited. Only a router's can serve and only a member's can dial, so that no
// member can pose as the router.
package authority

import (
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"slimhub/internal/creds"
)

// Never is how X.509 says that a certificate does not expire.
var Never = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

// New makes the authority of a new fleet, whose members dial routers, such as "tls/router.example:7447".
func New(routers ...string) (*creds.File, error) {
	sealingKey, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	f := &creds.File{Member: creds.Member{Name: "authority", Generation: 1, Role: creds.Authority}}
	f.Routers = routers
	f.Sealing = creds.Sealing{PublicKey: sealingKey.PublicKey().Bytes(), PrivateKey: sealingKey.Bytes(), FleetSecret: make([]byte, 32)}
	_, _ = rand.Read(f.FleetSecret) // documented never to fail

	template := templateFor(f.Member, Never)
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign
	// A name of its own lets a refusal say "another authority", where equal names would give "a bad signature".
	template.Subject.Organization = []string{"fleet " + rand.Text()[:8]}
	f.Certificate, err = certify(template, nil)
	f.Root = f.Certificate.Leaf
	return f, err
}

// Issue makes the file of a member or a router, with no more keys than its role needs.
func Issue(authority *creds.File, m creds.Member, expiry time.Time) (*creds.File, error) {
	if err := creds.CheckName(m.Name); err != nil {
		return nil, err
	}
	f := &creds.File{Member: m, Fleet: creds.Fleet{Routers: authority.Routers}, Root: authority.Root}
	template := templateFor(m, expiry)
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	switch m.Role {
	case creds.Edge:
		f.PublicKey, f.OwnSecret = authority.PublicKey, authority.SecretOf(m.Name, m.Generation)
	case creds.Consumer:
		f.Sealing = authority.Sealing
	case creds.Monitor:
	case creds.Router:
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		nameHosts(template, f.Routers)
	default:
		return nil, fmt.Errorf("%q is not a role that can be issued", m.Role)
	}
	var err error
	f.Certificate, err = certify(template, &authority.Certificate)
	return f, err
}

func templateFor(m creds.Member, expiry time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: m.CommonName(), OrganizationalUnit: []string{string(m.Role)}},
		NotBefore: time.Unix(0, 0), NotAfter: expiry,
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
}

// nameHosts is for other Zenoh programs, which check a router's name.
func nameHosts(template *x509.Certificate, endpoints []string) {
	for _, endpoint := range endpoints {
		host, _, _ := net.SplitHostPort(strings.TrimPrefix(endpoint, "tls/"))
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
}

// certify makes a key, and a certificate for it. With no signer the certificate signs itself.
// P-256 is the one curve that every Zenoh can use, on microcontrollers too.
func certify(template *x509.Certificate, signer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, Leaf: leaf, PrivateKey: key}, err
}

// Encode returns the text of a file, which begins with a comment that says whose it is.
func Encode(f *creds.File) ([]byte, error) {
	key, keyErr := x509.MarshalPKCS8PrivateKey(f.Certificate.PrivateKey)
	fleet, fleetErr := json.Marshal(f.Fleet)
	if err := errors.Join(keyErr, fleetErr); err != nil {
		return nil, err
	}
	own, root := f.Certificate.Leaf.Raw, f.Root.Raw
	text := fmt.Appendf(nil, "# Keep this file secret. It holds the slimhub credentials of %s: role %s, generation %d, router %s\n",
		f.Name, f.Role, f.Generation, strings.Join(f.Routers, " and "))
	for _, block := range []*pem.Block{
		{Type: "CERTIFICATE", Bytes: own}, {Type: "CERTIFICATE", Bytes: root}, {Type: "PRIVATE KEY", Bytes: key},
		{Type: creds.FleetBlock, Bytes: creds.WithChecksum(own, root, fleet)},
	} {
		text = append(text, pem.EncodeToMemory(block)...)
	}
	return text, nil
}
