// Where an api.Identity or an api.Gate takes the place of the file's certificates and access rules.

package session

import (
	"errors"
	"net"
	"time"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/config"
	"slimhub/internal/zen/link"
)

// noExpiryYear is how X.509 says that a certificate does not expire.
const noExpiryYear = 9999

// identify gives an endpoint that is about to be dialled the TLS settings of the session's identity, if it has one.
func (s *Session) identify(endpoint *config.Endpoint) (err error) {
	if s.identity == nil {
		return nil
	}
	if endpoint.TLS, err = s.identity.TLS(); err != nil {
		return err
	}
	endpoint.TLS.ServerName, _, _ = net.SplitHostPort(endpoint.Address) // config has checked it
	s.mu.Lock()
	defer s.mu.Unlock()
	s.certificateExpiry = s.config.CertificateExpiry
	for _, own := range endpoint.TLS.Certificates {
		s.certificateExpiry = earlierExpiry(s.certificateExpiry, own.Leaf.NotAfter)
	}
	return nil
}

func earlierExpiry(known, other time.Time) time.Time {
	if other.Year() < noExpiryYear && (known.IsZero() || other.Before(known)) {
		return other
	}
	return known
}

// dialledPolicy returns the policy of the session's identity, or nil to leave a dialled link to the file.
func (s *Session) dialledPolicy() *access.Policy {
	if s.identity == nil {
		return nil
	}
	return s.identity.Policy
}

// guestOf asks the session's gate about a new connection, and puts its TLS settings and its bill into o.
func (s *Session) guestOf(conn net.Conn, o *link.Options) api.Guest {
	if s.gate == nil {
		return ungated{}
	}
	guest := s.gate(conn)
	o.TLS, o.Bill = guest.TLS(), guest.Bill()
	return guest
}

// An ungated guest is left to the file.
type ungated struct{ api.Guest }

func (ungated) Admit() (*access.Policy, error) { return nil, nil }
func (ungated) GetsMax() int                   { return openGetsMax }
func (ungated) Left()                          {}

// admit turns a guest's refusal into one that the other side is told.
func admit(guest api.Guest) (*access.Policy, error) {
	policy, err := guest.Admit()
	switch {
	case errors.Is(err, api.ErrRevoked):
		err = link.Refusal(codec.Revoked, err.Error())
	case errors.Is(err, api.ErrUnlisted):
		err = link.Refusal(codec.Unlisted, err.Error())
	}
	return policy, err
}
