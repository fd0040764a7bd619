// The Go engine's reading: what it honours, and the endpoints that it refuses.

package config

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"slimhub/internal/zen/api"
)

const needsFullEdition = "is not in the single-file edition: use the full (zenoh-go) edition"

// uplinkBytesPerSecondMin is 16 kbit/s. Far below that, the other side would take a link for silent.
const uplinkBytesPerSecondMin = 2000

// Load gives the Go engine its settings, or names the first that it cannot honour.
func Load(o api.Options) (*Config, error) {
	if o.Scouting {
		return nil, errors.New("scouting " + needsFullEdition)
	}
	if rate := o.UplinkBytesPerSecond; rate != 0 && rate < uplinkBytesPerSecondMin {
		return nil, fmt.Errorf("the uplinks need at least %d bytes a second", uplinkBytesPerSecondMin)
	}
	c, err := merge(o, (*Config).checkKeys, (*Config).checkEndpoints)
	if err != nil {
		return nil, err
	}
	c.readTuning()
	c.readAccessRules()
	if *c.file.mistake != nil {
		return nil, c.fileError(*c.file.mistake)
	}
	return c, nil
}

func (c *Config) readTuning() {
	const zenohTimeout = 10 * time.Second
	f := c.file
	if c.Sets("id") {
		c.ID = parseID(f, "id", f.text("id"))
	}
	if c.Mode != "client" && f.flag(c.keyForMode("connect/exit_on_failure"), false) {
		f.fail("connect/exit_on_failure", "true for a peer or router %s", needsFullEdition)
	}
	c.Lease = f.milliseconds("transport/link/tx/lease", cmp.Or(c.options.Lease, zenohTimeout))
	c.OpenTimeout = f.milliseconds("transport/unicast/open_timeout", zenohTimeout)
	c.AcceptTimeout = f.milliseconds("transport/unicast/accept_timeout", zenohTimeout)
	c.RetryMin = f.milliseconds(c.keyForMode("connect/retry/period_init_ms"), DefaultRetryMin)
	c.RetryMax = max(c.RetryMin, f.milliseconds(c.keyForMode("connect/retry/period_max_ms"), DefaultRetryMax))
	c.RetryFixed = c.Sets(c.keyForMode("connect/retry/period_max_ms"))
	c.WireBatchBytes = int(f.number("transport/link/tx/batch_size", 512, math.MaxUint16, math.MaxUint16))
	c.QoS = f.flag("transport/unicast/qos/enabled", true)
	c.MaxPayloadBytes = c.options.MaxPayloadBytes
	if c.MaxPayloadBytes <= 0 {
		c.MaxPayloadBytes = 1 << 30
	}
	c.MaxPayloadBytes = f.number("transport/link/rx/max_message_size", 1, c.MaxPayloadBytes, c.MaxPayloadBytes)
}

// parseID turns a Zenoh id, which is a number in hex, into its bytes on the wire.
func parseID(s section, key, text string) []byte {
	id, err := hex.DecodeString(strings.Repeat("0", len(text)%2) + text)
	if err != nil || text == "" || text[0] == '0' || len(id) > 16 || text != strings.ToLower(text) {
		s.fail(key, "want up to 32 digits of lower-case hex, of which the first is not 0")
	}
	slices.Reverse(id)
	return id
}

func (c *Config) checkEndpoints() error {
	for _, e := range slices.Concat(c.Listeners, c.Uplinks) {
		if err := e.checkSupported(); err != nil {
			return fmt.Errorf("endpoint %q: %w", e.Name, err)
		}
	}
	return c.checkProtocols(c.Uplinks)
}

// tuningOptions change only speed or timing, so the Go engine goes its own way.
var tuningOptions = []string{
	"so_sndbuf", "so_rcvbuf", "dscp", "tls_handshake_timeout_ms",
	"retry_period_init_ms", "retry_period_max_ms", "retry_period_increase_factor",
}

func (e Endpoint) checkSupported() error {
	if e.Protocol != "tcp" && e.Protocol != "tls" && e.Protocol != unixProtocol {
		return fmt.Errorf("the protocol %s %s", e.Protocol, needsFullEdition)
	}
	if e.metadata != "" {
		name, _, _ := strings.Cut(e.metadata, "=")
		return fmt.Errorf("the metadata %.40q %s", name, needsFullEdition)
	}
	for name := range e.options {
		material, form := name, ""
		if i := strings.LastIndexByte(name, '_'); i >= 0 {
			material, form = name[:i], name[i+1:]
		}
		isTLS := slices.Contains(tlsFlags, name) || slices.Contains(tlsMaterial, material) && (form == "file" || form == "raw" || form == "base64")
		switch {
		case isTLS && e.Protocol != "tls":
			return fmt.Errorf("the option %s would protect nothing on %s: use tls/", name, e.Protocol)
		case isTLS || slices.Contains(tuningOptions, name):
		case name == "iface" || name == "bind" || name == "exit_on_failure":
			return fmt.Errorf("the option %s %s", name, needsFullEdition)
		default:
			return fmt.Errorf("unknown option %.40q", name)
		}
	}
	return nil
}
