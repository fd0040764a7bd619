// The counter that orders a sender's runs, whatever its clock does.

package journal

import (
	"fmt"
	"math"
	"math/rand/v2"
)

const counterKey = "counter"

// NextStart returns the counter's id, which is never 0, and the start of a new run. That is the clock's time,
// unless an earlier run had that or a later one. Commit before a piece of the run leaves.
func (j *Journal) NextStart(clockNs int64) (counter uint32, startedNs int64) {
	if _, err := fmt.Sscan(j.Get(counterKey), &counter, &startedNs); err != nil {
		counter = 1 + rand.Uint32N(math.MaxUint32)
	}
	// Half the range is left for counting, should the clock show its last year.
	startedNs = max(startedNs+1, min(clockNs, math.MaxInt64/2))
	j.Set(counterKey, fmt.Sprint(counter, " ", startedNs))
	return counter, startedNs
}
