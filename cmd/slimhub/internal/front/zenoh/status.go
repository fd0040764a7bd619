// The status: what the hub, the front end and the Zenoh session each know.

package zenoh

import (
	"sync"
	"time"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// networkMaxAge spares the session a count of its links for each of thousands of askers.
const networkMaxAge = 50 * time.Millisecond

type networkCache struct {
	mu      sync.Mutex
	network zen.Network
	takenAt time.Time
}

func (c *networkCache) get(session *zen.Session) zen.Network {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.takenAt) > networkMaxAge {
		c.network, c.takenAt = session.Network(), time.Now()
	}
	return c.network
}

// Status is the answer to the status key. It waits for neither the disk nor a link.
func (f *Front) Status() wire.Status {
	s, network := Status(f.options.HubID, f.options.Version, f.hub.Status()), f.network.get(f.session)
	s.WaitingTakes = int(f.takes.count.Load())
	s.RejectedTotal += f.oversizedChunks.Load()
	s.Connections, s.Uplinks = network.Connections, len(network.Uplinks)
	s.RefusedLinkTotal, s.BrokenLinkTotal = network.RefusedLinks, network.BrokenLinks
	s.DeniedMessageTotal, s.UnsentMessageTotal = network.DeniedMessages, network.UnsentMessages+f.acks.dropped.Load()
	for _, uplink := range network.Uplinks {
		switch {
		case uplink.Up:
			s.UplinksUp++
		case s.UplinkProblem != "":
		case uplink.Cause != nil:
			s.UplinkProblem = uplink.Endpoint + ": " + uplink.Cause.Error()
		default:
			s.UplinkProblem = uplink.Endpoint + ": not connected"
		}
	}
	if !network.CertificateExpiry.IsZero() {
		s.CertificateExpiresAtS = network.CertificateExpiry.Unix()
	}
	if f.options.LostLogLines != nil {
		s.LostLogLineTotal = f.options.LostLogLines()
	}
	return s
}

// Status spells the hub's own part of the status, which is all there is before the front end opens.
func Status(hubID, version string, s hub.Status) wire.Status {
	return wire.Status{
		HubID:                 hubID,
		RingID:                wire.FormatID(s.RingID),
		InstanceID:            wire.FormatID(s.InstanceID),
		Engine:                zen.Engine,
		Version:               version,
		UptimeS:               seconds(s.Uptime),
		Level:                 wire.Level(s.Level.String()),
		SuggestedIntervalMs:   uint32(s.SuggestedInterval.Milliseconds()),
		OnFull:                string(s.OnFull),
		MaxChunkBytes:         s.MaxChunkBytes,
		UsagePct:              s.UsagePct,
		CapacityBytes:         s.CapacityBytes,
		BytesUntilHighMark:    s.BytesUntilHighMark,
		FileSystemUsedPct:     s.FileSystemUsedPct,
		PendingChunks:         s.PendingChunks,
		PendingBytes:          s.PendingBytes,
		OldestPendingAgeS:     seconds(s.OldestPendingAge),
		LastSeq:               s.LastSeq,
		ConsumerMatched:       s.ConsumerMatched,
		InFlightChunks:        s.InFlightChunks,
		LastConfirmAgeS:       seconds(s.LastConfirmAge),
		StoredTotal:           s.Stored,
		DuplicateTotal:        s.Duplicate,
		RejectedTotal:         s.Rejected,
		MalformedTotal:        s.Malformed,
		DeliveredTotal:        s.Delivered,
		ConfirmedTotal:        s.Confirmed,
		UnknownConfirmTotal:   s.UnknownConfirm,
		EvictedTotal:          s.Evicted,
		ExpiredTotal:          s.Expired,
		CorruptTotal:          s.Corrupt,
		DroppedTotal:          s.Dropped,
		ReadErrorTotal:        s.ReadErrors,
		RefusedConfirmTotal:   s.RefusedConfirms,
		Draining:              s.Draining,
		Stalled:               s.Stalled,
		OldestPendingRealAgeS: realAge(s.OldestPendingArrivalNs),
		MaxBatchBytes:         wire.BatchBytesMax(s.MaxChunkBytes),
		MaxBatchChunks:        wire.BatchChunksMax,
	}
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// realAge is zero for no arrival, and while the wall clock is behind it.
func realAge(arrivalNs int64) float64 {
	if arrivalNs == 0 {
		return 0
	}
	return seconds(max(time.Since(time.Unix(0, arrivalNs)), 0))
}
