//go:build cgo && !purego && !goengine

package e2e

import "testing"

func TestSlimfleetCredentialsAreRefusedByTheFullEdition(t *testing.T) {
	t.Parallel()
	f := newSlimfleet(t, "edge-1")
	cliRun(t, "check-config", "--creds", f.creds("edge-1")).want(2, "--creds", "not in the full (zenoh-go) edition")
	cliRun(t, "status", "--creds", f.creds("office")).want(2, "--creds", "not in the full (zenoh-go) edition")
}
