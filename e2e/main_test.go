package e2e

import (
	"testing"

	"slimhub/internal/testing/hubproc"
)

func TestMain(m *testing.M) { hubproc.Main(m) }
