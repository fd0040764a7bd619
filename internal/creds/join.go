// Turning a file into the options of a Zenoh session. Every program's --creds comes through here.

package creds

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	"slimhub/internal/zen"
)

// Lease is how long a hub and its router may each be silent. Each sends a keep-alive every quarter of it,
// which keeps a carrier's NAT open for about 0.75 MB a day.
const Lease = 2 * time.Minute

// The roles that can send, and those that can read and confirm. An edge does either on its own hub.
var (
	Senders = []Role{Edge}
	Readers = []Role{Edge, Consumer}
)

// Join returns o as the file at path changes it, and whose file that is. The file must be for one of roles,
// if any are given. With no path, nothing changes.
//
// A hub needs an edge's file, and dials the router, as a consumer or a monitor does. Any other program
// with an edge's file talks to the hub on its own machine, since the router lets an edge have one link.
func Join(path string, o zen.Options, roles ...Role) (zen.Options, Member, error) {
	if path == "" {
		return o, Member{}, nil
	}
	if zen.Engine != "go" {
		// libzenohc always trusts the public authorities too, so anyone could pass for the router.
		return o, Member{}, fmt.Errorf("%s: credentials (--creds) are not in the full (%s) edition: use the single file, or build with CGO_ENABLED=0", path, zen.Engine)
	}
	if o.Hub {
		roles = []Role{Edge}
	} else if len(roles) == 0 {
		roles = []Role{Edge, Consumer, Monitor}
	}
	f, err := Read(path, roles...)
	if err != nil {
		return o, Member{}, err
	}
	local := f.Role == Edge && !o.Hub
	for _, endpoint := range o.Connect {
		endpoint, _, _ = strings.Cut(endpoint, "#") // its options may hold a secret
		switch secure := strings.HasPrefix(endpoint, "tls/"); {
		case local && secure:
			return o, Member{}, fmt.Errorf("%s is an edge's file, with which only its hub may dial %s: use a consumer's or a monitor's", path, endpoint)
		case !local && !secure:
			return o, Member{}, fmt.Errorf("%s trusts only the fleet's router, and %s cannot prove that it is one: use tls/", path, endpoint)
		}
	}
	if local {
		return o, f.Member, nil
	}
	if len(o.Connect) == 0 {
		o.Connect = f.Routers
	}
	o.Identity = &zen.Identity{TLS: func() (*tls.Config, error) { return readAgain(path, f.Member) }}
	if o.Hub {
		// The node does not pay to send what the router would deny, such as its own senders' chunks and ACKs.
		o.Identity.Policy, o.Lease = f.ownPolicy(), Lease
	}
	return o, f.Member, nil
}

// readAgain lets a new file take effect with no restart.
func readAgain(path string, was Member) (*tls.Config, error) {
	f, err := Read(path, was.Role)
	if err != nil {
		return nil, err
	}
	if was.Role == Edge && f.Name != was.Name {
		return nil, fmt.Errorf("%s is now the file of %s, and this hub was started as %s", path, f.Name, was.Name)
	}
	return f.DialTLS(), nil
}

// DialTLS returns the settings with which a member dials its router. They check no host name: only a router
// has a certificate from this authority that may serve, and it can then move to another address.
func (f *File) DialTLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{f.Certificate},
		InsecureSkipVerify: true, // VerifyConnection does it all
		VerifyConnection: func(state tls.ConnectionState) error {
			if _, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: f.Roots()}); err != nil {
				return fmt.Errorf("it is not the router of this fleet: %w", err)
			}
			return nil
		},
	}
}

// Roots holds the fleet's authority alone.
func (f *File) Roots() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(f.Root)
	return pool
}
