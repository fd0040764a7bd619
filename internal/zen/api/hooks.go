// How a program takes TLS and access into its own hands, where a file that is read once will not do.
// Only the Go engine has these.

package api

import (
	"crypto/tls"
	"errors"
	"net"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/link"
)

// An Identity takes the place of the file's certificates and access rules on every link that a session dials.
type Identity struct {
	// TLS is called before each dial, and returns settings that the session may change.
	TLS func() (*tls.Config, error)
	// Policy, unless it is nil, is what may cross those links. A message that it keeps from going out has
	// nobody to go to there, so that is not counted as a denial.
	Policy *access.Policy
}

// A Gate takes the place of the file's certificates and access rules on every link that a session accepts.
// It is called with each new connection, which it may close at any time, and must neither read nor write.
type Gate func(net.Conn) Guest

// A Guest is one connection at a [Gate]. Its methods are called in this order, one at a time.
type Guest interface {
	// TLS returns the settings for its handshake.
	TLS() *tls.Config
	// Bill returns where its traffic is to be added up, from the handshake on.
	Bill() *link.Bill
	// Admit is called once it has proved its certificate, and returns what it may do, or why it may not come in.
	Admit() (*access.Policy, error)
	// GetsMax is how many gets it may have open at any one other link. The node there cannot tell this
	// session's guests apart, so without a bound one of them could take all its places.
	GetsMax() int
	// Left is called once whether it came in or not, when all that it declared has been taken back.
	Left()
}

// If Admit's error is one of these, the other side is told which.
var (
	ErrRevoked  = errors.New("its certificate is revoked")
	ErrUnlisted = errors.New("its certificate is not on the list")
)
