// Mutual TLS, with the same certificates for every server.

package main

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"slimhub/bench/internal/rig"
	"slimhub/internal/testing/testcert"
)

// certificates are an authority, and what it has issued to each side.
type certificates struct {
	testcert.Authority
	server, client testcert.Identity
}

func issueCertificates(dir string) *certificates {
	authority := testcert.New(outsideATest{dir: dir})
	return &certificates{authority, authority.Issue("server"), authority.Issue("client")}
}

// outsideATest is as much of a test as package testcert needs.
type outsideATest struct {
	testing.TB
	dir string
}

func (outsideATest) Helper()           {}
func (outsideATest) Fatal(args ...any) { rig.Must(errors.New(fmt.Sprint(args...))) }
func (o outsideATest) TempDir() string { return rig.Get(os.MkdirTemp(o.dir, "tls-")) }
