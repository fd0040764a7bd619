//go:build long

// The SIGKILL test at full length: make kill-test.

package e2e

import "testing"

func TestTwoHundredKillsUnderLoadLoseNoACKedChunk(t *testing.T) { runKills(t, 200) }
