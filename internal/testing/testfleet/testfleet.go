// Package testfleet writes the credentials files of a fleet, for tests that need no router.
package testfleet

import (
	"os"
	"path/filepath"
	"testing"

	"slimhub/internal/creds"
	"slimhub/internal/creds/authority"
)

// A Fleet issues files into a temporary folder.
type Fleet struct {
	t         testing.TB
	dir       string
	authority *creds.File
}

// New makes a fleet whose members dial router, such as "tls/127.0.0.1:7447".
func New(t testing.TB, router string) *Fleet {
	t.Helper()
	root, err := authority.New(router)
	if err != nil {
		t.Fatal(err)
	}
	return &Fleet{t, t.TempDir(), root}
}

// Issue writes a member's file, and returns its path.
func (f *Fleet) Issue(name string, role creds.Role, generation uint32) string {
	f.t.Helper()
	member := creds.Member{Name: name, Generation: generation, Role: role}
	file, err := authority.Issue(f.authority, member, authority.Never)
	if err != nil {
		f.t.Fatal(err)
	}
	text, err := authority.Encode(file)
	if err != nil {
		f.t.Fatal(err)
	}
	path := filepath.Join(f.dir, member.CommonName()+".creds")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		f.t.Fatal(err)
	}
	return path
}
