// The ring's level, and keeping room in it: merge first, then evict or refuse.

package hub

import (
	"context"
	"log/slog"
	"math"
	"time"

	"slimhub/segment"
)

// warningAfterEviction keeps an eviction visible, since it takes usage back to the low mark at once.
const warningAfterEviction = 5 * time.Second

// Level tells senders how hard they may push.
type Level uint8

// At Warning senders pace themselves. At Critical new chunks are refused.
const (
	Normal Level = iota
	Warning
	Critical
)

func (l Level) String() string { return [...]string{"Normal", "Warning", "Critical"}[min(l, Critical)] }

type levels struct {
	// low, high and critical are the marks, in used segments.
	low, high, critical int

	level Level
	// warned is set at the high mark, and stays so until usage is back at the low one.
	warned       bool
	lastEviction time.Duration
	diskCritical bool
	diskUsedPct  int
}

func newLevels(o Options, segments int) levels {
	// Whatever the marks say, the open segment and a spare one must stay available.
	reached := func(pct int) int { return min(max((pct*segments+99)/100, 2), segments-2) }
	high := reached(o.HighMarkPct)
	return levels{low: min(max(o.LowMarkPct*segments/100, 1), high-1), high: high, critical: reached(o.CriticalMarkPct)}
}

// fullAt is the most segments that are ever used under a policy.
func (l *levels) fullAt(policy Policy) int {
	if policy == Evict {
		return l.high
	}
	return l.critical
}

// keepRoom runs whenever usage may have changed, and leaves the level up to date.
func (h *Hub) keepRoom() error {
	l := &h.levels
	for h.ring.UsedSegments() >= l.high && h.ring.CanMerge() {
		if err := h.merge(); err != nil {
			return err
		}
	}
	if h.ring.UsedSegments() >= l.high {
		l.warned = true
		// A hub that is being drained takes nothing in, so it has no need to let anything go.
		if h.options.OnFull == Evict && !h.options.Drain {
			if err := h.evict(); err != nil {
				return err
			}
		}
	} else if h.options.OnFull == Evict {
		l.warned = l.warned && h.clock.Elapsed()-l.lastEviction < warningAfterEviction
	} else {
		l.warned = l.warned && h.ring.UsedSegments() > l.low
	}

	level := Normal
	if h.options.Drain || l.diskCritical || h.ring.UsedSegments() >= l.fullAt(h.options.OnFull) {
		level = Critical
	} else if l.warned {
		level = Warning
	}
	if level != l.level {
		l.level = level
		h.log.Log(context.Background(), [...]slog.Level{slog.LevelInfo, slog.LevelWarn, slog.LevelError}[level], "the level has changed",
			"to", level.String(), "usage_pct", usagePct(h.ring.Usage()), "file_system_used_pct", l.diskUsedPct, "drain", h.options.Drain)
	}
	return nil
}

// evict flushes at once: a crash must not bring back a chunk whose id has since been stored anew.
func (h *Hub) evict() error {
	var all segment.Loss
	for h.ring.UsedSegments() > h.levels.low {
		all.Extend(h.ring.DropOldest(math.MaxInt64))
	}
	h.levels.lastEviction = h.clock.Elapsed()
	h.lose(evicted, all)
	return h.flush()
}

// merge frees at least one segment, or finds that it cannot once damage is dealt with.
func (h *Hub) merge() error {
	return h.mending(func() error {
		if !h.ring.CanMerge() {
			return nil
		}
		if err := h.flush(); err != nil {
			return err
		}
		h.forgetVacated()
		relist, err := h.ring.Merge()
		if err != nil {
			return err
		}
		h.forgetVacated()
		relist(h.pending.AddAll)
		return nil
	})
}

func usagePct(u segment.Usage) int { return 100 * u.UsedSegments / u.Segments }

// suggestedInterval grows with the square of the usage above the low mark: 1 ms there, and about
// 200 ms at 23 points above it.
func suggestedInterval(level Level, pctAboveLow int) time.Duration {
	switch above := max(pctAboveLow, 0); level {
	case Normal:
		return 0
	case Warning:
		return min(time.Duration(1+3*above*above/8)*time.Millisecond, time.Second)
	default:
		return time.Second
	}
}
