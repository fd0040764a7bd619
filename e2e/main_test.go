package e2e

import (
	"testing"

	"slimhub/internal/hubtest"
)

func TestMain(m *testing.M) { hubtest.Main(m) }
