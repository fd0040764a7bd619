// Package config merges a session's options, the user's Zenoh file and slimhub's defaults, and
// checks the files that they name. Both engines start from [Merge], and the Go engine's [Load] adds
// what libzenohc would read for itself. It imports api, access and keyexpr, and opens no socket.
// A Config does not change once it is returned. No error or warning holds a password or a key.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
)

// A Config is all that an engine needs to open a session.
type Config struct {
	api.Settings
	Listeners, Uplinks []Endpoint
	// User and Password are offered on dialled links, if User is set.
	User, Password string
	// Passwords are asked of accepted links. A nil map asks for none, and an empty one lets no one in.
	Passwords      map[string]string
	MaxConnections int
	// CertificateExpiry is zero without TLS.
	CertificateExpiry time.Time
	// Scouts says that other nodes are found by multicast or gossip.
	Scouts bool
	// FileText is the text of the user's file, if there is one.
	FileText string

	// Only Load fills in the next group.

	// ID is the session's id, little-endian. If it is nil, the session picks one at random.
	ID                         []byte
	Access                     *access.Rules
	Lease                      time.Duration
	OpenTimeout, AcceptTimeout time.Duration
	RetryMin, RetryMax         time.Duration
	// RetryFixed says that RetryMax is the file's, and so holds through a long outage too.
	RetryFixed      bool
	MaxPayloadBytes int64
	WireBatchBytes  int
	QoS             bool

	options api.Options
	file    section
}

// A dialled link is tried again after DefaultRetryMin, doubling up to DefaultRetryMax, so a restarted hub is found soon.
const (
	DefaultRetryMin = 100 * time.Millisecond
	DefaultRetryMax = 2 * time.Second
)

// Merge does the part of loading that both engines share. It passes over keys that it does not read.
func Merge(o api.Options) (*Config, error) {
	if o.Identity != nil || o.Gate != nil {
		return nil, errors.New("only the Go engine takes an identity or a gate")
	}
	if o.UplinkBytesPerSecond != 0 {
		return nil, errors.New("a cap on the uplinks' rate is not in the full (zenoh-go) edition: use the single file")
	}
	anything := func(*Config) error { return nil }
	return merge(o, anything, anything)
}

// merge runs an engine's own checks as early as it can, so that a misspelt key is named before what follows from it.
func merge(o api.Options, checkKeys, checkEndpoints func(*Config) error) (*Config, error) {
	c := &Config{options: o, file: section{mistake: new(error)}}
	steps := []func(*Config) error{
		(*Config).readFile, checkKeys, (*Config).chooseMode, (*Config).chooseEndpoints,
		checkEndpoints, (*Config).readPasswords, (*Config).readCertificates,
	}
	for _, step := range steps {
		err := step(c)
		if *c.file.mistake != nil {
			return nil, c.fileError(*c.file.mistake)
		}
		if err != nil {
			return nil, err
		}
	}
	c.findUnprotected()
	if c.Sets("access_control/rules") && !c.Sets("access_control/enabled") {
		c.Warn("the access rules have no effect, since access_control lacks enabled: true")
	}
	return c, nil
}

func (c *Config) fileError(err error) error {
	return fmt.Errorf("zenoh config %s: %w", c.options.File, err)
}

// Sets reports whether the user's file gives key, such as "connect/retry", a value.
func (c *Config) Sets(key string) bool { return c.file.value(key) != nil }

// Warn adds a warning, unless it is there already.
func (c *Config) Warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.Warnings, text) {
		c.Warnings = append(c.Warnings, text)
	}
}

func (c *Config) chooseMode() error {
	o := c.options
	c.Mode = cmp.Or(o.Mode, c.file.text("mode"), "peer")
	if !slices.Contains(modes, c.Mode) {
		return fmt.Errorf("unknown Zenoh mode %q: want peer, router or client", c.Mode)
	}
	if o.MaxConnections < 0 {
		return errors.New("the limit on connections must not be negative")
	}
	c.MaxConnections = cmp.Or(o.MaxConnections, int(c.file.number("transport/unicast/max_sessions", 0, maxNumber, api.DefaultMaxConnections)))
	c.Scouts = o.Scouting || c.file.flag("scouting/multicast/enabled", false) || c.file.flag("scouting/gossip/enabled", false)
	return nil
}

var modes = []string{"peer", "router", "client"}

func (c *Config) chooseEndpoints() (err error) {
	o := c.options
	listen, connect := o.Listen, o.Connect
	listenInFile := c.Sets("listen/endpoints") && !c.listensAsZenohWould()
	if len(listen) == 0 && listenInFile {
		listen = c.file.texts(c.keyForMode("listen/endpoints"))
	}
	if len(connect) == 0 {
		connect = c.file.texts(c.keyForMode("connect/endpoints"))
	}
	if c.Mode == "client" {
		listen = nil // Zenoh would ignore them
	}
	findsOthers := o.Scouting || c.file.flag("scouting/multicast/enabled", false)
	switch {
	case o.Hub && c.Mode != "client" && len(listen) == 0 && !listenInFile:
		listen = []string{api.DefaultEndpoint}
	case !o.Hub && len(listen)+len(connect) == 0 && !findsOthers && c.allowsProtocol("tcp"):
		connect = []string{api.DefaultEndpoint}
	}
	c.Listeners, c.Listen, err = parseEndpoints(listen)
	if err != nil {
		return err
	}
	c.Uplinks, c.Connect, err = parseEndpoints(connect)
	if err != nil {
		return err
	}
	if !o.Hub {
		c.Connect = append([]string{}, connect...) // whole, because a client opens a session with each
	}
	return c.checkProtocols(c.Listeners)
}

// listensAsZenohWould spots the endpoints of Zenoh's sample file. They open every interface, which a copy of it does not mean to ask for.
func (c *Config) listensAsZenohWould() bool {
	return fmt.Sprint(c.file.value("listen/endpoints")) == "map[peer:[tcp/[::]:0] router:[tcp/[::]:7447]]"
}

// keyForMode finds a setting that the file may give once, or once for each mode.
func (c *Config) keyForMode(key string) string {
	if _, each := c.file.value(key).(map[string]any); !each {
		return key
	}
	c.file.child(key).allowOnly(modes...)
	return key + "/" + c.Mode
}

const protocolsKey = "transport/link/protocols"

func (c *Config) allowsProtocol(protocol string) bool {
	return !c.Sets(protocolsKey) || slices.Contains(c.file.texts(protocolsKey), protocol)
}

func (c *Config) checkProtocols(endpoints []Endpoint) error {
	for _, e := range endpoints {
		if !c.allowsProtocol(e.Protocol) {
			return fmt.Errorf("endpoint %q: the Zenoh file's %s does not allow %s", e.Name, protocolsKey, e.Protocol)
		}
	}
	return nil
}

func (c *Config) findUnprotected() {
	if c.Passwords != nil || c.options.Gate != nil {
		return // either guards every listener
	}
	for i, e := range c.Listeners {
		if !e.Mutual && !e.IsLocal() {
			c.Unprotected = append(c.Unprotected, c.Listen[i])
		}
	}
}
