// Certificates: reading the authority and the session's own, and judging the other side's.

package config

import (
	"cmp"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

func (c *Config) readAuthority(o tlsOptions) (*x509.CertPool, error) {
	const name = "root_ca_certificate"
	text, err := o.read(name)
	if text == nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	var latest time.Time // a file may hold an old authority beside its successor
	for block, rest := pem.Decode(withoutByteOrderMark(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			c.Warn("%s holds a certificate that cannot be read: %v", name, err)
			continue
		}
		pool.AddCert(certificate)
		if certificate.NotAfter.After(latest) {
			latest = certificate.NotAfter
		}
	}
	if latest.IsZero() {
		return nil, errors.New(name + " holds no certificate in PEM form")
	}
	c.noteExpiry(o.describe(name), latest)
	return pool, nil
}

// readOwnCertificate lets a hub start with one that has expired, since it may have other ways in and data to keep.
func (c *Config) readOwnCertificate(e *Endpoint, o tlsOptions, side string) error {
	name, keyName := side+"_certificate", side+"_private_key"
	chain, chainErr := o.read(name)
	key, keyErr := o.read(keyName)
	if err := errors.Join(chainErr, keyErr); err != nil {
		return err
	}
	if chain == nil || key == nil {
		return fmt.Errorf("it needs %s and %s, %w", name, keyName, errNotGiven)
	}
	pair, err := tls.X509KeyPair(withoutByteOrderMark(chain), withoutByteOrderMark(key))
	if err != nil {
		return fmt.Errorf("%s and %s: %w", name, keyName, err)
	}
	e.TLS.Certificates = []tls.Certificate{pair}
	for _, der := range pair.Certificate {
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		c.noteExpiry(o.describe(name), certificate.NotAfter)
	}
	leaf := pair.Leaf
	switch now := time.Now(); {
	case now.After(leaf.NotAfter) && !c.options.Hub && side == "connect" && len(c.options.Connect) > 0:
		return fmt.Errorf("%s expired on %s", o.describe(name), leaf.NotAfter.Format(time.RFC3339))
	case now.Before(leaf.NotBefore):
		c.Warn("%s is not valid until %s: check the clock", o.describe(name), leaf.NotBefore.Format(time.RFC3339))
	}
	usage := map[string]x509.ExtKeyUsage{"listen": x509.ExtKeyUsageServerAuth, "connect": x509.ExtKeyUsageClientAuth}[side]
	if err := checkAsZenoh([][]*x509.Certificate{{leaf}}, usage); err != nil {
		c.Warn("%s will be refused by the other side: %v", o.describe(name), err)
	}
	e.Unnamed = leaf.Subject.CommonName == ""
	if e.Unnamed {
		c.Warn("%s has no common name, which crashes a program on libzenohc 1.7 that is shown it", o.describe(name))
	}
	return nil
}

// noteExpiry keeps the earliest expiry, and warns of one that has passed.
func (c *Config) noteExpiry(certificate string, expiry time.Time) {
	if c.CertificateExpiry.IsZero() || expiry.Before(c.CertificateExpiry) {
		c.CertificateExpiry = expiry
	}
	if time.Now().After(expiry) {
		c.Warn("%s expired on %s", certificate, expiry.Format(time.RFC3339))
	}
}

func (o tlsOptions) describe(name string) string {
	return strings.TrimSpace(name + " " + o[name+"_file"])
}

// checkAsZenoh refuses the other side's certificates where Zenoh would and package x509 does not.
// One sound chain is enough. Each begins with the other side's own certificate, and ends with a root.
func checkAsZenoh(chains [][]*x509.Certificate, usage x509.ExtKeyUsage) (err error) {
	for _, chain := range chains {
		err = checkLeaf(chain[0])
		for i, certificate := range chain {
			err = cmp.Or(err, checkKeySize(certificate))
			if i == 0 || i < len(chain)-1 {
				err = cmp.Or(err, checkUsage(certificate, usage))
			}
		}
		if err == nil {
			break
		}
	}
	return err
}

func checkLeaf(certificate *x509.Certificate) error {
	if certificate.IsCA {
		return errors.New("the certificate is an authority's (CA:TRUE), and cannot stand for a machine")
	}
	return nil
}

func checkKeySize(certificate *x509.Certificate) error {
	const bitsMin = 2048
	if key, ok := certificate.PublicKey.(*rsa.PublicKey); ok && key.N.BitLen() < bitsMin {
		return fmt.Errorf("a certificate has an RSA key of %d bits, and at least %d are needed", key.N.BitLen(), bitsMin)
	}
	return nil
}

// checkUsage does not take anyExtendedKeyUsage to stand for the others.
func checkUsage(certificate *x509.Certificate, usage x509.ExtKeyUsage) error {
	if len(certificate.ExtKeyUsage)+len(certificate.UnknownExtKeyUsage) > 0 && !slices.Contains(certificate.ExtKeyUsage, usage) {
		return errors.New("a certificate's extended key usage must name serverAuth to listen, and clientAuth to dial")
	}
	return nil
}
