// Package progress counts what a relay has moved, and says what its line of progress shows.
// It imports internal/program. The counts are atomic.
package progress

import (
	"fmt"
	"sync/atomic"

	"slimhub/internal/program"
)

// A Meter is also the writer for messages, which it keeps apart from its line.
type Meter struct {
	program.ProgressLine
	Files, Chunks, Bytes atomic.Int64
}

// Start shows the counts after verb, until Finish.
func (m *Meter) Start(verb string) {
	m.Show(func() (string, int64) {
		if files := m.Files.Load(); files > 0 {
			return fmt.Sprintf("%s %d files, ", verb, files), m.Bytes.Load()
		}
		return verb + " ", m.Bytes.Load()
	})
}
