// The fields of the status that only this front end and its Zenoh session know.

package zenoh

import (
	"sync"
	"time"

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

// addToStatus waits for neither the disk nor a link.
func (f *Front) addToStatus(s *wire.Status) {
	network := f.network.get(f.session)
	s.WaitingTakes = int(f.takes.count.Load()) + f.waits.count()
	s.RejectedTotal += f.oversizedChunks.Load()
	s.Connections, s.Uplinks = network.Connections, len(network.Uplinks)
	s.RefusedLinkTotal, s.BrokenLinkTotal = network.RefusedLinks, network.BrokenLinks
	s.DeniedMessageTotal, s.UnsentMessageTotal = network.DeniedMessages, network.UnsentMessages+f.acks.dropped.Load()+f.localAcks.dropped.Load()
	s.UplinkInBytesTotal, s.UplinkOutBytesTotal, s.WastedBytesTotal = network.UplinkInBytes, network.UplinkOutBytes, network.WastedBytes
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
}
