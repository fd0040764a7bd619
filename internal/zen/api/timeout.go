// A timeout that does not blame the other side for this side's own pause.

package api

import (
	"context"
	"time"
)

// timeoutSteps is how many steps a running timeout has. A pause of any length costs about one.
const timeoutSteps = 20

// WithRunningTimeout is cancelled once the process has run for this long. Time for which it stands still,
// as when it is swapped out or its machine is paused, hardly counts, since a ticker drops the ticks that it misses.
func WithRunningTimeout(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		ticker := time.NewTicker(timeout / timeoutSteps)
		defer ticker.Stop()
		for range timeoutSteps {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}
