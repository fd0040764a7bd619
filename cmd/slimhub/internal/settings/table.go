// This file is the one list of settings. How values are spelled is in values.go.

package settings

import (
	"strings"

	"slimhub/hub"
	"slimhub/internal/zen"
)

// setting is one row of the table.
type setting struct {
	flag  string // flag is the name on the command line, from which the variable's name follows.
	key   string // key is the name in the file, as section.name.
	field func(*Settings) value
	help  string // help puts the placeholder for the value in back quotes.
}

func (def *setting) variable() string { return variableName(def.flag) }

func variableName(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

const variablePrefix = "SLIMHUB_"

// table is in the order of the help and of the file: rows of a section stay together.
var table = []*setting{
	{"hub-id", "general.hub_id", func(s *Settings) value { return hubID{&s.HubID} },
		"this hub's `ID` in keys (default: from the host's name)"},
	{"log-level", "general.log_level", func(s *Settings) value { return logLevel{&s.LogLevel} },
		"least `LEVEL` to log: debug, info, warn or error"},
	{"log-format", "general.log_format", func(s *Settings) value { return oneOf(&s.LogFormat, "text", "json") },
		"`FORMAT` of the log: text or json"},

	{"data-dir", "storage.data_dir", func(s *Settings) value { return path{&s.Hub.Dir} },
		"`DIR` that holds the ring; also --db-path (default: $STATE_DIRECTORY, else slimhub in $XDG_STATE_HOME or ~/.local/state)"},
	{"require-ring", "storage.require_ring", func(s *Settings) value { return onOff{&s.Hub.RequireRing} },
		"never create a ring, and exit with 1 if there is none, as when its disk is not mounted; see slimhub init"},
	{"capacity", "storage.capacity", func(s *Settings) value { return autoSize{&s.Hub.CapacityBytes} },
		"`SIZE` of the ring, all allocated at the start; auto is what the ring has, or 10GiB for a new one"},
	{"segment-size", "storage.segment_size", func(s *Settings) value { return autoSize{&s.Hub.SegmentBytes} },
		"`SIZE` of each file of the ring; auto chooses from the capacity"},
	{"smallest-chunk", "storage.smallest_chunk", func(s *Settings) value { return autoSize{&s.Hub.SmallestChunkBytes} },
		"`SIZE` that a smaller chunk counts as, from 64B; less takes more memory; auto is what the ring has, or 4KiB for a new one"},
	{"max-chunk", "storage.max_chunk", func(s *Settings) value { return size{&s.Hub.MaxChunkBytes} },
		"`SIZE` of the largest chunk taken"},
	{"ttl", "storage.ttl", func(s *Settings) value { return duration{&s.Hub.TTL} },
		"running `TIME` after which a pending chunk expires; 0 is never"},
	{"ack-slots", "storage.ack_slots", func(s *Settings) value { return count{&s.Hub.AckSlots} },
		"remember the last `N` confirmed ids"},
	{"ack-ttl", "storage.ack_ttl", func(s *Settings) value { return duration{&s.Hub.AckTTL} },
		"`TIME` for which a confirmed id is remembered; 0 takes such ids anew"},
	{"on-full", "storage.on_full", func(s *Settings) value { return oneOf(&s.Hub.OnFull, hub.Evict, hub.Reject) },
		"`POLICY` for a full ring: evict the oldest chunks, or reject new ones"},
	{"low-mark", "storage.low_mark", func(s *Settings) value { return percent{&s.Hub.LowMarkPct} },
		"`PERCENT` of the ring at which eviction stops and the level is Normal again"},
	{"high-mark", "storage.high_mark", func(s *Settings) value { return percent{&s.Hub.HighMarkPct} },
		"`PERCENT` of the ring at which the level is Warning and eviction starts"},
	{"critical-mark", "storage.critical_mark", func(s *Settings) value { return percent{&s.Hub.CriticalMarkPct} },
		"`PERCENT` of the ring or the file system at which the level is Critical"},
	{"exit-mark", "storage.exit_mark", func(s *Settings) value { return percent{&s.Hub.ExitMarkPct} },
		"`PERCENT` of the file system at which the hub exits with status 75"},
	{"min-free", "storage.min_free", func(s *Settings) value { return size{&s.Hub.MinFreeBytes} },
		"a file system with this `SIZE` free is never too full; 0 turns its check off"},
	{"drain", "storage.drain", func(s *Settings) value { return onOff{&s.Hub.Drain} },
		"take no new chunks and report Critical, to retire the hub"},

	{"window", "delivery.window", func(s *Settings) value { return count{&s.Hub.WindowChunks} },
		"at most `N` chunks are out unconfirmed"},
	{"window-bytes", "delivery.window_bytes", func(s *Settings) value { return size{&s.Hub.WindowBytes} },
		"at most this `SIZE` is out unconfirmed, or in one pull"},
	{"redeliver-after", "delivery.redeliver_after", func(s *Settings) value { return duration{&s.Hub.RedeliverAfter} },
		"`TIME` after which an unconfirmed chunk is due again"},

	{"mode", "zenoh.mode", func(s *Settings) value { return oneOf(&s.Mode, "peer", "router") },
		"Zenoh `MODE`: peer or router"},
	{"listen", "zenoh.listen", func(s *Settings) value { return endpoints{&s.Listen} },
		"Zenoh `ENDPOINT` to listen on; repeatable"},
	{"connect", "zenoh.connect", func(s *Settings) value { return endpoints{&s.Connect} },
		"Zenoh `ENDPOINT` to connect to, such as a router; repeatable"},
	{"uplink-rate", "zenoh.uplink_rate", func(s *Settings) value { return size{&s.UplinkRate} },
		"send at most this `SIZE` a second on the links that the hub dials, headers included; 0 is no limit; only in the single file"},
	{"scouting", "zenoh.scouting", func(s *Settings) value { return onOff{&s.Scouting} },
		"find peers by multicast and gossip; only in the full edition"},
	{"shared-key", "zenoh.shared_key", func(s *Settings) value { return onOff{&s.SharedKey} },
		"take chunks sent to all hubs; with --shared-key=off, only those addressed to this one"},
	{"creds", "zenoh.creds", func(s *Settings) value { return optionalPath{&s.Creds} },
		"an edge's `FILE` from slimfleet, which gives the hub its id, and the router to dial unless --connect does"},
	{"zenoh-config", "zenoh.config", func(s *Settings) value { return optionalPath{&s.ZenohConfig} },
		"Zenoh JSON5 `FILE`, for TLS, passwords and access control"},
	{"max-connections", "zenoh.max_connections", func(s *Settings) value { return count{&s.MaxConnections} },
		"at most `N` Zenoh links are open at once"},
	{"frame-format", "zenoh.frame_format", func(s *Settings) value { return oneOf(&s.FrameFormat, "json", "postcard") },
		"`FORMAT` of backpressure frames: json or postcard"},

	{"http", "http.listen", func(s *Settings) value { return address{&s.HTTP} },
		"`ADDR` for /metrics and /healthz, such as 127.0.0.1:9447"},

	{"nhsp", "nhsp.listen", func(s *Settings) value { return address{&s.NHSP} },
		"`ADDR` on which to offer the ring over HTTP"},
	{"nhsp-token-file", "nhsp.token_file", func(s *Settings) value { return optionalPath{&s.NHSPTokenFile} },
		"`FILE` with NHSP's bearer token; required beyond loopback"},
	{"nhsp-cert", "nhsp.cert", func(s *Settings) value { return optionalPath{&s.NHSPCert} },
		"PEM `FILE` with NHSP's TLS certificate"},
	{"nhsp-key", "nhsp.key", func(s *Settings) value { return optionalPath{&s.NHSPKey} },
		"PEM `FILE` with that certificate's key"},
}

// rustKey is a key of the Rust slimHub's file that has another name here.
type rustKey struct {
	flag string
	unit string // unit is added to a bare number, where the key's name implies one.
}

var rustKeys = map[string]rustKey{
	"storage.db_path":            {flag: "data-dir"},
	"storage.disk_capacity_gb":   {flag: "capacity", unit: "GiB"},
	"storage.high_watermark_pct": {flag: "high-mark"},
	"storage.low_watermark_pct":  {flag: "low-mark"},
}

// flagAliases holds second names of flags, and so of variables.
var flagAliases = map[string]string{"db-path": "data-dir"}

var shorthands = map[string]string{"data-dir": "s"}

// DefaultEndpoint is where a hub listens, and a client looks, unless told otherwise.
const DefaultEndpoint = "tcp/127.0.0.1:7447"

// defaults lacks the hub's id and folder, which depend on the host.
func defaults() *Settings {
	return &Settings{
		LogLevel:       "info",
		LogFormat:      "text",
		Hub:            hub.DefaultOptions(),
		Mode:           "peer",
		Listen:         []string{DefaultEndpoint},
		SharedKey:      true,
		FrameFormat:    "json",
		MaxConnections: zen.DefaultMaxConnections,
		sources:        map[string]string{},
	}
}

func findSetting(match func(*setting) bool) *setting {
	for _, def := range table {
		if match(def) {
			return def
		}
	}
	return nil
}

func settingByFlag(flag string) *setting {
	return findSetting(func(def *setting) bool { return def.flag == flag })
}
