//go:build long

// The slow link at full length: make slow-link-test.

package e2e

import (
	"testing"
	"time"
)

// The backlog is larger than either window, and takes several times --redeliver-after to cross.
func TestOneMegabitLinkCarriesABacklogWithFewRepeats(t *testing.T) {
	for name, settings := range map[string]string{"small send buffers": smallSendBuffers, "large send buffers": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runSlowLink(t, 1_000_000, 300*time.Millisecond, 9, settings)
		})
	}
}
