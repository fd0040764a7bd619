// Package reach knows which hubs are in reach, for the client and for the operator's verbs.
//
// It keeps a Zenoh session for each endpoint (endpoint.go), and finds hubs by a survey, which asks
// them for their status (survey.go). Use a [Hubs] in one of two ways: [Hubs.Survey] makes one round,
// and [Hubs.Watch] reports hubs as they come and go (watch.go, lookout.go). It knows nothing of chunks.
//
// Of slimhub it imports internal/creds, internal/wire, internal/zen and internal/wakeup. Each of its mutexes guards
// a few fields, and none is held while a [Watcher] or Zenoh is called.
package reach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"slimhub/internal/creds"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// ErrNoHub says that no endpoint led to a hub.
var ErrNoHub = errors.New("no hub answered")

// Options say where to look for hubs. They are the client's options, which explain each field.
type Options struct {
	Connect         []string
	ZenohConfigFile string
	Hubs            []string
	Log             *slog.Logger
	CredsFile       string
}

// Hubs are the hubs behind some endpoints.
type Hubs struct {
	Endpoints []*Endpoint
	// InFleet says that the options have credentials. Each hub is then a node that speaks only for itself.
	InFleet bool

	wanted []string // wanted holds hub ids, or wire.AnyHub alone.
	copies copyDetector

	// open ends at Close, which tells an attempt to connect that nobody waits for it.
	open  context.Context
	close context.CancelFunc
	// connecting and watching count the goroutines of Watch: until they have a session, and in all.
	connecting, watching sync.WaitGroup
}

// New checks the options, and connects to nothing yet. Credentials must be for one of roles, if any are given.
//
// Each endpoint gets a session of its own, in Zenoh's client mode. That is the one mode for which every
// router and hub forwards with scouting off. It also keeps a stuck endpoint from holding up the others,
// and lets each fail with a cause of its own.
func New(o Options, roles ...creds.Role) (*Hubs, error) {
	for _, hub := range o.Hubs {
		if err := wire.CheckHubID(hub); err != nil {
			return nil, fmt.Errorf("hub %q: %w", hub, err)
		}
	}
	whole := zen.Options{Connect: o.Connect, File: o.ZenohConfigFile, Paced: true} // a sender keeps to its allowance
	whole, member, err := creds.Join(o.CredsFile, whole, roles...)
	if err != nil {
		return nil, err
	}
	if member.Role == creds.Edge && len(o.Hubs) == 0 {
		o.Hubs = []string{member.Name}
	}
	settings, err := zen.Check(whole)
	if err != nil {
		return nil, err
	}
	log := cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	h := &Hubs{InFleet: o.CredsFile != "", wanted: distinct(o.Hubs), copies: copyDetector{log: log}}
	h.open, h.close = context.WithCancel(context.Background())
	if len(h.wanted) == 0 {
		h.wanted = []string{wire.AnyHub}
	}
	add := func(name string, options zen.Options) {
		h.Endpoints = append(h.Endpoints, &Endpoint{
			Name: name, Log: log.With("endpoint", name), hubs: h, options: options, wake: make(chan struct{}, 1),
		})
	}
	if len(settings.Listen) > 0 || len(settings.Connect) == 0 {
		// The file asks to listen or to scout, which only one session can do.
		whole.Log = log
		add(o.ZenohConfigFile, whole)
		return h, nil
	}
	for _, endpoint := range distinct(settings.Connect) {
		one := whole
		one.Mode, one.Connect = "client", []string{endpoint}
		name, _, _ := strings.Cut(endpoint, "#") // its options may hold a private key
		add(name, one)
	}
	return h, nil
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// Wants reports whether the options let this hub be used.
func (h *Hubs) Wants(hub string) bool {
	return h.wanted[0] == wire.AnyHub || slices.Contains(h.wanted, hub)
}

// Wanted returns the ids of the hubs to use, or wire.AnyHub alone.
func (h *Hubs) Wanted() []string { return h.wanted }

// Close disconnects. If Watch was called, its context must have ended.
// It does not wait for an attempt to connect, which cleans up after itself.
func (h *Hubs) Close() error {
	h.close()
	h.connecting.Wait()
	errs := make([]error, len(h.Endpoints))
	var closing sync.WaitGroup
	for i, e := range h.Endpoints {
		if e.Session != nil {
			closing.Go(func() { errs[i] = e.Session.Close() })
		}
	}
	closing.Wait()
	err := errors.Join(errs...)
	if err == nil { // a stuck peer may be holding a watcher too
		h.watching.Wait()
	}
	return err
}
