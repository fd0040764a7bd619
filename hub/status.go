// What the hub says about itself. The writer publishes after each step, so asking never waits for
// the disk.

package hub

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// complaintInterval bounds the rate of log lines that others can cause.
	complaintInterval = time.Second
	stalledAfter      = 5 * time.Second
)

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
	// MaxBatchBytes and MaxBatchChunks bound one PutBatch.
	MaxBatchBytes  int64
	MaxBatchChunks int
	// UsagePct is the share of segments that hold a pending chunk.
	UsagePct                          int
	CapacityBytes, BytesUntilHighMark int64
	FileSystemUsedPct                 int

	PendingChunks, PendingBytes int64
	// OldestPendingAge is in running time, and zero when nothing is pending.
	OldestPendingAge time.Duration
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
}

// totals are the counts that the writer keeps.
type totals struct {
	stored, duplicate, rejected, confirmed, unknownConfirm uint64
	lost                                                   [reasons]uint64
}

// board is where the writer publishes, and where others count.
type board struct {
	refusedEarly, malformed, delivered atomic.Uint64
	levelChanged                       chan struct{}
	malformedLog, spaceLog, readLog    rate.Sometimes
	// stepping runs during a step of the writer, and starts again at each sync that ends.
	stepping stopwatch

	mu sync.Mutex
	// status has its ages as of publishedAt.
	status      Status
	publishedAt time.Duration
	losses      []Loss
}

func (b *board) init() {
	b.levelChanged = make(chan struct{}, 1)
	b.malformedLog.Interval, b.readLog.Interval, b.spaceLog.Interval = complaintInterval, complaintInterval, time.Minute
}

func (b *board) setLosses(losses []Loss) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.losses = losses
}

func (h *Hub) publish() {
	o, l, t, u, now := &h.options, &h.levels, &h.totals, h.ring.Usage(), h.clock.Elapsed()
	s := Status{
		RingID: h.ring.ID(), InstanceID: h.instanceID, Level: l.level, OnFull: o.OnFull, MaxChunkBytes: o.MaxChunkBytes, WindowBytes: o.WindowBytes,
		SuggestedInterval: suggestedInterval(l.level, usagePct(u)-o.LowMarkPct),
		UsagePct:          usagePct(u), FileSystemUsedPct: l.diskUsedPct, CapacityBytes: int64(u.Segments) * u.SegmentBytes,
		// The mark is reached as its segment is begun.
		BytesUntilHighMark: max(int64(l.high-1-u.UsedSegments)*u.SegmentBytes+u.SlackBytes, 0),
		PendingChunks:      u.PendingChunks, PendingBytes: u.PendingBytes, LastSeq: u.LastSeq,
		OldestPendingAge: time.Duration(h.nowMs-h.oldestStamp.RunningMs) * time.Millisecond, LastConfirmAge: now - h.lastConfirm,
		Stored: t.stored, Duplicate: t.duplicate, Rejected: t.rejected, Confirmed: t.confirmed, UnknownConfirm: t.unknownConfirm,
		Evicted: t.lost[evicted], Expired: t.lost[expired], Corrupt: t.lost[corrupt], Dropped: t.lost[dropped],
		Draining: o.Drain, MaxBatchBytes: o.maxBatchBytes(), MaxBatchChunks: stagingChunks, OldestPendingArrivalNs: h.oldestStamp.ArrivalNs,
	}
	h.board.mu.Lock()
	defer h.board.mu.Unlock()
	if s.Level != h.board.status.Level {
		signal(h.board.levelChanged)
	}
	h.board.status, h.board.publishedAt = s, now
}

// Status already counts every chunk and confirmation that has been answered.
func (h *Hub) Status() Status {
	h.board.mu.Lock()
	s, publishedAt := h.board.status, h.board.publishedAt
	h.board.mu.Unlock()

	now := h.clock.Elapsed()
	s.Uptime, s.Stopped = now-h.started, h.staging.closed()
	s.LastConfirmAge += now - publishedAt
	s.OldestPendingAge += now - publishedAt
	if s.PendingChunks == 0 {
		s.OldestPendingAge, s.OldestPendingArrivalNs = 0, 0
	}
	s.Stalled = max(h.staging.waited.read(now), h.board.stepping.read(now)) >= stalledAfter
	s.ConsumerMatched, s.InFlightChunks = h.delivery.State()
	s.Rejected += h.board.refusedEarly.Load()
	s.Malformed, s.Delivered = h.board.malformed.Load(), h.board.delivered.Load()
	return s
}

// LevelChanged gets a token when the level changes. It serves one reader.
func (h *Hub) LevelChanged() <-chan struct{} { return h.board.levelChanged }

// Malformed counts a request that a front end could not understand, and logs at a bounded rate.
func (h *Hub) Malformed(cause error) {
	total := h.board.malformed.Add(1)
	h.board.malformedLog.Do(func() { h.log.Warn("ignored a malformed request", "cause", cause, "since_start", total) })
}
