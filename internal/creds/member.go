// Who a certificate says that its holder is.

package creds

import (
	"crypto/x509"
	"errors"
	"strconv"
	"strings"

	"slimhub/internal/wire"
)

// A Role is what the holder of a file may do.
type Role string

const (
	// Edge is a node: it runs a hub under its own name, and seals what it sends.
	Edge Role = "edge"
	// Consumer reads, opens and confirms the chunks of every node.
	Consumer Role = "consumer"
	// Monitor sees how every node is, and no payload.
	Monitor Role = "monitor"
	// Router is what the three roles above dial.
	Router Role = "router"
	// Authority issues every other file.
	Authority Role = "authority"
)

// A Member is the holder of a certificate.
type Member struct {
	// Name is also an edge's hub id, and the name of its folder at the back end.
	Name string
	// Generation starts at 1, and rises each time that the name is given a new file.
	Generation uint32
	Role       Role
}

// CommonName has the generation in it, because zenohd can match nothing else of a certificate.
func (m Member) CommonName() string {
	return m.Name + "#" + strconv.FormatUint(uint64(m.Generation), 10)
}

// MemberOf reads a certificate. It does not check who signed it.
func MemberOf(certificate *x509.Certificate) (Member, error) {
	name, digits, _ := strings.Cut(certificate.Subject.CommonName, "#")
	generation, err := strconv.ParseUint(digits, 10, 32)
	roles := certificate.Subject.OrganizationalUnit
	if err != nil || CheckName(name) != nil || len(roles) != 1 {
		return Member{}, errors.New("the certificate has no member's name, generation and role")
	}
	return Member{name, uint32(generation), Role(roles[0])}, nil
}

// CheckName says why name cannot be a member's, or returns nil. A name that passes is safe as one part of
// a key or of a path.
func CheckName(name string) error {
	if strings.HasPrefix(name, ".") {
		return errors.New("a name cannot begin with a dot")
	}
	return wire.CheckHubID(name)
}
