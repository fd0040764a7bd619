// What the hub says about itself: status, losses and backpressure frames.

package zenoh

import (
	"time"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	frameIntervalNormal = 5 * time.Second
	frameIntervalRaised = 500 * time.Millisecond
)

// Status spells a hub's status as the contract does.
func Status(hubID, version string, s hub.Status) wire.Status {
	return wire.Status{
		HubID:               hubID,
		RingID:              wire.FormatID(s.RingID),
		InstanceID:          wire.FormatID(s.InstanceID),
		Engine:              zen.Engine,
		Version:             version,
		UptimeS:             seconds(s.Uptime),
		Level:               wire.Level(s.Level.String()),
		SuggestedIntervalMs: uint32(s.SuggestedInterval.Milliseconds()),
		OnFull:              string(s.OnFull),
		MaxChunkBytes:       s.MaxChunkBytes,
		UsagePct:            s.UsagePct,
		CapacityBytes:       s.CapacityBytes,
		BytesUntilHighMark:  s.BytesUntilHighMark,
		FileSystemUsedPct:   s.FileSystemUsedPct,
		PendingChunks:       s.PendingChunks,
		PendingBytes:        s.PendingBytes,
		OldestPendingAgeS:   seconds(s.OldestPendingAge),
		LastSeq:             s.LastSeq,
		ConsumerMatched:     s.ConsumerMatched,
		InFlightChunks:      s.InFlightChunks,
		LastConfirmAgeS:     seconds(s.LastConfirmAge),
		StoredTotal:         s.Stored,
		DuplicateTotal:      s.Duplicate,
		RejectedTotal:       s.Rejected,
		MalformedTotal:      s.Malformed,
		DeliveredTotal:      s.Delivered,
		ConfirmedTotal:      s.Confirmed,
		UnknownConfirmTotal: s.UnknownConfirm,
		EvictedTotal:        s.Evicted,
		ExpiredTotal:        s.Expired,
		CorruptTotal:        s.Corrupt,
	}
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func (f *Front) status() any { return Status(f.options.HubID, f.options.Version, f.hub.Status()) }

func (f *Front) losses() any {
	losses := []wire.Loss{}
	for _, loss := range f.hub.Losses() {
		losses = append(losses, wire.Loss(loss))
	}
	return losses
}

func (f *Front) onReport(r request, report func() any) func(zen.Query) error {
	return func(q zen.Query) error {
		if err := r.check(q.Key); err != nil {
			return err
		}
		if asker, ok := f.admit(f.reports, q); ok {
			f.reports.submit(asker, func() error { return replyJSON(asker, r.own, report()) })
		}
		return nil
	}
}

// publishFrames runs until the front end closes, and then publishes a last frame.
func (f *Front) publishFrames() {
	for {
		interval := frameIntervalRaised
		if f.publishFrame() == wire.Normal {
			interval = frameIntervalNormal
		}
		select {
		case <-time.After(interval):
		case <-f.hub.LevelChanged():
		case <-f.closing.Done():
			f.publishFrame()
			return
		}
	}
}

func (f *Front) publishFrame() wire.Level {
	s := Status(f.options.HubID, f.options.Version, f.hub.Status())
	frame := wire.Frame{HubID: s.HubID, DiskUsagePct: uint32(s.UsagePct), Level: s.Level, SuggestedIntervalMs: s.SuggestedIntervalMs}
	encode := frame.JSON
	if f.options.FrameFormat == "postcard" {
		encode = frame.Postcard
	}
	// Another frame follows a lost one.
	_ = f.session.Put([]byte(wire.FrameKey(s.HubID)), encode(), nil, zen.QoS{Priority: zen.Urgent, Flush: true})
	return s.Level
}
