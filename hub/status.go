// What the hub says about itself. The writer publishes after each step, so asking never waits for
// the disk.

package hub

import (
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"slimhub/hub/internal/store"
	"slimhub/internal/logged"
	"slimhub/internal/vfs"
	"slimhub/internal/wakeup"
)

const (
	// stalledAfter is how long work may wait for the disk before the status says so.
	stalledAfter = 5 * time.Second
	// deadAfter is how long the writer may stay away from the store before the hub counts as stuck.
	deadAfter = 20 * monitorInterval
)

// A stopwatch can be read without a lock. It holds its start plus one, or zero while it is stopped.
type stopwatch struct{ start atomic.Int64 }

func (s *stopwatch) begin(now time.Duration) { s.start.Store(int64(now) + 1) }
func (s *stopwatch) end()                    { s.start.Store(0) }

func (s *stopwatch) running() bool { return s.start.Load() != 0 }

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
	// Uncommitted is the age of the oldest chunk that has come and is not answered yet. It is zero only if there is none.
	Uncommitted time.Duration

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

	// Stored and the counts that follow it begin at Open.
	Stored, Duplicate, Rejected, Malformed uint64
	Delivered, Confirmed, UnknownConfirm   uint64
	Evicted, Expired, Corrupt, Dropped     uint64
	// ReadErrors counts failed reads and opens. RefusedConfirms counts ids whose confirmation was not
	// applied, because too many waited or a read failed.
	ReadErrors, RefusedConfirms uint64
	// CutShort counts the large chunks whose link was lost while they were crossing it.
	CutShort uint64
}

// totals are the counts that the writer keeps.
type totals struct {
	stored, duplicate, rejected, confirmed, unknownConfirm uint64
	// lastConfirm is when a chunk was last confirmed, or else when the hub started.
	lastConfirm time.Duration
}

// A board is where the hub's parts keep their counts, and where the status is published.
type board struct {
	options      *Options
	store        *store.Store
	levels       *levels
	clock        vfs.Clock
	started      time.Duration
	instanceID   ID
	levelChanged chan struct{}

	// totals belongs to the writer.
	totals totals
	// refusedEarly counts the chunks that were refused before they were staged. Any goroutine may add to
	// it, and to the four counts after it.
	refusedEarly                         atomic.Uint64
	delivered                            atomic.Uint64
	malformed, refusedConfirms, cutShort *logged.Counter
	// inStore runs while the writer uses the store, and so may be waiting for the disk. outOfStore runs
	// while it is between steps, or is answering senders.
	inStore, outOfStore stopwatch
	// committing runs from the arrival of the oldest chunk that the committer has taken, until it is answered.
	committing stopwatch

	mu sync.Mutex
	// status is as of the writer's last step, and publishedAt is the time that its ages count to.
	status      Status
	publishedAt time.Duration
}

func newBoard(o *Options, s *store.Store, l *levels) *board {
	b := &board{
		options: o, store: s, levels: l, clock: o.Machine.Clock, levelChanged: make(chan struct{}, 1),
		malformed:       logged.NewCounter(o.Log, slog.LevelWarn, time.Second, "ignored a malformed request"),
		refusedConfirms: logged.NewCounter(o.Log, slog.LevelWarn, time.Second, "confirmations were not applied, so their chunks will be delivered again"),
		cutShort:        logged.NewCounter(o.Log, slog.LevelWarn, time.Second, "a link dropped under a large chunk, which must cross again from its start"),
	}
	_, _ = rand.Read(b.instanceID[:]) // never fails
	return b
}

func (b *board) enterStore() {
	b.outOfStore.end()
	b.inStore.begin(b.clock.Elapsed())
}

func (b *board) leaveStore() {
	b.inStore.end()
	b.outOfStore.begin(b.clock.Elapsed())
}

// publish is for the writer.
func (b *board) publish() {
	o, l, t, u, now := b.options, b.levels, &b.totals, b.store.Usage(), b.clock.Elapsed()
	lost, oldest := b.store.Losses.Totals(), b.store.Discards.Oldest()
	s := Status{
		RingID: b.store.ShownID(), InstanceID: b.instanceID, Level: l.level, OnFull: o.OnFull, MaxChunkBytes: o.MaxChunkBytes, WindowBytes: o.WindowBytes,
		SuggestedInterval: suggestedInterval(l.level, usagePct(u)-o.LowMarkPct),
		UsagePct:          usagePct(u), FileSystemUsedPct: l.diskUsedPct, CapacityBytes: int64(u.Segments) * u.SegmentBytes,
		// The high mark is reached with the first byte in its segment.
		BytesUntilHighMark: max(int64(l.high-1-u.UsedSegments)*u.SegmentBytes+u.SlackBytes, 0),
		PendingChunks:      u.PendingChunks, PendingBytes: u.PendingBytes, LastSeq: u.LastSeq,
		OldestPendingAge: time.Duration(b.store.NowMs()-oldest.RunningMs) * time.Millisecond, LastConfirmAge: now - t.lastConfirm,
		Stored: t.stored, Duplicate: t.duplicate, Rejected: t.rejected, Confirmed: t.confirmed, UnknownConfirm: t.unknownConfirm,
		Evicted: lost[store.Evicted], Expired: lost[store.Expired], Corrupt: lost[store.Corrupt], Dropped: lost[store.Dropped],
		Draining: o.Drain, OldestPendingArrivalNs: oldest.ArrivalNs,
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.Level != b.status.Level {
		wakeup.Send(b.levelChanged)
	}
	b.status, b.publishedAt = s, now
}

// Status already counts every chunk and confirmation that has been answered.
func (h *Hub) Status() Status {
	b, staging := h.board, h.intake.staging
	b.mu.Lock()
	s, publishedAt := b.status, b.publishedAt
	b.mu.Unlock()

	now := b.clock.Elapsed()
	s.Uptime, s.Stopped = now-b.started, staging.closed()
	s.LastConfirmAge += now - publishedAt
	s.OldestPendingAge += now - publishedAt
	s.OldestPendingRealAge = max(time.Duration(b.clock.WallNs()-s.OldestPendingArrivalNs), s.OldestPendingAge)
	if s.PendingChunks == 0 {
		s.OldestPendingAge, s.OldestPendingRealAge, s.OldestPendingArrivalNs = 0, 0, 0
	}
	s.Stalled = max(staging.waited.read(now), b.inStore.read(now)) >= stalledAfter
	if staging.waited.running() || b.committing.running() {
		s.Uncommitted = max(staging.waited.read(now), b.committing.read(now), time.Millisecond)
	}
	s.CutShort = b.cutShort.Total()
	s.ConsumerMatched, s.InFlightChunks = h.delivery.State()
	s.Rejected += b.refusedEarly.Load()
	s.Malformed, s.Delivered = b.malformed.Total(), b.delivered.Load()
	s.ReadErrors, s.RefusedConfirms = h.store.ReadErrors(), b.refusedConfirms.Total()
	return s
}

// Alive is for a watchdog. It is false if Run has not gone on for ten seconds, although it was not
// waiting for the disk, and it never returns if a lock on memory is stuck. A slow disk is no failure.
func (h *Hub) Alive() bool {
	h.Status()
	h.store.SyncedSeq()
	return h.board.outOfStore.read(h.board.clock.Elapsed()) < deadAfter
}

// LevelChanged gets a token when the level changes. It serves one reader.
func (h *Hub) LevelChanged() <-chan struct{} { return h.board.levelChanged }

// Malformed counts a request that a front end could not understand, and logs at a bounded rate.
func (h *Hub) Malformed(cause error) { h.board.malformed.Add(1, "cause", cause) }
