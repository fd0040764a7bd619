// Pauses that keep a fleet from overloading a hub, and from acting in step.

package reach

import (
	"math/rand/v2"
	"time"
)

// Jitter spreads a pause over a quarter to either side.
func Jitter(pause time.Duration) time.Duration { return pause*3/4 + rand.N(pause/2+1) }

// A Backoff is a pause that doubles each time that it is taken. The zero value has not been taken yet.
type Backoff struct {
	Until time.Time // Until is when the latest pause ends.
	pause time.Duration
}

// Extend takes the next pause.
func (b *Backoff) Extend(now time.Time, shortest, longest time.Duration) {
	b.pause = min(max(2*b.pause, shortest), longest)
	b.Until = now.Add(Jitter(b.pause))
}
