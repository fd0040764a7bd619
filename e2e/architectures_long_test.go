//go:build long

package e2e

import (
	"testing"

	"slimhub/internal/testing/hubproc"
)

// `make test-arm64` names the ARM64 hub in SLIMHUB_TEST_BIN.
func TestARingPassesBetweenArchitectures(t *testing.T) {
	foreign, native := hubproc.Program(t), hubproc.Build(t, "slimhub/cmd/slimhub")
	wantRingPassedOn(t, native, foreign)
	wantRingPassedOn(t, foreign, native)
}
