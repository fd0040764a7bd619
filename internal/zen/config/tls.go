// TLS: each endpoint's settings, from its own options and the file's, with Zenoh's meaning.

package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Each of tlsMaterial is PEM. The file gives it by NAME (a path) or NAME_base64, and an endpoint by NAME_file, NAME_base64 or NAME_raw.
var (
	tlsMaterial = []string{"root_ca_certificate", "listen_private_key", "listen_certificate", "connect_private_key", "connect_certificate"}
	tlsFlags    = []string{"enable_mtls", "verify_name_on_connect", "close_link_on_expiration"}
)

var errNotGiven = errors.New("under transport/link/tls in the Zenoh file")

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
			if e.Protocol != "tls" && e.Protocol != "quic" {
				continue
			}
			options := tlsOptions{"verify_name_on_connect": "true"}
			for _, layer := range []tlsOptions{shared, e.options} {
				for name, value := range layer {
					options[name] = value
				}
			}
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
			if _, err := options.read(name); err != nil {
				return nil, err
			}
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
	e.TLS = &tls.Config{MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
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
		}
		return c.readOwnCertificate(e, o, "listen")
	}
	e.TLS.ServerName = e.host
	e.TLS.InsecureSkipVerify = true // VerifyConnection does it all
	e.AnyName = o["verify_name_on_connect"] == "false"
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
		_, err := state.PeerCertificates[0].Verify(options)
		if authority != nil && checkName && errors.As(err, new(x509.UnknownAuthorityError)) {
			options.Roots = nil
			if _, publicErr := state.PeerCertificates[0].Verify(options); publicErr == nil {
				return nil
			}
		}
		return err
	}
}
