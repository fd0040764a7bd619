// The ring's level, and keeping room in it: expire, merge, and then evict or refuse.

package hub

import (
	"context"
	"log/slog"
	"time"

	"slimhub/hub/internal/delivery"
	"slimhub/hub/internal/store"
	"slimhub/internal/logged"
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

// marks are a ring's marks, counted in used segments.
type marks struct {
	low, high int
	// full is the most that are ever used: the high mark under Evict, and the critical one under Reject.
	full int
}

func (o *Options) marks(segments int) marks {
	// Whatever the marks say, the open segment and a spare one must stay available.
	reached := func(pct int) int { return min(max((pct*segments+99)/100, 2), segments-2) }
	high, full := reached(o.HighMarkPct), reached(o.CriticalMarkPct)
	if o.OnFull == Evict {
		full = high
	}
	return marks{low: min(max(o.LowMarkPct*segments/100, 1), high-1), high: high, full: full}
}

// levels keeps room in the ring, and knows the level. Its methods run within the writer's steps.
type levels struct {
	marks
	options           *Options
	store             *store.Store
	clock             vfs.Clock
	delivery          *delivery.Delivery
	failedSpaceChecks *logged.Counter
	// nextCountWarning is the time before which the log is not told again that the ring fills by count.
	nextCountWarning time.Duration

	level Level
	// warned is set at the high mark, and stays so until usage is back at the low one.
	warned       bool
	lastEviction time.Duration
	// evictFrom is the time until which eviction is put off, because a merge could not read. It is
	// otherwise zero.
	evictFrom time.Duration
	// diskCritical says that the file system is at its critical mark, and diskUsedPct how full it is.
	diskCritical bool
	diskUsedPct  int
}

func newLevels(o *Options, s *store.Store, d *delivery.Delivery) *levels {
	return &levels{
		marks: o.marks(s.Usage().Segments), options: o, store: s, clock: o.Machine.Clock, delivery: d,
		failedSpaceChecks: logged.NewCounter(o.Log, slog.LevelWarn, time.Minute, "cannot tell how full the file system is"),
	}
}

// monitor does what time asks for: it expires, merges and flushes.
func (l *levels) monitor() error {
	// With nothing to sync, this only checks that the next start would find the ring.
	if err := l.store.Sync(); err != nil {
		return err
	}
	if err := l.expire(); err != nil {
		return err
	}
	// A few pending chunks in each of many segments must not hold the level at Warning.
	// One merge a tick keeps the pause in ACKs short.
	if l.warned && l.store.UsedSegments() > l.low && l.options.OnFull == Reject {
		if err := l.store.Merge(); err != nil && !vfs.Unreadable(err) {
			return err
		}
	}
	if err := l.keepRoom(); err != nil {
		return err
	}
	return l.store.Flush()
}

func (l *levels) expire() error {
	nowMs, throughMs := l.store.NowMs(), int64(-1)
	if l.options.TTL > 0 {
		throughMs = nowMs - l.options.TTL.Milliseconds()
	}
	throughSeq, err := l.store.Discards.Expire(nowMs, throughMs)
	if throughSeq > 0 {
		l.delivery.LostThrough(throughSeq)
	}
	return err
}

// keepRoom runs whenever usage may have changed, and leaves the level up to date.
func (l *levels) keepRoom() error {
	l.warnIfFillingByCount()
	if err := l.mergeToHighMark(); err != nil {
		return err
	}
	if l.store.UsedSegments() >= l.high {
		l.warned = true
		// A hub that is being drained takes nothing in, so it has no need to let anything go.
		if l.options.OnFull == Evict && !l.options.Drain && l.clock.Elapsed() >= l.evictFrom {
			if err := l.evict(); err != nil {
				return err
			}
		}
	} else if l.options.OnFull == Evict {
		l.warned = l.warned && l.clock.Elapsed()-l.lastEviction < warningAfterEviction
	} else {
		l.warned = l.warned && l.store.UsedSegments() > l.low
	}

	level := Normal
	if l.options.Drain || l.diskCritical || l.store.UsedSegments() >= l.full {
		level = Critical
	} else if l.warned {
		level = Warning
	}
	if level != l.level {
		l.level = level
		l.options.Log.Log(context.Background(), [...]slog.Level{slog.LevelInfo, slog.LevelWarn, slog.LevelError}[level], "the level has changed",
			"to", level.String(), "usage_pct", usagePct(l.store.Usage()), "file_system_used_pct", l.diskUsedPct, "drain", l.options.Drain)
	}
	return nil
}

// warnIfFillingByCount speaks up from the low mark on, which is before any chunk is evicted or refused.
func (l *levels) warnIfFillingByCount() {
	if l.store.UsedSegments() <= l.low || !l.store.FillsByCount() || l.clock.Elapsed() < l.nextCountWarning {
		return
	}
	l.nextCountWarning = l.clock.Elapsed() + time.Hour
	u := l.store.Usage()
	l.options.Log.Warn("the ring fills by count long before it fills by bytes: a new ring with a lower --smallest-chunk would hold more",
		"usage_pct", usagePct(u), "pending_chunks", u.PendingChunks, "mean_chunk_bytes", u.PendingBytes/u.PendingChunks)
}

// mergeToHighMark merges while the ring is at the high mark. A merge that cannot read puts eviction off
// for a while: chunks are not to be lost to a passing fault, and senders can wait.
func (l *levels) mergeToHighMark() error {
	for failures := 0; failures < failedMergesMax && l.store.UsedSegments() >= l.high && l.store.CanMerge(); {
		err := l.store.Merge()
		if err == nil {
			continue
		} else if !vfs.Unreadable(err) {
			return err
		}
		failures++
		if l.evictFrom == 0 {
			l.evictFrom = l.clock.Elapsed() + readPatience
		}
	}
	if l.store.UsedSegments() < l.high {
		l.evictFrom = 0
	}
	return nil
}

func (l *levels) evict() error {
	l.delivery.LostThrough(l.store.Discards.Evict(l.low))
	err := l.store.Flush()
	l.lastEviction, l.evictFrom = l.clock.Elapsed(), 0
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
