// Keys, blind ids and encryption: all that keeps a hub from reading a piece.

package main

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"

	"slimhub/client"
)

const secretBytes = 32

// keys are derived from the secret that sender and receiver share.
type keys struct {
	blinding []byte
	aead     cipher.AEAD
}

// writeNewKey never replaces a key, since pending chunks may still need it.
func writeNewKey(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%x\n", randomBytes(secretBytes))
	return errors.Join(err, file.Sync(), file.Close())
}

func readKeys(path string) (keys, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return keys{}, err
	}
	secret, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(secret) != secretBytes {
		return keys{}, fmt.Errorf("%s does not hold %d hex digits: make a key with filerelay keygen", path, 2*secretBytes)
	}
	derived, err := hkdf.Key(sha256.New, secret, nil, "filerelay 1", sha256.Size+chacha20poly1305.KeySize)
	if err != nil {
		return keys{}, err
	}
	aead, err := chacha20poly1305.NewX(derived[sha256.Size:])
	return keys{derived[:sha256.Size], aead}, err
}

// seal gives the same plaintext the same id each time, so that a hub can ignore
// a repeat. The nonce is the extended kind, which is safe to pick at random.
func (k keys) seal(plaintext []byte) (client.ID, []byte) {
	mac := hmac.New(sha256.New, k.blinding)
	mac.Write(plaintext)
	id := client.ID(mac.Sum(nil))
	nonce := randomBytes(k.aead.NonceSize())
	return id, k.aead.Seal(nonce, nonce, plaintext, id[:])
}

func (k keys) open(id client.ID, payload []byte) ([]byte, error) {
	nonceBytes := k.aead.NonceSize()
	if len(payload) < nonceBytes {
		return nil, errors.New("too short to be encrypted")
	}
	return k.aead.Open(nil, payload[:nonceBytes], payload[nonceBytes:], id[:])
}

func randomBytes(size int) []byte {
	random := make([]byte, size)
	_, _ = rand.Read(random) // documented never to fail
	return random
}
