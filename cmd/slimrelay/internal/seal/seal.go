// Package seal is all that keeps a hub from reading a chunk: the key file, blind ids and encryption.
//
//	payload = nonce (24 random bytes) | XChaCha20-Poly1305 of the plaintext | tag (16 bytes)
//
// The blind id is the associated data, so a payload opens under its own id only.
// That is for a key which both ends share; node.go seals for each node. The package imports only creds. A Key never changes, and needs no lock.
package seal

import (
	"bytes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	secretBytes  = 32
	nonceBytes   = chacha20poly1305.NonceSizeX
	fileBytesMax = 4096

	// Overhead is how much longer a Key makes a plaintext. OverheadMax is the most that a Node does.
	Overhead    = nonceBytes + chacha20poly1305.Overhead
	OverheadMax = encapsulationBytes + claimHeaderBytes + nameBytesMax + chacha20poly1305.Overhead
)

// A Sealer is a Key or a Node.
type Sealer interface {
	Seal(buffer, plaintext []byte) (id [16]byte, payload []byte)
}

// An Opener is a Key or a Fleet.
type Opener interface {
	// Open reuses buffer. It reports false if the chunk is forged, or is sealed with another key.
	Open(buffer []byte, id [16]byte, payload []byte) (Opened, bool)
}

// Opened is what a chunk held.
type Opened struct {
	Plaintext []byte
	// Node is the edge that sealed it, or "" if a shared key did.
	Node string
	// ByFilerelay says that the plaintext is in the format of slimrelay's forerunner.
	ByFilerelay bool
}

// A Key is derived from the secret that sender and receiver share.
type Key struct {
	current, filerelay cipher.AEAD
	// Fingerprint tells keys apart, and gives nothing away.
	Fingerprint string
}

// WriteNewKey never replaces a key, since pending chunks may still need it.
func WriteNewKey(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	secret := make([]byte, secretBytes)
	_, _ = rand.Read(secret) // documented never to fail
	_, err = fmt.Fprintf(file, "%x\n", secret)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// ReadKey reads a file of 64 hex digits. White space and a UTF-8 byte order mark do not count.
func ReadKey(path string) (*Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // only read from
	text, err := io.ReadAll(io.LimitReader(file, fileBytesMax))
	if err != nil {
		return nil, err
	}
	digits := bytes.Join(bytes.Fields(bytes.TrimPrefix(text, []byte("\ufeff"))), nil)
	secret, err := hex.AppendDecode(nil, digits)
	if err != nil || len(secret) != secretBytes { // err would quote a part of the key
		return nil, fmt.Errorf("%s is not a key, which is %d hex digits and nothing else, saved as ASCII or UTF-8: make one with slimrelay keygen", path, 2*secretBytes)
	}
	return derive(secret)
}

func derive(secret []byte) (*Key, error) {
	const keyBytes = chacha20poly1305.KeySize
	current, currentErr := hkdf.Key(sha256.New, secret, nil, "slimrelay 2", keyBytes+8)
	old, oldErr := hkdf.Key(sha256.New, secret, nil, "filerelay 1", 2*keyBytes) // the first half made its ids
	if err := errors.Join(currentErr, oldErr); err != nil {
		return nil, err
	}
	key := &Key{Fingerprint: hex.EncodeToString(current[keyBytes:])}
	key.current, currentErr = chacha20poly1305.NewX(current[:keyBytes])
	key.filerelay, oldErr = chacha20poly1305.NewX(old[keyBytes:])
	return key, errors.Join(currentErr, oldErr)
}

// Seal returns a payload, which reuses buffer, and its id. The id is random, so
// no hub takes equal bytes, or a transfer that is sent again, for a repeat.
func (k *Key) Seal(buffer, plaintext []byte) (id [16]byte, payload []byte) {
	var nonce [nonceBytes]byte // long enough to be picked at random
	_, _ = rand.Read(nonce[:]) // documented never to fail
	_, _ = rand.Read(id[:])
	return id, k.current.Seal(append(buffer[:0], nonce[:]...), nonce[:], plaintext, id[:])
}

// Open implements [Opener].
func (k *Key) Open(buffer []byte, id [16]byte, payload []byte) (Opened, bool) {
	if len(payload) < Overhead {
		return Opened{}, false
	}
	nonce, sealed := payload[:nonceBytes], payload[nonceBytes:]
	if plaintext, err := k.current.Open(buffer[:0], nonce, sealed, id[:]); err == nil {
		return Opened{Plaintext: plaintext}, true
	}
	plaintext, err := k.filerelay.Open(buffer[:0], nonce, sealed, id[:])
	return Opened{Plaintext: plaintext, ByFilerelay: true}, err == nil
}
