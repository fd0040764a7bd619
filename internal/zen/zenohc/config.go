//go:build cgo && !purego && !goengine

// Turning the merged settings into a Zenoh configuration, and warning of what libzenohc does badly.

package zenohc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eclipse-zenoh/zenoh-go/zenoh"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/config"
)

// Check validates o, and the files it names, without opening a socket.
func Check(o api.Options) (api.Settings, error) {
	c, _, err := configure(o)
	if err != nil {
		return api.Settings{}, err
	}
	return c.Settings, nil
}

// nearMissBytes is how far past the largest payload a message is still read, so that it can be refused
// as too large. Zenoh drops a larger one unseen, so no peer can make the session buffer more.
const nearMissBytes = 3 << 20

const putDeadlineKey = "transport/link/tx/queue/congestion_control/block/wait_before_close"

// defaults apply wherever the user's file leaves Zenoh's own value.
var defaults = map[string]any{
	// Both join strangers.
	"scouting/multicast/enabled": false,
	"scouting/gossip/enabled":    false,
	// It takes a 16 MiB pool.
	"transport/shared_memory/enabled": false,
	"connect/retry": map[string]any{
		"period_init_ms": config.DefaultRetryMin.Milliseconds(), "period_max_ms": config.DefaultRetryMax.Milliseconds(), "period_increase_factor": 2,
	},
	// At Zenoh's 100, that many silent connections keep everyone else out.
	"transport/unicast/accept_pending": 4096,
	// Urgent messages are dropped sooner than waited for, so give them room to outlast a
	// send thread that is briefly off the CPU. A wire batch is allocated only when needed.
	"transport/link/tx/queue/size/interactive_high":                    16,
	"transport/link/tx/queue/congestion_control/drop/wait_before_drop": 5_000,
	// A put or reply that is waiting when its link dies waits out its whole deadline.
	// This is the most that Zenoh allows, 1 MiB, and a take's answer or a paced backlog fits in it.
	"transport/link/tx/queue/size/data": 16,
	// The wait covers a whole message, and 1 MiB takes over 8 s at 1 Mbit/s.
	putDeadlineKey: 30_000_000,
}

func configure(o api.Options) (*config.Config, zenoh.Config, error) {
	c, err := config.Merge(o)
	if err != nil {
		return nil, zenoh.Config{}, err
	}
	z, err := parse(c)
	if err != nil {
		return nil, z, fmt.Errorf("zenoh config %s: %w", o.File, err)
	}
	for key, value := range overrides(o, c, z) {
		text, err := json.Marshal(value)
		if err == nil {
			err = call(func() error { return z.InsertJson5(key, string(text)) })
		}
		if err != nil {
			return nil, z, fmt.Errorf("zenoh setting %s: %w", key, redact(c, err))
		}
	}
	return c, z, checkTLS(c)
}

func parse(c *config.Config) (z zenoh.Config, err error) {
	err = call(func() (err error) {
		z, err = zenoh.NewConfigFromStr(cmp.Or(c.FileText, "{}"))
		return err
	})
	if err != nil {
		// A syntax error comes with the line's text, which may hold a password.
		lines := slices.DeleteFunc(strings.Split(err.Error(), "\n"), func(line string) bool { return strings.Contains(line, " |") })
		return z, redact(c, errors.New(strings.Join(lines, " ")))
	}
	// It queues a message after the put has returned, when Put no longer owns the bytes.
	if strings.Contains(valueAt(z, "qos"), `"block_first"`) {
		return z, fmt.Errorf("qos: congestion control %q is not supported", "block_first")
	}
	return z, nil
}

// overrides are the values to lay over the user's file.
func overrides(o api.Options, c *config.Config, file zenoh.Config) map[string]any {
	values := maps.Clone(defaults)
	if o.Paced {
		values[putDeadlineKey] = 3_000_000
	}
	if o.MaxPayloadBytes > 0 {
		values["transport/link/rx/max_message_size"] = o.MaxPayloadBytes + nearMissBytes
	}
	pristine := zenoh.NewConfigDefault()
	maps.DeleteFunc(values, func(key string, _ any) bool { return valueAt(file, key) != valueAt(pristine, key) })
	values["mode"], values["listen/endpoints"], values["connect/endpoints"] = c.Mode, texts(c.Listeners), texts(c.Uplinks)
	values["transport/unicast/max_sessions"] = c.MaxConnections
	if o.Scouting {
		values["scouting/multicast/enabled"], values["scouting/gossip/enabled"] = true, true
	}
	return values
}

// texts never returns nil, which JSON would spell null.
func texts(endpoints []config.Endpoint) []string {
	texts := []string{}
	for _, e := range endpoints {
		texts = append(texts, e.Text)
	}
	return texts
}

// valueAt is the JSON at key, or "" if there is none.
func valueAt(z zenoh.Config, key string) string {
	text, _ := z.Get(key)
	return text
}

// redact hides the keys that an error of Zenoh's may quote from an endpoint.
func redact(c *config.Config, err error) error {
	text := err.Error()
	for _, e := range slices.Concat(c.Listeners, c.Uplinks) {
		text = e.Redact(text)
	}
	return errors.New(text)
}

func checkTLS(c *config.Config) error {
	for _, e := range c.Uplinks {
		if e.AnyName {
			c.Warn("with verify_name_on_connect off, the full edition accepts any public authority's certificate for any host")
		}
		if e.Unnamed && crashesOnUnnamed {
			return fmt.Errorf("endpoint %q: connect_certificate has no common name, which would crash a hub on libzenohc: issue one with a name", e.Name)
		}
	}
	for _, e := range c.Listeners {
		if e.Protocol == "tls" {
			c.Warn("in the full edition each failed TLS handshake, a TCP port check too, holds up new connections for 0.1 s: " +
				"check health over HTTP, or use the single-file edition")
		}
		if e.Mutual && crashesOnUnnamed {
			c.Warn("in the full edition a client certificate with no common name crashes the process: " +
				"have the authority issue none, or use the single-file edition")
		}
	}
	return nil
}
