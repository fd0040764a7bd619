// What a session is opened with.

package api

import (
	"log/slog"
	"time"
)

// DefaultEndpoint is where a hub listens, and others look for one, when nothing says otherwise.
const DefaultEndpoint = "tcp/127.0.0.1:7447"

// DefaultMaxConnections is well above the fleets that one hub can serve.
const DefaultMaxConnections = 16384

// Options describe a session. A field that is set wins over File, and File over the defaults.
type Options struct {
	// Mode is "peer" (the default), "router" or "client".
	Mode            string
	Listen, Connect []string
	// Scouting finds other nodes by multicast and gossip.
	Scouting bool
	// File is the path of a Zenoh JSON5 file, for TLS, passwords and access rules.
	File string
	// MaxPayloadBytes bounds what is held of an incoming message; 0 is Zenoh's 1 GiB. A larger one
	// comes marked Oversized, or on zenoh-c may come whole or not at all.
	MaxPayloadBytes int64
	// MaxConnections bounds the links that are open at once; 0 is the file's, else DefaultMaxConnections.
	MaxConnections int
	// Hub listens on DefaultEndpoint unless told where. Any other session listens nowhere
	// unless told, and connects to DefaultEndpoint if it has no other way to meet anyone.
	Hub bool
	// Paced says that the caller keeps a slow link's backlog within zen.PacedBytes.
	// On zenoh-c, a put that waits for 3 s has then lost its link, and gives up.
	Paced bool
	// Lease is how long the other side waits for a sign of life from this one, unless File says; 0 is Zenoh's 10 s.
	// On a link that the Go engine accepts, it is shortened to the other side's, down to those 10 s.
	Lease time.Duration
	// UplinkBytesPerSecond caps the IP bytes that the session sends on all the links that it dials; 0 is no cap.
	// zenoh-c refuses it.
	UplinkBytesPerSecond int64
	// Own is a key expression for what only this session serves. A put or get within it that the session
	// hears is not passed on to an uplink. zenoh-c ignores it.
	Own string
	// OnUplink is called with no lock held, perhaps before Open returns, each time a link that was dialled
	// has opened, and before it is told of any declaration. zenoh-c never calls it.
	OnUplink func()
	// Identity is for the links that the session dials, and Gate for those that it accepts. All of those must be tls/.
	Identity *Identity
	Gate     Gate
	// Log is told of links that come, go or are refused, at a bounded rate. The default is silence.
	Log *slog.Logger
}

// Settings are Options as they apply once the file and the defaults are merged in.
type Settings struct {
	Mode            string
	Listen, Connect []string
	// Unprotected lists those of Listen that are beyond loopback and let anyone in.
	Unprotected []string
	// Warnings tell of what is allowed, and probably not meant.
	Warnings []string
}
