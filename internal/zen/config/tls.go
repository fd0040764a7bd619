// TLS: each endpoint's settings, from its own options and the file's, with Zenoh's meaning.

package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// Each of tlsMaterial is PEM. The file gives it by NAME (a path) or NAME_base64, and an endpoint by NAME_file, NAME_base64 or NAME_raw.
var (
	tlsMaterial = []string{"root_ca_certificate", "listen_private_key", "listen_certificate", "connect_private_key", "connect_certificate"}
	tlsFlags    = []string{"enable_mtls", "verify_name_on_connect", "close_link_on_expiration"}
)

// cipherSuites are those of TLS 1.2 that Zenoh has. Go would allow CBC as well.
var cipherSuites = []uint16{
	tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
	tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
}

var (
	errNotGiven = errors.New("under transport/link/tls in the Zenoh file")
	errEmpty    = errors.New("is empty")
)

// tlsOptions are named as an endpoint's are.
type tlsOptions map[string]string

func (c *Config) readCertificates() error {
	shared, err := c.tlsOptionsOfFile()
	if err != nil {
		return fmt.Errorf("zenoh config: %w", err)
	}
	for side, endpoints := range [][]Endpoint{c.Listeners, c.Uplinks} {
		for i := range endpoints {
			e := &endpoints[i]
			hooked := side == 0 && c.options.Gate != nil || side == 1 && c.options.Identity != nil
			if hooked && e.Text != "tls/"+e.Address {
				return fmt.Errorf("endpoint %q: these credentials need tls/HOST:PORT, with no options", e.Name)
			}
			if hooked || e.Protocol != "tls" && e.Protocol != "quic" {
				continue
			}
			options := tlsOptions{"verify_name_on_connect": "true"}
			maps.Copy(options, shared)
			maps.Copy(options, e.options)
			err := c.secure(e, options, side == 0)
			if errors.Is(err, errNotGiven) && c.options.File == "" && !c.options.Hub {
				// A hub checks each flag by itself, to blame the right one, and the certificate may be in its file.
				c.Warn("endpoint %q: %v", e.Name, err)
				e.TLS.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, err }
				e.TLS.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return nil, err }
			} else if err != nil {
				return fmt.Errorf("endpoint %q: %w", e.Name, err)
			}
		}
	}
	return nil
}

func (c *Config) tlsOptionsOfFile() (tlsOptions, error) {
	s, options := c.file.child("transport/link/tls"), tlsOptions{}
	for _, name := range tlsFlags {
		if s.value(name) != nil {
			options[name] = strconv.FormatBool(s.flag(name, false))
		}
	}
	for _, name := range tlsMaterial {
		path, encoded := s.text(name), s.text(name+"_base64")
		switch {
		case path != "" && encoded != "":
			s.fail(name, "give this or %s_base64, not both", name)
		case encoded != "":
			options[name+"_base64"] = encoded
		case path != "":
			options[name+"_file"] = path
			_, err := options.read(name)
			if errors.Is(err, errEmpty) { // it is an error once an endpoint needs it
				c.Warn("%v", err)
			} else if err != nil {
				return nil, err
			}
		case s.value(name) != nil || s.value(name+"_base64") != nil:
			c.Warn("%s is empty text, which counts as not given", name)
		}
	}
	return options, nil
}

// read returns nil for material that is not given.
func (o tlsOptions) read(name string) (text []byte, err error) {
	switch path := o[name+"_file"]; {
	case o[name+"_raw"] != "":
		text = []byte(o[name+"_raw"])
	case o[name+"_base64"] != "":
		text, err = base64.StdEncoding.DecodeString(o[name+"_base64"])
	case strings.Contains(path, "-----BEGIN"):
		err = errors.New("want a file's path, not its text")
	case path != "":
		text, err = readBounded(path)
		if err == nil && len(text) == 0 {
			err = fmt.Errorf("%s %w", path, errEmpty)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

func (c *Config) secure(e *Endpoint, o tlsOptions, listens bool) error {
	for _, name := range tlsFlags {
		if value, given := o[name]; given && value != "true" && value != "false" {
			return fmt.Errorf("%s: want true or false", name)
		}
	}
	e.Mutual, e.CloseOnExpiry = o["enable_mtls"] == "true", o["close_link_on_expiration"] == "true"
	e.TLS = &tls.Config{MinVersion: tls.VersionTLS12, CipherSuites: cipherSuites, SessionTicketsDisabled: true}
	if e.Mutual {
		e.TLS.MinVersion = tls.VersionTLS13
	}
	var authority *x509.CertPool
	var err error
	if e.Mutual || !listens {
		authority, err = c.readAuthority(o)
		if err != nil {
			return err
		}
	}
	if listens {
		if e.Mutual && authority == nil {
			return fmt.Errorf("enable_mtls needs root_ca_certificate, %w", errNotGiven)
		}
		if e.Mutual {
			e.TLS.ClientAuth, e.TLS.ClientCAs = tls.RequireAndVerifyClientCert, authority
			e.TLS.VerifyConnection = func(state tls.ConnectionState) error {
				return checkAsZenoh(state.VerifiedChains, x509.ExtKeyUsageClientAuth)
			}
		}
		return c.readOwnCertificate(e, o, "listen")
	}
	e.TLS.ServerName = e.host
	e.TLS.InsecureSkipVerify = true // VerifyConnection does it all
	e.AnyName = o["verify_name_on_connect"] == "false"
	if e.AnyName && authority == nil {
		c.Warn("endpoint %q: with verify_name_on_connect off and no root_ca_certificate, anyone with a public certificate can pass for the other side", e.Name)
	}
	e.TLS.VerifyConnection = verifier(authority, e.host, !e.AnyName)
	if !e.Mutual {
		return nil
	}
	// Go would otherwise hold back a certificate from another authority, and the hub's log could not name it.
	own := e.TLS
	own.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificates[0], nil }
	return c.readOwnCertificate(e, o, "connect")
}

// verifier trusts the public authorities beside the file's, as Zenoh does. With the name
// unchecked it trusts the file's alone, since anyone can get a public certificate for some name.
func verifier(authority *x509.CertPool, host string, checkName bool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: authority, Intermediates: x509.NewCertPool()}
		if checkName {
			options.DNSName = host
		}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		chains, err := state.PeerCertificates[0].Verify(options)
		if authority != nil && checkName && errors.As(err, new(x509.UnknownAuthorityError)) {
			options.Roots = nil
			if public, publicErr := state.PeerCertificates[0].Verify(options); publicErr == nil {
				chains, err = public, nil
			}
		}
		return cmp.Or(err, checkAsZenoh(chains, x509.ExtKeyUsageServerAuth))
	}
}
