// What a hub can be told, and which of it makes sense.

package hub

import (
	"log/slog"
	"time"

	"slimhub/index"
	"slimhub/internal/vfs"
	"slimhub/segment"
)

const (
	ackSlotsMax     = 1 << 28
	windowChunksMax = 1 << 20
)

// Policy says what a ring does at its high mark.
type Policy string

const (
	// Evict drops the oldest pending chunks, down to the low mark.
	Evict Policy = "evict"
	// Reject drops nothing, and refuses new chunks at the critical mark.
	Reject Policy = "reject"
)

// OptionError is a setting that cannot work, alone or with the ring that is there.
type OptionError = segment.OptionError

// Options configure a hub. Start from [DefaultOptions].
type Options struct {
	// Dir is the data folder. It is created if it is missing.
	Dir string
	// RequireRing creates neither the folder nor a ring: without one, Open returns [ErrNoRing]. It is
	// for a disk that may not be mounted yet.
	RequireRing bool
	// CapacityBytes and SegmentBytes are the ring's own when zero. A new ring then gets 10 GiB, in
	// segments of a size that suits it.
	CapacityBytes, SegmentBytes int64
	MaxChunkBytes               int64
	// SmallestChunkBytes is what a smaller chunk counts as. It too is the ring's own when zero, and 4 KiB
	// for a new one. A lower value takes more memory: see [Options.Plan].
	SmallestChunkBytes int64

	// TTL is the running time after which a pending chunk expires. Zero is never.
	TTL time.Duration
	// AckTTL is how long a confirmed id counts as a duplicate, among the last AckSlots.
	AckTTL   time.Duration
	AckSlots int

	OnFull Policy
	// Drain refuses new chunks, and reports Critical.
	Drain bool
	// The low, high and critical marks apply to the ring. The critical and exit marks apply to the
	// file system, while it has less than MinFreeBytes, and a sixteenth of that, free.
	LowMarkPct, HighMarkPct, CriticalMarkPct, ExitMarkPct int
	MinFreeBytes                                          int64

	// WindowChunks and WindowBytes bound what is pushed and not yet confirmed. While both
	// have their defaults, a long link gets what it needs, up to 16,384 chunks and 16 MiB.
	WindowChunks   int
	WindowBytes    int64
	RedeliverAfter time.Duration

	// Log may be nil, for slog's default.
	Log *slog.Logger
	// OnSync, if set, is told of each sync that stored chunks. It must not block.
	OnSync func(took time.Duration, chunks, bytes int)
	// Machine is nil except in this module's crash simulation, where it replaces Dir.
	Machine *vfs.Machine
}

// DefaultOptions returns every default but Dir.
func DefaultOptions() Options {
	return Options{
		MaxChunkBytes: 1 << 20,
		TTL:           7 * 24 * time.Hour,
		AckTTL:        24 * time.Hour,
		AckSlots:      1 << 20,
		OnFull:        Evict,
		LowMarkPct:    60, HighMarkPct: 80, CriticalMarkPct: 90, ExitMarkPct: 95,
		MinFreeBytes:   1 << 30,
		WindowChunks:   1024,
		WindowBytes:    8 << 20,
		RedeliverAfter: 30 * time.Second,
	}
}

// maxBatchBytes is the most payload in one PutBatch, and so the room that staging needs.
func (o Options) maxBatchBytes() int64 { return max(stagingBytes, o.MaxChunkBytes+batchSpareBytes) }

func (o Options) sizes() segment.Sizes {
	return segment.Sizes{CapacityBytes: o.CapacityBytes, SegmentBytes: o.SegmentBytes, MaxChunkBytes: o.MaxChunkBytes, SmallestChunkBytes: o.SmallestChunkBytes}
}

// Plan returns the most chunks that a new ring with these options would hold, and the memory
// with which it keeps track of them. The options must be valid. The error is an [OptionError].
func (o Options) Plan() (chunks, memoryBytes int64, err error) {
	segments, perSegment, ringBytes, problem := o.sizes().Plan()
	if problem != nil {
		return 0, 0, problem
	}
	full := o.marks(segments).full // it is reached with the first chunk in its segment
	return int64((full-1)*perSegment + 1), ringBytes + int64(index.TableBytes(full*perSegment)), nil
}

// Validate returns every mistake that can be seen without the disk.
func (o Options) Validate() []*OptionError {
	problems := o.sizes().Validate()
	need := func(ok bool, option, problem string) {
		if !ok {
			problems = append(problems, &OptionError{Option: option, Problem: problem})
		}
	}
	percent := func(pct int, option string) bool {
		ok := pct >= 1 && pct <= 100
		need(ok, option, "must be from 1 to 100")
		return ok
	}
	need(o.Dir != "" || o.Machine != nil, "data-dir", "must name a folder")
	need(o.TTL >= 0, "ttl", "must not be negative; 0 is never")
	need(o.AckTTL >= 0, "ack-ttl", "must not be negative")
	need(o.AckSlots >= 1 && o.AckSlots <= ackSlotsMax, "ack-slots", "must be from 1 to 268435456; --ack-ttl 0 turns the acknowledged set off")
	need(o.OnFull == Evict || o.OnFull == Reject, "on-full", "must be evict or reject")
	low, high := percent(o.LowMarkPct, "low-mark"), percent(o.HighMarkPct, "high-mark")
	critical, exit := percent(o.CriticalMarkPct, "critical-mark"), percent(o.ExitMarkPct, "exit-mark")
	need(!low || !high || o.LowMarkPct < o.HighMarkPct, "low-mark", "must be below high-mark")
	need(!high || !critical || o.OnFull != Reject || o.HighMarkPct <= o.CriticalMarkPct, "high-mark", "must not be above critical-mark when on-full is reject")
	need(!critical || !exit || o.CriticalMarkPct <= o.ExitMarkPct, "critical-mark", "must not be above exit-mark")
	need(o.MinFreeBytes >= 0, "min-free", "must not be negative; 0 turns the check off")
	need(o.WindowChunks >= 1 && o.WindowChunks <= windowChunksMax, "window", "must be from 1 to 1048576")
	need(o.WindowBytes >= 1, "window-bytes", "must be above 0")
	need(o.RedeliverAfter > 0, "redeliver-after", "must be above 0")
	return problems
}
