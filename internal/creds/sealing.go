// The keys with which an edge seals its chunks, and a consumer opens them.

package creds

import (
	"crypto/hmac"
	"crypto/sha256"
)

// Sealing holds keys of 32 bytes each. Those that a role does not need are nil: an edge has the first two,
// a consumer all but the second, and a monitor or a router none.
type Sealing struct {
	// PublicKey is the fleet's X25519 key, to which every chunk is sealed.
	PublicKey []byte `json:"public_key,omitempty"`
	// OwnSecret proves that a chunk is from this name and generation.
	OwnSecret []byte `json:"own_secret,omitempty"`
	// PrivateKey goes with PublicKey, and opens chunks.
	PrivateKey []byte `json:"private_key,omitempty"`
	// FleetSecret is what every edge's OwnSecret is derived from.
	FleetSecret []byte `json:"fleet_secret,omitempty"`
}

// SecretOf derives the OwnSecret of an edge, of any generation. Without a FleetSecret it returns nil.
func (s Sealing) SecretOf(name string, generation uint32) []byte {
	if len(s.FleetSecret) == 0 {
		return nil
	}
	mac := hmac.New(sha256.New, s.FleetSecret)
	mac.Write([]byte("slimhub node secret 1 " + Member{Name: name, Generation: generation}.CommonName()))
	return mac.Sum(nil)
}
