// A link that drops sooner than a chunk can cross it would carry the start of that chunk for ever, and nothing else.

package gauge

import "time"

const (
	// A chunk under cutBytesMin, or one that has been crossing for less than cutAfterMin, is not lost for its size.
	cutBytesMin = 32 << 10
	cutAfterMin = time.Second

	pauseDoublingsMax = 6
	pauseMax          = time.Hour
)

// A Ceiling holds back chunks of a size that has been cut short twice in a row. The pause is as long as the
// attempt was, and doubles with each further one, so that ever less of the link is wasted. The zero value holds none back.
type Ceiling struct {
	// cuts counts the attempts in a row that were cut short. size and cutAt describe the latest.
	cuts         int
	size         int64
	cutAt, until time.Duration
}

// Cut notes that a link was lost under a chunk that had been crossing it for that long. It reports whether that counts.
func (c *Ceiling) Cut(now time.Duration, size int64, lasted time.Duration) bool {
	sameDrop := c.cuts > 0 && now-c.cutAt < cutAfterMin
	if size < cutBytesMin || lasted < cutAfterMin || sameDrop {
		return false
	}
	c.cuts, c.size, c.cutAt = c.cuts+1, size, now
	if c.cuts > 1 {
		c.until = now + min(lasted<<min(c.cuts-2, pauseDoublingsMax), pauseMax)
	}
	return true
}

// Crossed notes that a chunk has arrived. One near the ceiling shows that the cuts were bad luck.
func (c *Ceiling) Crossed(size int64) {
	if c.cuts > 0 && size >= c.size-c.size/8 {
		*c = Ceiling{}
	}
}

// Pause is how much longer a chunk of this size must wait, or zero.
func (c *Ceiling) Pause(now time.Duration, size int64) time.Duration {
	if size < c.size {
		return 0
	}
	return max(c.until-now, 0)
}
