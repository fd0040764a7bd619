// What the hub says about itself. The writer publishes after each step, so asking never waits for
// the disk.

package hub

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"slimhub/hub/internal/store"
	"slimhub/internal/logged"
	"slimhub/internal/wakeup"
)

const stalledAfter = 5 * time.Second

// A stopwatch can be read without a lock. It holds its start plus one, or zero while it is stopped.
type stopwatch struct{ start atomic.Int64 }

func (s *stopwatch) begin(now time.Duration) { s.start.Store(int64(now) + 1) }
func (s *stopwatch) end()                    { s.start.Store(0) }

func (s *stopwatch) read(now time.Duration) time.Duration {
	if start := s.start.Load(); start != 0 {
		return now - time.Duration(start-1)
	}
	return 0
}

// Status is a hub at one moment.
type Status struct {
	RingID ID
	// InstanceID is random at each start, which tells a copy of a ring from its original.
	InstanceID ID
	Uptime     time.Duration
	// Stopped means that the hub takes nothing more: it is shutting down, or the disk has failed.
	Stopped bool
	// Draining is Options.Drain.
	Draining bool
	// Stalled means that ACKs cannot flow: work has waited for the disk for five seconds or more.
	Stalled bool

	Level Level
	// SuggestedInterval is the pause that a sender should leave between bursts.
	SuggestedInterval time.Duration
	OnFull            Policy
	MaxChunkBytes     int64
	// UsagePct is the share of segments that hold a pending chunk.
	UsagePct                          int
	CapacityBytes, BytesUntilHighMark int64
	FileSystemUsedPct                 int

	PendingChunks, PendingBytes int64
	// OldestPendingAge is in running time, and zero when nothing is pending.
	OldestPendingAge time.Duration
	// OldestPendingRealAge is by the wall clock, and so includes outages. However that clock is set, it
	// is never below OldestPendingAge.
	OldestPendingRealAge time.Duration
	// OldestPendingArrivalNs is in Unix time, and zero when nothing is pending.
	OldestPendingArrivalNs int64
	LastSeq                uint64

	ConsumerMatched bool
	// InFlightChunks are pushed or leased, and not yet confirmed.
	InFlightChunks int
	WindowBytes    int64
	// LastConfirmAge is the uptime until something is confirmed.
	LastConfirmAge time.Duration

	// The counts are since Open.
	Stored, Duplicate, Rejected, Malformed uint64
	Delivered, Confirmed, UnknownConfirm   uint64
	Evicted, Expired, Corrupt, Dropped     uint64
	// ReadErrors counts failed reads and opens. RefusedConfirms counts ids whose confirmation was not
	// applied, because too many waited or a read failed.
	ReadErrors, RefusedConfirms uint64
}

// totals are the counts that the writer keeps.
type totals struct {
	stored, duplicate, rejected, confirmed, unknownConfirm uint64
}

// counts are those that any goroutine adds to.
type counts struct {
	// refusedEarly counts the chunks that were refused before they were staged.
	refusedEarly, delivered                       atomic.Uint64
	malformed, refusedConfirms, failedSpaceChecks *logged.Counter
}

func (c *counts) logTo(log *slog.Logger) {
	c.malformed = logged.NewCounter(log, slog.LevelWarn, time.Second, "ignored a malformed request")
	c.refusedConfirms = logged.NewCounter(log, slog.LevelWarn, time.Second, "confirmations were not applied, so their chunks will be delivered again")
	c.failedSpaceChecks = logged.NewCounter(log, slog.LevelWarn, time.Minute, "cannot tell how full the file system is")
}

// published is the status as of the writer's last step.
type published struct {
	levelChanged chan struct{}

	mu sync.Mutex
	// status has its ages as of publishedAt.
	status      Status
	publishedAt time.Duration
}

func (h *Hub) publish() {
	o, l, t, u, now := &h.options, &h.levels, &h.totals, h.store.Usage(), h.clock.Elapsed()
	lost, oldest := h.store.Lost(), h.store.Oldest()
	s := Status{
		RingID: h.store.RingID(), InstanceID: h.instanceID, Level: l.level, OnFull: o.OnFull, MaxChunkBytes: o.MaxChunkBytes, WindowBytes: o.WindowBytes,
		SuggestedInterval: suggestedInterval(l.level, usagePct(u)-o.LowMarkPct),
		UsagePct:          usagePct(u), FileSystemUsedPct: l.diskUsedPct, CapacityBytes: int64(u.Segments) * u.SegmentBytes,
		// The high mark is reached with the first byte in its segment.
		BytesUntilHighMark: max(int64(l.high-1-u.UsedSegments)*u.SegmentBytes+u.SlackBytes, 0),
		PendingChunks:      u.PendingChunks, PendingBytes: u.PendingBytes, LastSeq: u.LastSeq,
		OldestPendingAge: time.Duration(h.nowMs-oldest.RunningMs) * time.Millisecond, LastConfirmAge: now - h.lastConfirm,
		Stored: t.stored, Duplicate: t.duplicate, Rejected: t.rejected, Confirmed: t.confirmed, UnknownConfirm: t.unknownConfirm,
		Evicted: lost[store.Evicted], Expired: lost[store.Expired], Corrupt: lost[store.Corrupt], Dropped: lost[store.Dropped],
		Draining: o.Drain, OldestPendingArrivalNs: oldest.ArrivalNs,
	}
	h.published.mu.Lock()
	defer h.published.mu.Unlock()
	if s.Level != h.published.status.Level {
		wakeup.Send(h.published.levelChanged)
	}
	h.published.status, h.published.publishedAt = s, now
}

// Status already counts every chunk and confirmation that has been answered.
func (h *Hub) Status() Status {
	h.published.mu.Lock()
	s, publishedAt := h.published.status, h.published.publishedAt
	h.published.mu.Unlock()

	now := h.clock.Elapsed()
	s.Uptime, s.Stopped = now-h.started, h.staging.closed()
	s.LastConfirmAge += now - publishedAt
	s.OldestPendingAge += now - publishedAt
	s.OldestPendingRealAge = max(time.Duration(h.clock.WallNs()-s.OldestPendingArrivalNs), s.OldestPendingAge)
	if s.PendingChunks == 0 {
		s.OldestPendingAge, s.OldestPendingRealAge, s.OldestPendingArrivalNs = 0, 0, 0
	}
	s.Stalled = max(h.staging.waited.read(now), h.stepping.read(now)) >= stalledAfter
	s.ConsumerMatched, s.InFlightChunks = h.delivery.State()
	s.Rejected += h.counts.refusedEarly.Load()
	s.Malformed, s.Delivered = h.counts.malformed.Total(), h.counts.delivered.Load()
	s.ReadErrors, s.RefusedConfirms = h.store.ReadErrors(), h.counts.refusedConfirms.Total()
	return s
}

// LevelChanged gets a token when the level changes. It serves one reader.
func (h *Hub) LevelChanged() <-chan struct{} { return h.published.levelChanged }

// Malformed counts a request that a front end could not understand, and logs at a bounded rate.
func (h *Hub) Malformed(cause error) { h.counts.malformed.Add(1, "cause", cause) }
