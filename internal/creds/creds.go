// Package creds reads the one file that makes a machine a member of a fleet. Package authority writes it.
//
// The file is four PEM blocks. Other Zenoh programs pass over the last, and can use the first three:
//
//	CERTIFICATE     the member's own: common name NAME#GENERATION, and its role as organizational unit
//	CERTIFICATE     the fleet's authority
//	PRIVATE KEY     the member's own
//	SLIMHUB FLEET   a SHA-256 of both certificates and of what follows it, then [Fleet] as JSON
//
// The hub imports this package, so it makes no certificate and seals nothing: keys for sealing are plain
// bytes here. It keeps no state, and no error holds a secret.
package creds

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// FleetBlock is the type of the PEM block that holds a [Fleet].
const FleetBlock = "SLIMHUB FLEET"

// fileBytesMax is some twenty times the size of a real file.
const fileBytesMax = 64 << 10

// A File is what a credentials file holds.
type File struct {
	Member
	Fleet
	// Certificate is the member's own, with its key.
	Certificate tls.Certificate
	// Root is the certificate of the fleet's authority, the only one to trust.
	Root *x509.Certificate
}

// Fleet is the part of a file that is not in a certificate.
type Fleet struct {
	// Routers are the Zenoh endpoints to dial.
	Routers []string `json:"routers"`
	Sealing
}

// Read reads the file at path, which must be for one of roles. Every error names the file.
func Read(path string, roles ...Role) (*File, error) {
	text, err := readBounded(path)
	if err != nil {
		return nil, fmt.Errorf("credentials: %w", err)
	}
	f, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged, or is not from slimfleet: %w", path, err)
	}
	if !slices.Contains(roles, f.Role) {
		wanted := make([]string, len(roles))
		for i, role := range roles {
			wanted[i] = string(role)
		}
		return nil, fmt.Errorf("%s is for the role %s, and this needs the role %s", path, f.Role, strings.Join(wanted, " or "))
	}
	return f, nil
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // only read from
	return io.ReadAll(io.LimitReader(file, fileBytesMax))
}

func parse(text []byte) (*File, error) {
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("it is not ASCII or UTF-8 text")
	}
	text = tidy(text)
	blocks := map[string][][]byte{}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks[block.Type] = append(blocks[block.Type], block.Bytes)
	}
	certificates, keys, fleets := blocks["CERTIFICATE"], blocks["PRIVATE KEY"], blocks[FleetBlock]
	if len(certificates) != 2 || len(keys) != 1 || len(fleets) != 1 {
		return nil, fmt.Errorf("its whole PEM blocks are %d CERTIFICATE, %d PRIVATE KEY and %d %s, where 2, 1 and 1 belong",
			len(certificates), len(keys), len(fleets), FleetBlock)
	}
	body := fleets[0][min(sha256.Size, len(fleets[0])):]
	if !bytes.Equal(fleets[0], WithChecksum(certificates[0], certificates[1], body)) {
		return nil, errors.New("its checksum is wrong")
	}
	f := &File{}
	if json.Unmarshal(body, &f.Fleet) != nil { // the error could quote a secret
		return nil, errors.New("its " + FleetBlock + " block cannot be read")
	}
	var err error
	if f.Certificate, err = tls.X509KeyPair(text, text); err != nil {
		return nil, err
	}
	f.Certificate.Certificate = certificates[:1] // the other side has the authority's already
	if f.Root, err = x509.ParseCertificate(certificates[1]); err != nil {
		return nil, err
	}
	f.Member, err = MemberOf(f.Certificate.Leaf)
	return f, err
}

// tidy undoes what editors, mail and templates do to a file: a byte order mark, CRLF, indentation,
// blank lines and comments.
func tidy(text []byte) (tidied []byte) {
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			tidied = append(append(tidied, line...), '\n')
		}
	}
	return tidied
}

// WithChecksum returns the bytes of a [FleetBlock]. Without the checksum, one wrong letter in a sealing
// key would go unseen until the chunks sealed with it failed to open.
func WithChecksum(own, root, fleetJSON []byte) []byte {
	sum := sha256.Sum256(slices.Concat(own, root, fleetJSON))
	return append(sum[:], fleetJSON...)
}
