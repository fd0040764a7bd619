// Package hpke stands in for the cipher of TLS's Encrypted Client Hello. crypto/tls calls it only
// when a tls.Config has keys for that, and no setting of the hub gives it any.
//
// It has only what crypto/tls names, and nothing in it can be made.
package hpke

import "errors"

var errLeftOut = errors.New("this program was built without crypto/hpke")

type (
	KEM interface {
		NewPublicKey([]byte) (PublicKey, error)
		NewPrivateKey([]byte) (PrivateKey, error)
	}
	KDF        interface{ ID() uint16 }
	AEAD       interface{ ID() uint16 }
	PublicKey  any
	PrivateKey any
	Sender     struct{}
	Recipient  struct{}
)

func NewKEM(uint16) (KEM, error)   { return nil, errLeftOut }
func NewKDF(uint16) (KDF, error)   { return nil, errLeftOut }
func NewAEAD(uint16) (AEAD, error) { return nil, errLeftOut }

func NewSender(PublicKey, KDF, AEAD, []byte) ([]byte, *Sender, error) { return nil, nil, errLeftOut }

func NewRecipient([]byte, PrivateKey, KDF, AEAD, []byte) (*Recipient, error) { return nil, errLeftOut }

func (*Sender) Seal(_, _ []byte) ([]byte, error)    { return nil, errLeftOut }
func (*Recipient) Open(_, _ []byte) ([]byte, error) { return nil, errLeftOut }
