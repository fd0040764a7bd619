//go:build cgo && !purego

// Settings: slimhub's defaults, a user's Zenoh file and the flags, merged into one Zenoh configuration.

package zenohc

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/eclipse-zenoh/zenoh-go/zenoh"

	"slimhub/internal/zen/api"
)

// Check validates o, and the files it names, without opening a socket.
func Check(o api.Options) (api.Settings, error) {
	c, err := newConfig(o)
	if err != nil {
		return api.Settings{}, err
	}
	return c.Settings, nil
}

// nearMissBytes is how far past the largest payload a message is still read, so that it can be refused
// as too large. Zenoh drops a larger one unseen, so no peer can make the session buffer more.
const nearMissBytes = 3 << 20

// defaults apply wherever the user's file leaves Zenoh's own value.
var defaults = map[string]any{
	// Both join strangers.
	"scouting/multicast/enabled": false,
	"scouting/gossip/enabled":    false,
	// It takes a 16 MiB pool.
	"transport/shared_memory/enabled": false,
	// Find a restarted hub soon.
	"connect/retry": map[string]any{"period_init_ms": 100, "period_max_ms": 2000, "period_increase_factor": 2},
	// Urgent messages are dropped sooner than waited for, so give them room to outlast a
	// send thread that is briefly off the CPU. A batch is allocated only when needed.
	"transport/link/tx/queue/size/interactive_high":                    16,
	"transport/link/tx/queue/congestion_control/drop/wait_before_drop": 5_000,
	// The wait covers a whole message, and 1 MiB takes over 8 s at 1 Mbit/s.
	"transport/link/tx/queue/congestion_control/block/wait_before_close": 30_000_000,
}

// pacedDefaults replace some of the defaults under Options.Paced.
var pacedDefaults = map[string]any{
	"transport/link/tx/queue/size/data":                                  16,
	"transport/link/tx/queue/congestion_control/block/wait_before_close": 3_000_000,
}

type config struct {
	api.Settings
	zenoh, pristine zenoh.Config
}

func newConfig(o api.Options) (*config, error) {
	c := &config{zenoh: zenoh.NewConfigDefault(), pristine: zenoh.NewConfigDefault()}
	if o.File != "" {
		if err := c.load(o.File); err != nil {
			return nil, fmt.Errorf("zenoh config %s: %w", o.File, err)
		}
	}
	if err := c.chooseEndpoints(o); err != nil {
		return nil, err
	}
	values := maps.Clone(defaults)
	if o.Paced {
		maps.Copy(values, pacedDefaults)
	}
	if o.MaxPayloadBytes > 0 {
		values["transport/link/rx/max_message_size"] = o.MaxPayloadBytes + nearMissBytes
	}
	maps.DeleteFunc(values, func(key string, _ any) bool { return c.inFile(key) })
	values["mode"], values["listen/endpoints"], values["connect/endpoints"] = c.Mode, c.Listen, c.Connect
	if o.Scouting {
		values["scouting/multicast/enabled"], values["scouting/gossip/enabled"] = true, true
	}
	for key, value := range values {
		text, err := json.Marshal(value)
		if err == nil {
			err = call(func() error { return c.zenoh.InsertJson5(key, string(text)) })
		}
		if err != nil {
			return nil, fmt.Errorf("zenoh setting %s: %w", key, err)
		}
	}
	return c, c.checkAccess()
}

func (c *config) load(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	err = call(func() (err error) {
		c.zenoh, err = zenoh.NewConfigFromStr(strings.TrimPrefix(string(text), "\ufeff"))
		return err
	})
	if err != nil {
		return err
	}
	// It queues a message after the put has returned, when Put no longer owns the bytes.
	if strings.Contains(c.text("qos"), `"block_first"`) {
		return fmt.Errorf("qos: congestion control %q is not supported", "block_first")
	}
	return nil
}

func (c *config) chooseEndpoints(o api.Options) error {
	c.Mode = o.Mode
	if c.Mode == "" {
		c.Mode = valueOf[string](c, "mode")
	}
	if c.Mode == "" {
		c.Mode = "peer"
	}
	if !slices.Contains([]string{"peer", "router", "client"}, c.Mode) {
		return fmt.Errorf("unknown Zenoh mode %q", c.Mode)
	}
	c.Listen = c.endpoints("listen/endpoints", o.Listen)
	c.Connect = c.endpoints("connect/endpoints", o.Connect)
	scouts := o.Scouting || valueOf[bool](c, "scouting/multicast/enabled")
	if c.Mode == "client" {
		c.Listen = []string{} // Zenoh would ignore them
	}
	switch {
	case o.Hub && c.Mode != "client" && len(c.Listen) == 0 && !c.inFile("listen/endpoints"):
		c.Listen = []string{api.DefaultEndpoint}
	case !o.Hub && len(c.Listen)+len(c.Connect) == 0 && !scouts:
		c.Connect = []string{api.DefaultEndpoint}
	}
	for _, text := range slices.Concat(c.Listen, c.Connect) {
		if _, err := parseEndpoint(text); err != nil {
			return err
		}
	}
	return nil
}

// endpoints never returns nil, which JSON would spell null.
func (c *config) endpoints(key string, given []string) []string {
	if len(given) > 0 || !c.inFile(key) {
		return append([]string{}, given...)
	}
	// The file holds one list, or one for each mode.
	return append(append([]string{}, valueOf[[]string](c, key)...), valueOf[map[string][]string](c, key)[c.Mode]...)
}

// inFile reports whether the user's file moved key from Zenoh's own default.
func (c *config) inFile(key string) bool {
	pristine, _ := c.pristine.Get(key)
	return c.text(key) != pristine
}

// text is the JSON at key, or "" if there is none.
func (c *config) text(key string) string {
	text, _ := c.zenoh.Get(key)
	return text
}

// valueOf is the value at key, or the zero value if that is unset or of another type.
func valueOf[T any](c *config, key string) (value T) {
	_ = json.Unmarshal([]byte(c.text(key)), &value)
	return value
}
