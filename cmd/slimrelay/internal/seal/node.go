// Sealing for each node: a node seals to its fleet's public key, so it can open nothing.
//
//	payload = HPKE encapsulation (32) | ChaCha20-Poly1305 of (claim | plaintext) | tag (16)
//	claim   = proof (16) | generation (4) | length of the name (1) | name
//
// The cipher's key is exported from HPKE. The blind id is the associated data, and its first 12 bytes are the
// nonce. The proof is the HMAC of the encapsulation under the node's own secret: anyone can seal to the fleet,
// but only that node can vouch for a key in its name.

package seal

import (
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/hpke"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"golang.org/x/crypto/chacha20poly1305"

	"slimhub/internal/creds"
)

const (
	nodeInfo           = "slimrelay node 1"
	encapsulationBytes = 32
	proofBytes         = 16
	claimHeaderBytes   = proofBytes + 4 + 1
	// nameBytesMax is the length of the longest name that creds.CheckName passes.
	nameBytesMax = 64
	// keyLifetime bounds what the memory of a sender that runs for months could open.
	keyLifetime = 10 * time.Minute
	// ciphersMax bounds the keys that a receiver keeps, each of which saves it an X25519 operation for each chunk.
	ciphersMax = 4096
)

// A Node seals in the name of one edge. One goroutine at a time calls it.
type Node struct {
	file                 *creds.File
	fleet                hpke.PublicKey
	cipher               cipher.AEAD
	encapsulation, claim []byte
	made                 time.Time
}

// NewNode takes an edge's credentials.
func NewNode(file *creds.File) (*Node, error) {
	fleet, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(file.PublicKey)
	n := &Node{file: file, fleet: fleet}
	if err == nil {
		err = n.newKey()
	}
	if err != nil {
		return nil, fmt.Errorf("the fleet's public key: %w", err)
	}
	return n, nil
}

func (n *Node) newKey() error {
	encapsulation, sender, err := hpke.NewSender(n.fleet, hpke.HKDFSHA256(), hpke.ExportOnly(), []byte(nodeInfo))
	if err != nil {
		return err
	}
	aead, err := exportCipher(sender.Export)
	if err != nil {
		return err
	}
	claim := binary.BigEndian.AppendUint32(proof(n.file.OwnSecret, encapsulation), n.file.Generation)
	n.claim = append(append(claim, byte(len(n.file.Name))), n.file.Name...)
	n.cipher, n.encapsulation, n.made = aead, encapsulation, time.Now()
	return nil
}

func exportCipher(export func(context string, length int) ([]byte, error)) (cipher.AEAD, error) {
	key, err := export("", chacha20poly1305.KeySize)
	if err != nil {
		return nil, err
	}
	return chacha20poly1305.New(key)
}

func proof(secret, encapsulation []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write(encapsulation)
	return mac.Sum(nil)[:proofBytes]
}

// Seal is like [Key.Seal].
func (n *Node) Seal(buffer, plaintext []byte) (id [16]byte, payload []byte) {
	if time.Since(n.made) > keyLifetime {
		_ = n.newKey() // only a bad public key fails, and NewNode has tried this one
	}
	_, _ = rand.Read(id[:]) // documented never to fail
	payload = append(append(append(buffer[:0], n.encapsulation...), n.claim...), plaintext...)
	return id, n.cipher.Seal(payload[:encapsulationBytes], id[:chacha20poly1305.NonceSize], payload[encapsulationBytes:], id[:])
}

// A Fleet opens what its nodes have sealed. One goroutine at a time calls it.
type Fleet struct {
	file    *creds.File
	key     hpke.PrivateKey
	ciphers map[[encapsulationBytes]byte]cipher.AEAD
}

// NewFleet takes a consumer's credentials.
func NewFleet(file *creds.File) (*Fleet, error) {
	key, err := hpke.DHKEM(ecdh.X25519()).NewPrivateKey(file.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("the fleet's private key: %w", err)
	}
	return &Fleet{file, key, map[[encapsulationBytes]byte]cipher.AEAD{}}, nil
}

// Open implements [Opener].
func (f *Fleet) Open(buffer []byte, id [16]byte, payload []byte) (Opened, bool) {
	if len(payload) < encapsulationBytes+claimHeaderBytes+chacha20poly1305.Overhead {
		return Opened{}, false
	}
	encapsulation := [encapsulationBytes]byte(payload)
	aead, err := f.cipher(encapsulation)
	if err != nil {
		return Opened{}, false
	}
	claim, err := aead.Open(buffer[:0], id[:chacha20poly1305.NonceSize], payload[encapsulationBytes:], id[:])
	if err != nil {
		return Opened{}, false
	}
	end := claimHeaderBytes + int(claim[claimHeaderBytes-1])
	if end > len(claim) {
		return Opened{}, false
	}
	name, generation := string(claim[claimHeaderBytes:end]), binary.BigEndian.Uint32(claim[proofBytes:])
	if creds.CheckName(name) != nil || !hmac.Equal(claim[:proofBytes], proof(f.file.SecretOf(name, generation), encapsulation[:])) {
		return Opened{}, false
	}
	if len(f.ciphers) >= ciphersMax {
		clear(f.ciphers)
	}
	f.ciphers[encapsulation] = aead
	return Opened{Plaintext: claim[end:], Node: name}, true
}

func (f *Fleet) cipher(encapsulation [encapsulationBytes]byte) (cipher.AEAD, error) {
	if known := f.ciphers[encapsulation]; known != nil {
		return known, nil
	}
	recipient, err := hpke.NewRecipient(encapsulation[:], f.key, hpke.HKDFSHA256(), hpke.ExportOnly(), []byte(nodeInfo))
	if err != nil {
		return nil, err
	}
	return exportCipher(recipient.Export)
}
