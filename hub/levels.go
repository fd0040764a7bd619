// The ring's level, and keeping room in it: merge first, then evict or refuse.

package hub

import (
	"context"
	"log/slog"
	"time"

	"slimhub/hub/internal/store"
	"slimhub/internal/vfs"
	"slimhub/segment"
)

// warningAfterEviction keeps an eviction visible, since it takes usage back to the low mark at once.
const warningAfterEviction = 5 * time.Second

// failedMergesMax bounds how long ACKs wait for reads that fail.
const failedMergesMax = 4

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
	// evictFrom is the time until which eviction is put off, because a merge could not read. It is
	// otherwise zero.
	evictFrom    time.Duration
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
func (l levels) fullAt(policy Policy) int {
	if policy == Evict {
		return l.high
	}
	return l.critical
}

// keepRoom runs whenever usage may have changed, and leaves the level up to date.
func (h *Hub) keepRoom() error {
	l := &h.levels
	if err := h.mergeToHighMark(); err != nil {
		return err
	}
	if h.store.UsedSegments() >= l.high {
		l.warned = true
		// A hub that is being drained takes nothing in, so it has no need to let anything go.
		if h.options.OnFull == Evict && !h.options.Drain && h.clock.Elapsed() >= l.evictFrom {
			if err := h.evict(); err != nil {
				return err
			}
		}
	} else if h.options.OnFull == Evict {
		l.warned = l.warned && h.clock.Elapsed()-l.lastEviction < warningAfterEviction
	} else {
		l.warned = l.warned && h.store.UsedSegments() > l.low
	}

	level := Normal
	if h.options.Drain || l.diskCritical || h.store.UsedSegments() >= l.fullAt(h.options.OnFull) {
		level = Critical
	} else if l.warned {
		level = Warning
	}
	if level != l.level {
		l.level = level
		h.log.Log(context.Background(), [...]slog.Level{slog.LevelInfo, slog.LevelWarn, slog.LevelError}[level], "the level has changed",
			"to", level.String(), "usage_pct", usagePct(h.store.Usage()), "file_system_used_pct", l.diskUsedPct, "drain", h.options.Drain)
	}
	return nil
}

// mergeToHighMark merges while the ring is at the high mark. A merge that cannot read puts eviction off
// for a while: chunks are not to be lost to a passing fault, and senders can wait.
func (h *Hub) mergeToHighMark() error {
	l := &h.levels
	for failures := 0; failures < failedMergesMax && h.store.UsedSegments() >= l.high && h.store.CanMerge(); {
		err := h.store.Merge()
		if err == nil {
			continue
		} else if !vfs.Unreadable(err) {
			return err
		}
		failures++
		if l.evictFrom == 0 {
			l.evictFrom = h.clock.Elapsed() + store.ReadPatience
		}
	}
	if h.store.UsedSegments() < l.high {
		l.evictFrom = 0
	}
	return nil
}

func (h *Hub) evict() error {
	throughSeq, err := h.store.Evict(h.levels.low)
	h.levels.lastEviction, h.levels.evictFrom = h.clock.Elapsed(), 0
	h.delivery.LostThrough(throughSeq)
	return err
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
