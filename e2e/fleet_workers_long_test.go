//go:build long

// The workers' tests at full size, with the default delivery settings: make fleet-test.

package e2e

import "testing"

func TestFleetAtFullSize(t *testing.T) {
	const count, ring = 100_000, "--capacity=512MiB"
	t.Run("split", func(t *testing.T) { runWorkersSplit(t, count, ring) })
	t.Run("killed and frozen", func(t *testing.T) { runWorkersKilledAndFrozen(t, count, ring) })
}
