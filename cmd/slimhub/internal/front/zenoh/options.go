// The front end's options and their validation.

package zenoh

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// Options configure a Front. Mode, Listen and Connect, if empty, come from
// ZenohConfigFile, and else from the defaults.
type Options struct {
	HubID               string
	Mode                string // Mode is "peer" or "router".
	Listen, Connect     []string
	Scouting, SharedKey bool
	ZenohConfigFile     string
	MaxConnections      int
	FrameFormat         string // FrameFormat is "json", the default, or "postcard".
	Log                 *slog.Logger
	// UplinkBytesPerSecond is 0 for no limit.
	UplinkBytesPerSecond int64
	// Identity and Lease come from a credentials file, if the hub has one.
	Identity *zen.Identity
	Lease    time.Duration
}

// Check reports every mistake in o, each as a *hub.OptionError, without opening a socket.
func Check(o Options) error {
	var mistakes []error
	note := func(flag string, err error) {
		if err != nil {
			mistakes = append(mistakes, &hub.OptionError{Option: flag, Problem: err.Error()})
		}
	}
	noteZenoh := func(flag string, part zen.Options) {
		_, err := zen.Check(part)
		note(flag, err)
	}
	note("hub-id", wire.CheckHubID(o.HubID))
	note("mode", oneOf(o.Mode, "peer", "router"))
	note("frame-format", oneOf(o.FrameFormat, "json", "postcard"))
	noteZenoh("listen", zen.Options{Listen: o.Listen})
	noteZenoh("connect", zen.Options{Connect: o.Connect})
	noteZenoh("zenoh-config", zen.Options{File: o.ZenohConfigFile})
	noteZenoh("scouting", zen.Options{Scouting: o.Scouting})
	noteZenoh("uplink-rate", zen.Options{UplinkBytesPerSecond: o.UplinkBytesPerSecond})
	if mistakes != nil {
		return errors.Join(mistakes...)
	}
	// Each is sound alone. Together they may not be, as when an endpoint needs a certificate from the file.
	together := zen.Options{Hub: true, Mode: o.Mode, File: o.ZenohConfigFile, Listen: o.Listen}
	if len(o.Listen) > 0 {
		noteZenoh("listen", together)
	} else {
		noteZenoh("zenoh-config", together)
	}
	together.Connect, together.Identity = o.Connect, o.Identity
	if mistakes == nil && len(o.Connect) > 0 {
		noteZenoh("connect", together)
	}
	return errors.Join(mistakes...)
}

// oneOf accepts the choices, and "" for the first.
func oneOf(value string, choices ...string) error {
	if slices.Contains(choices, cmp.Or(value, choices[0])) {
		return nil
	}
	return fmt.Errorf("%q is not one of %q", value, choices)
}

func (o Options) session(maxChunkBytes int64) zen.Options {
	return zen.Options{
		Hub: true, Mode: o.Mode, Listen: o.Listen, Connect: o.Connect, Scouting: o.Scouting,
		File: o.ZenohConfigFile, MaxConnections: o.MaxConnections, Log: o.Log, Identity: o.Identity, Lease: o.Lease,
		UplinkBytesPerSecond: o.UplinkBytesPerSecond,
		Own:                  wire.HubKeys(o.HubID), MaxPayloadBytes: max(wire.BatchBytesMax(maxChunkBytes), wire.ConfirmIDsMax*wire.IDBytes),
	}
}
