// The peers: who is compared, and how each is started.

package main

import (
	"path/filepath"

	"slimhub/bench/internal/rig"
)

const (
	slimhub        = "slimhub"
	slimhubUnpaced = "slimhub-unpaced"
	ceiling        = "ceiling"
	ceilingZen     = "ceiling-zen"
	jsSync         = "jetstream-sync"
	jsSyncBatch    = "jetstream-sync-batch"
	jsDefault      = "jetstream"
	jsDefaultBatch = "jetstream-batch"
	bareSync       = "bare-sync"
)

// place is where a server runs.
type place struct {
	slimhub       string // the program
	tools         string // the folder that holds nats-server and ceiling
	dir           string
	capacityBytes int64
}

// server is one peer's process, and the way to reach it.
type server struct {
	rig.Server
	*rig.Process
}

type peer struct {
	name, title string
	colour      string
	stores      bool                        // it can deliver what it ACKs
	prepare     func(place) (server, error) // nil where there is no server
}

var peers = []peer{
	{slimhub, "slimhub (durable)", "#0b6e4f", true, hubPeer(false)},
	{slimhubUnpaced, "slimhub (durable), sender ignores `Warning`", "#4fb286", true, hubPeer(true)},
	{jsSync, "JetStream, `sync_interval: always` (durable)", "#1f5fa8", true, jetStreamPeer(true, singly)},
	{jsSyncBatch, "JetStream, `sync_interval: always`, atomic batches (durable)", "#6fa3dc", true, jetStreamPeer(true, atomic)},
	{jsDefault, "JetStream default (ACKs before it syncs)", "#c8641b", true, jetStreamPeer(false, singly)},
	{jsDefaultBatch, "JetStream default, fast batches (ACKs before it syncs)", "#eeab6e", true, jetStreamPeer(false, flowing)},
	{ceiling, "Ceiling: zenoh-go (no disk)", "#777777", false, ceilingPeer("zenoh-go")},
	{ceilingZen, "Ceiling: slimhub's Zenoh path (no disk)", "#b5b5b5", false, ceilingPeer("zen")},
	{bareSync, "One bare write and sync (no network)", "#333333", false, nil},
}

func hubPeer(unpaced bool) func(place) (server, error) {
	return func(at place) (server, error) {
		hub, err := rig.NewHub(at.slimhub, at.dir, at.capacityBytes)
		hub.Unpaced = unpaced
		return server{hub, hub.Process}, err
	}
}

// ceilingPeer is driven by the same client as the hub, so that their ratio shows the hub's cost alone.
func ceilingPeer(path string) func(place) (server, error) {
	return func(at place) (server, error) {
		process, err := rig.NewProcess(func(addr string) []string {
			return []string{filepath.Join(at.tools, "ceiling"), path, "tcp/" + addr}
		})
		return server{&rig.Hub{Process: process}, process}, err
	}
}

func jetStreamPeer(syncAlways bool, usual publishing) func(place) (server, error) {
	return func(at place) (server, error) {
		js, err := newJetStream(at, syncAlways, usual)
		if err != nil {
			return server{}, err
		}
		return server{js, js.Process}, nil
	}
}
