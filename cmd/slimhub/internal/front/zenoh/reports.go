// What the hub says about itself: its status and losses when asked, and backpressure frames.

package zenoh

import (
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	frameIntervalNormal = 5 * time.Second
	frameIntervalRaised = 500 * time.Millisecond
)

func (f *Front) losses() any {
	losses := []wire.Loss{}
	for _, loss := range f.hub.Losses() {
		losses = append(losses, wire.Loss(loss))
	}
	return losses
}

func (f *Front) onReport(key hubKey, answer func() any) func(zen.Query) error {
	return func(q zen.Query) error {
		if err := key.check(q.Key); err != nil {
			return err
		}
		asker, ok := f.admit(f.reports, q)
		if ok {
			f.reports.submit(asker, func() error { return replyJSON(asker, key.own, answer()) })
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
	s := f.hub.Status()
	frame := wire.Frame{
		HubID: f.options.HubID, DiskUsagePct: uint32(s.UsagePct),
		Level: wire.Level(s.Level.String()), SuggestedIntervalMs: uint32(s.SuggestedInterval.Milliseconds()),
	}
	encode := frame.JSON
	if f.options.FrameFormat == "postcard" {
		encode = frame.Postcard
	}
	if f.framesHeard.Load() {
		// Another frame follows a lost one.
		_ = f.session.Put([]byte(wire.FrameKey(frame.HubID)), encode(), nil, zen.QoS{Priority: zen.Urgent, Flush: true, OnlyToSubscribers: true})
	}
	return frame.Level
}
